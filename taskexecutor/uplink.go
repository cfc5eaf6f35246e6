package taskexecutor

import (
	"cmp"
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
	lastContact, patience := time.Now(), cmp.Or(e.ticket.FirstContactTimeout, e.ticket.HeartbeatDeadline)
	for {
		report, changed := e.report.Get()
		calling, cancel := context.WithTimeout(ctx, max(patience-time.Since(lastContact), time.Second))
		var receipt api.Receipt
		news := report
		if heard, _ := e.heard.Get(); news.Reading == heard.Reading {
			news.Reading = nil
		}
		err := e.master.Call(calling, api.RouteReport, news, &receipt)
		cancel()
		pause := e.ticket.HeartbeatInterval
		if report.Saving {
			pause = min(pause, time.Second) // each report buys the upload a little more time
		}
		switch {
		case err == nil:
			lastContact, patience = time.Now(), e.ticket.HeartbeatDeadline
			e.heard.Set(report)
			e.watched.Set(receipt.Watched)
			e.takeTokens(receipt)
		case time.Since(lastContact) >= patience:
			return fmt.Errorf("%s has had no answer from the application master at %s for %s (%w); if a firewall or a wrong address is in the way, set tony.port-range or tony.network-interface",
				nodeHost(), e.ticket.Address, patience, err)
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
	called := 0
	for current, _ := e.order.Get(); current.Action != api.Leave; current, _ = e.order.Get() {
		var next api.Orders
		if err := e.master.Call(ctx, fmt.Sprintf("%s?after=%d&called=%d", api.RouteOrder, current.Version(), called), nil, &next); err != nil {
			if watch.Sleep(ctx, redialPause) != nil {
				return
			}
			continue
		}
		for _, call := range next.Calls {
			called = call.ID
			e.sessions.Update(func(open *int) { *open++ })
			go e.answer(ctx, call)
		}
		e.order.Update(func(o *api.Order) {
			if next.Version() > o.Version() {
				*o = next.Order
			}
		})
	}
}
