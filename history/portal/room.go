package portal

import (
	"context"
	"net/http"
	"sync"

	"golang.org/x/sync/semaphore"
)

var errBusy = refuse(http.StatusServiceUnavailable, "The portal is busy. Try again in a moment.")

// turn is the claim of one request, or one step of a scan, on the room that there is for a single large job.
type turn struct {
	// await takes the room at most once.
	await func() error
	// end gives it back, once nothing reads any more. It may be repeated.
	end func()
}

func newTurn(ctx context.Context, room *semaphore.Weighted) *turn {
	held := false
	return &turn{
		await: sync.OnceValue(func() error {
			waiting, cancel := context.WithTimeout(ctx, maxWait)
			defer cancel()
			if held = room.Acquire(waiting, 1) == nil; !held {
				return errBusy
			}
			return nil
		}),
		end: func() {
			if held {
				held = false
				room.Release(1)
			}
		},
	}
}

// logWriter ends a turn when a log begins to go out. That can take hours, and nothing holds the job any more.
type logWriter struct {
	http.ResponseWriter
	turn *turn
}

func (w logWriter) Write(data []byte) (int, error) {
	w.turn.end()
	return w.ResponseWriter.Write(data)
}

// Unwrap lets a download move its deadline.
func (w logWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
