package watch

import "context"

// Abandonable returns when ctx ends, even during a call that knows nothing of ctx, as to a NameNode
// or a KDC. discard, unless nil, is given what such a call succeeds with too late.
func Abandonable[T any](ctx context.Context, call func() (T, error), discard func(T)) (value T, _ error) {
	type result struct {
		value T
		err   error
	}
	done := make(chan result)
	go func() {
		value, err := call()
		select {
		case done <- result{value, err}:
		case <-ctx.Done():
			if err == nil && discard != nil {
				discard(value)
			}
		}
	}()
	select {
	case r := <-done:
		if r.err == nil || ctx.Err() == nil {
			return r.value, r.err
		}
	case <-ctx.Done():
	}
	return value, context.Cause(ctx)
}
