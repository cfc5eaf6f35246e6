package client

import (
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"tony/internal/api"
	"tony/internal/link"
)

func TestATunnelThatHasWaitedLongStillOutwaitsItsMastersDeath(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	secret := link.NewSecret()
	master := serveAsMaster(t, secret, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if calls.Add(1) == 1 {
			time.Sleep(deathNoticed) // nothing listens beside the task yet
			panic(http.ErrAbortHandler)
		}
		http.Error(w, "the successor answers", http.StatusConflict)
	}))
	way := &tunnel{plan: &api.Plan{Secret: secret}}
	way.master.Set(tenure{masterID: masterID{address: master.Listener.Addr().String()}})
	if _, err := way.dial(t.Context(), true); calls.Load() != 2 {
		t.Errorf("it gave up after %d calls: %v", calls.Load(), err)
	}
}
