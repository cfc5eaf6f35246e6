package watch

import (
	"context"
	"sync"
	"time"
)

// Turns bounds how many are at some work that also waits for a peer. A turn lapses, so that stuck peers keep nobody out.
type Turns struct {
	taken  chan struct{}
	length time.Duration
}

// NewTurns allows count turns at a time, each of at most length.
func NewTurns(count int, length time.Duration) Turns {
	return Turns{make(chan struct{}, count), length}
}

// Take waits for a turn, and fails if ctx ends first.
func (t Turns) Take(ctx context.Context) (end func(), err error) { return t.TakeUnless(ctx, nil) }

// TakeUnless also stops waiting when changed is closed, with no turn and no error.
func (t Turns) TakeUnless(ctx context.Context, changed <-chan struct{}) (end func(), err error) {
	select {
	case <-changed:
		return nil, nil
	case t.taken <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	release := sync.OnceFunc(func() { <-t.taken })
	lapse := time.AfterFunc(t.length, release)
	return func() {
		lapse.Stop()
		release()
	}, nil
}
