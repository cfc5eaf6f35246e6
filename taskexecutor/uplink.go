package taskexecutor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"tony/internal/api"
	"tony/internal/link"
	"tony/internal/process"
	"tony/internal/watch"
)

const (
	redialPause = 250 * time.Millisecond
	// slowAnswer is how long a report may go unanswered before the master is in doubt.
	slowAnswer = 2 * time.Second
)

var errNoAnswer = errors.New("it does not answer")

// master is one of the job's application masters, which follow each other.
type master struct {
	number int
	access api.Access
	client *link.Line
	// current ends when a later one is known.
	current context.Context
	depose  context.CancelFunc
}

func (e *executor) newMaster(linked context.Context, number int, access api.Access) *master {
	m := &master{number: number, access: access, client: link.NewLine(access, e.ticket.HeartbeatInterval)}
	m.current, m.depose = context.WithCancel(linked)
	return m
}

// call discards an answer from a master that has been replaced meanwhile.
func (m *master) call(route string, body, reply any) error {
	if err := m.client.Call(m.current, route, body, reply); err != nil {
		return err
	}
	return m.current.Err()
}

// trouble is why the latest report failed, and why the latest look since then renewed nothing.
type trouble struct{ master, folder error }

// serveMasters talks to one master after the other, and to each from the beginning.
func (e *executor) serveMasters(linked context.Context) {
	for linked.Err() == nil {
		m, _ := e.master.Get()
		var talking sync.WaitGroup
		talking.Go(func() { e.sendReports(m) })
		talking.Go(func() { e.followOrders(m) })
		talking.Wait()
		m.client.Close()
	}
}

// sendReports reports at every change and every heartbeat. A broken connection means nothing: only the lease gives up.
func (e *executor) sendReports(m *master) {
	var heard *api.Reading
	for m.current.Err() == nil {
		report, changed := e.report.Get()
		news := report
		if last, _ := e.heard.Get(); last.Phase < api.Running {
			news.Age = time.Since(process.Born)
		}
		if news.Reading == heard {
			news.Reading = nil
		}
		if news.Paused {
			news.PausedFor += time.Since(news.PausedSince)
		}
		if e.ticket.WatchHangs {
			news.Activity = e.activity.check(e.output, report.Paused)
		}
		pause := e.ticket.HeartbeatInterval
		if report.Saving {
			pause = min(pause, time.Second) // each report buys the upload a little more time
		}
		if receipt, err := e.sendReport(m, news); err == nil {
			heard = report.Reading
			e.heard.Set(report)
			e.watched.Set(receipt.Watched)
			e.takeTokens(receipt)
		} else {
			pause = min(pause, redialPause)
		}
		select {
		case <-changed:
		case <-time.After(pause):
		case <-m.current.Done():
		}
	}
}

// announce logs a note and tells the job's owner. A report holds only one, so the last gets a moment to be heard.
func (e *executor) announce(note string) {
	slog.Warn(note)
	e.announcing.Lock()
	defer e.announcing.Unlock()
	last, _ := e.report.Get()
	waiting, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	e.heard.Wait(waiting, func(r api.Report) bool { return r.Note == last.Note })
	e.report.Update(func(r *api.Report) { r.Note = note })
}

// sendReport goes on waiting for a master that is in doubt, which may only be busy.
func (e *executor) sendReport(m *master, report api.Report) (receipt api.Receipt, err error) {
	began, doubted := e.tenure.now(), make(chan struct{})
	doubt := time.AfterFunc(min(slowAnswer, e.ticket.HeartbeatDeadline/4), func() {
		e.trouble.Update(func(t *trouble) { t.master = errNoAnswer })
		close(doubted)
	})
	if err = m.call(api.RouteReport, report, &receipt); !doubt.Stop() {
		<-doubted
	}
	if err == nil {
		e.tenure.update(func(l *lease, now instant) { l.answered(began, now) })
		if last, _ := e.trouble.Get(); last.master != nil || last.folder != nil {
			e.trouble.Set(trouble{})
		}
	} else if m.current.Err() == nil {
		e.trouble.Update(func(t *trouble) { t.master = err })
	}
	return receipt, err
}

func (e *executor) followOrders(m *master) {
	called := 0
	for current, _ := e.order.Get(); current.Action != api.Leave; current, _ = e.order.Get() {
		var next api.Orders
		if err := m.call(fmt.Sprintf("%s?after=%d&called=%d", api.RouteOrder, current.Version(), called), nil, &next); err != nil {
			if watch.Sleep(m.current, redialPause) != nil {
				return
			}
			continue
		}
		for _, call := range next.Calls {
			called = call.ID
			e.sessions.Update(func(open *int) { *open++ })
			go e.answer(m, call)
		}
		if next.Action == api.Leave {
			next.Epoch = api.MaxEpoch // a new master may not know ours
		}
		e.obey(next.Order)
	}
}

// obey ignores an order that is no later than the current one.
func (e *executor) obey(order api.Order) {
	e.order.Update(func(current *api.Order) {
		if order.Version() > current.Version() {
			order.Task = cmp.Or(order.Task, current.Task)
			*current = order
		}
	})
}
