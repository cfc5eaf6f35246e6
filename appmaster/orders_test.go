package appmaster

import (
	"testing"
	"testing/synctest"
	"time"

	"tony/appmaster/core"
	"tony/internal/api"
)

func TestAnOrderToRunThatWaitsItsTurnGivesWayToAStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, e, began := newBriefing(), &executor{}, time.Now()
		for range maxRunOrders {
			end, _ := b.turns.Take(t.Context())
			defer end()
		}
		e.order.Set(core.Order{Action: api.Run})
		time.AfterFunc(time.Millisecond, func() { e.order.Set(core.Order{Action: api.Stop}) })
		if got := new(master).nextOrders(t.Context(), b, e, 0, 0); got.Action != api.Stop || time.Since(began) != time.Millisecond {
			t.Errorf("got %+v after %s", got, time.Since(began))
		}
	})
}
