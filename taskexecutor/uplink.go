package taskexecutor

import (
	"context"
	"fmt"
	"time"

	"tony/internal/api"
	"tony/internal/watch"
)

const redialPause = 250 * time.Millisecond

// sendReports reports at every change and every heartbeat. A broken connection means nothing. It
// gives up only at the deadline at which the master gives up too, so that a task that is cut off
// does not go on beside its replacement.
func (e *executor) sendReports(ctx context.Context) error {
	lastContact := time.Now()
	for {
		report, changed := e.report.Get()
		calling, cancel := context.WithTimeout(ctx, max(e.ticket.HeartbeatDeadline-time.Since(lastContact), time.Second))
		var receipt api.Receipt
		err := e.master.Call(calling, api.RouteReport, report, &receipt)
		cancel()
		pause := e.ticket.HeartbeatInterval
		switch {
		case err == nil:
			lastContact = time.Now()
			e.heard.Set(report)
			e.watched.Set(receipt.Watched)
		case time.Since(lastContact) >= e.ticket.HeartbeatDeadline:
			return fmt.Errorf("no answer from the application master at %s for %s: %w", e.ticket.Address, e.ticket.HeartbeatDeadline, err)
		default:
			pause = min(pause, redialPause)
		}
		select {
		case <-changed:
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (e *executor) followOrders(ctx context.Context) {
	for current, _ := e.order.Get(); current.Action != api.Leave; current, _ = e.order.Get() {
		var next api.Order
		if err := e.master.Call(ctx, fmt.Sprintf("%s?after=%d", api.RouteOrder, current.Version()), nil, &next); err != nil {
			if watch.Sleep(ctx, redialPause) != nil {
				return
			}
			continue
		}
		e.order.Update(func(o *api.Order) {
			if next.Version() > o.Version() {
				*o = next
			}
		})
	}
}
