package taskexecutor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"tony/internal/api"
	"tony/internal/process"
	"tony/internal/watch"
)

// fuseDelay is how long past its lease an executor that cannot act is killed, and its command with it. A master waits longer.
const fuseDelay = 2 * time.Second

var errLeaseEnded = errors.New("the task lost touch with the application master")

// tenure keeps a lease by the clock.
type tenure struct {
	now   func() instant
	lease watch.Value[lease]
	fuse  *process.Fuse
	// endTerm ends the latest term. It is set and called only within an update.
	endTerm context.CancelCauseFunc
}

func newTenure(ticket api.Ticket) *tenure {
	// A node that was suspended has been given up meanwhile, but a laptop sleeps together with its master.
	t := &tenure{now: process.Uptime, endTerm: func(error) {}}
	var err error
	if began := time.Now(); ticket.Succession.Folder == "" {
		t.now = func() instant { return time.Since(began) }
	} else if t.fuse, err = process.NewFuse(); err != nil {
		slog.Warn("cannot set a timer in the kernel, so the command would outlast its lease if the executor were frozen", "error", err)
	}
	t.lease.Set(newLease(ticket, t.now()))
	return t
}

func (t *tenure) update(change func(l *lease, now instant)) {
	t.lease.Update(func(l *lease) {
		lapses := l.lapses
		if change(l, t.now()); l.lapses != lapses {
			t.endTerm(errLeaseEnded)
		}
		if l.valid {
			t.fuse.Set(l.runUntil + fuseDelay)
		} else {
			t.fuse.Set(0)
		}
	})
}

// keep returns the lease once it is over, or when ctx ends.
func (t *tenure) keep(ctx context.Context) lease {
	for {
		l, changed := t.lease.Get()
		if l.over || ctx.Err() != nil {
			return l
		}
		select {
		case <-changed:
		case <-time.After(min(l.due()-t.now(), time.Second)): // timers stand still in a suspension
			t.update((*lease).tick)
		case <-ctx.Done():
		}
	}
}

// term returns a context that ends with the lease that holds now, or nil if none does. It replaces the last one.
func (t *tenure) term() (leased context.Context) {
	t.update((*lease).tick)
	t.update(func(l *lease, _ instant) {
		if t.endTerm(nil); l.valid {
			leased, t.endTerm = context.WithCancelCause(context.Background())
		}
	})
	return leased
}

// awaitTerm holds back an order to run that has overtaken the answer to a report. It returns nil if the order changes first.
func (e *executor) awaitTerm(order api.Order) context.Context {
	for {
		current, reordered := e.order.Get()
		if current.Version() != order.Version() {
			return nil
		}
		if leased := e.tenure.term(); leased != nil {
			return leased
		}
		if l, renewed := e.tenure.lease.Get(); !l.valid {
			select {
			case <-renewed:
			case <-reordered:
			}
		}
	}
}

// cutOff explains a lease that has run out.
func (e *executor) cutOff(l lease) error {
	master, _ := e.master.Get()
	trouble, _ := e.trouble.Get()
	why := cmp.Or(trouble.master, errNoAnswer)
	if trouble.folder != nil && l.met {
		why = fmt.Errorf("%w; %w", why, trouble.folder)
	}
	return fmt.Errorf("%s has had no answer from the application master at %s for %s (%w); if a firewall or a wrong address is in the way, set tony.port-range or tony.network-interface",
		nodeHost(), master.access.Address, (l.stayUntil - l.contact).Round(time.Millisecond), why)
}
