// Package watch holds a value that goroutines can wait on.
package watch

import (
	"context"
	"sync"
)

// Value is a variable whose readers see only its latest state. The zero value is ready to use.
type Value[T any] struct {
	mu      sync.Mutex
	value   T
	changed chan struct{}
}

// Get returns the value, and a channel that is closed when it next changes.
func (v *Value[T]) Get() (T, <-chan struct{}) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.changed == nil {
		v.changed = make(chan struct{})
	}
	return v.value, v.changed
}

// Update changes the value and wakes those who wait.
func (v *Value[T]) Update(change func(*T)) {
	v.mu.Lock()
	defer v.mu.Unlock()
	change(&v.value)
	if v.changed != nil {
		close(v.changed)
		v.changed = nil
	}
}

// Set replaces the value.
func (v *Value[T]) Set(value T) { v.Update(func(old *T) { *old = value }) }

// Wait returns the value once it satisfies ready or, with false, as it is when ctx ends.
func (v *Value[T]) Wait(ctx context.Context, ready func(T) bool) (T, bool) {
	for {
		value, changed := v.Get()
		if ready(value) {
			return value, true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return value, false
		}
	}
}
