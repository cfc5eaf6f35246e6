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
	// end gives it back, once nothing reads any more.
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
				room.Release(1)
			}
		},
	}
}
