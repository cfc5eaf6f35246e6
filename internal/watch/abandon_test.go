package watch

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestACallerCanLeaveACallThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		release, discarded := make(chan int), make(chan int)
		_, err := Abandonable(ctx, func() (int, error) { return <-release, nil }, func(n int) { discarded <- n })
		if release <- 7; !errors.Is(err, context.DeadlineExceeded) || <-discarded != 7 {
			t.Error(err)
		}
	})
}
