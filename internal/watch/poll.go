package watch

import (
	"context"
	"time"
)

// PollPause says how long to wait before asking again of something that cannot push, such as the
// ResourceManager. It adds at most a twentieth to a wait, and slows from 50 calls a second to one.
func PollPause(waited time.Duration) time.Duration {
	return min(max(waited/20, 20*time.Millisecond), time.Second)
}

// Sleep waits for d, or returns why ctx ended first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
