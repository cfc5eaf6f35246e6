package watch

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestATurnLastsUntilItEndsOrLapses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turns, began := NewTurns(1, time.Minute), time.Now()
		first, _ := turns.Take(t.Context())
		time.AfterFunc(time.Second, first)
		stuck, _ := turns.Take(t.Context())
		if waited := time.Since(began); waited != time.Second {
			t.Errorf("the second turn began after %s", waited)
		}
		last, _ := turns.Take(t.Context())
		defer last()
		if waited := time.Since(began); waited != time.Second+time.Minute {
			t.Errorf("the third turn began after %s", waited)
		}
		stuck()
		brief, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := turns.Take(brief); err == nil {
			t.Error("the end of a turn that had lapsed freed another's")
		}
	})
}
