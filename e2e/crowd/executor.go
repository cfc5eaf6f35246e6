package crowd

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"tony/internal/api"
	"tony/internal/hadoopauth"
	"tony/internal/link"
	"tony/internal/pb"
	"tony/internal/watch"
)

const (
	redialPause = 250 * time.Millisecond
	firstSample = time.Second
	// maxStarting executors make their first call at a time. With more, the simulated nodes would wait so long for this process's CPU that they passed for dead.
	maxStarting = 64
)

// executor speaks to the master as a real one does, over a connection of its own, and only pretends to run a command.
type executor struct {
	job    *Job
	ticket api.Ticket
	order  watch.Value[api.Order]
	report watch.Value[api.Report]
	// answered is when the latest report that was answered began.
	answered time.Time
	// endTurn lets another executor start.
	endTurn func()
}

func (j *Job) execute(ctx context.Context, launch *pb.ContainerLaunchContext) {
	endTurn, err := j.starting.Take(ctx)
	if err != nil {
		return
	}
	defer endTurn()
	ticket, err := takeTicket(launch)
	if err != nil {
		return // the master hears that the container has ended
	}
	e := &executor{job: j, ticket: ticket, endTurn: endTurn}
	e.order.Set(api.Order{Epoch: ticket.Epoch, Task: ticket.Task})
	e.report.Set(api.Report{Epoch: ticket.Epoch, Task: ticket.Task, TokensVersion: ticket.TokensVersion})
	ctx, leave := context.WithCancel(ctx)
	go e.runEpochs(ctx)
	for access := ticket.Access; ctx.Err() == nil; {
		client := link.NewLine(access, ticket.HeartbeatInterval)
		current, depose := context.WithCancel(ctx)
		var talking sync.WaitGroup
		talking.Go(func() { e.followOrders(current, client) })
		if successor := e.sendReports(current, client, access.Address); successor != "" {
			access.Address = successor
		} else {
			leave()
		}
		depose()
		talking.Wait()
		client.Close()
	}
	leave()
}

// takeTicket keeps nothing that is large.
func takeTicket(launch *pb.ContainerLaunchContext) (ticket api.Ticket, err error) {
	credentials, err := hadoopauth.ParseCredentials(launch.GetTokens())
	if launch.Reset(); err == nil {
		err = json.Unmarshal(credentials.Secrets[api.TicketAlias], &ticket)
	}
	ticket.Bundle, ticket.Storage = nil, api.Storage{}
	return ticket, err
}

// sendReports returns the address of the next master, or "" when the executor is done.
func (e *executor) sendReports(ctx context.Context, client *link.Line, address string) string {
	var heard *api.Reading
	var looked time.Time
	for ctx.Err() == nil {
		report, changed := e.report.Get()
		news, pause, began := report, e.ticket.HeartbeatInterval, time.Now()
		if news.Reading == heard {
			news.Reading = nil
		}
		err := client.Call(ctx, api.RouteReport, news, &api.Receipt{})
		switch e.endTurn(); {
		case err == nil && report.Phase == api.Left:
			return ""
		case err == nil:
			e.job.countReport(e.answered)
			heard, e.answered = report.Reading, began
		case time.Since(looked) > e.ticket.Succession.LookInterval:
			if successor := e.job.savedAddress(); successor != address && successor != "" {
				e.answered = time.Time{} // a real one goes on looking, and so renewing its lease, until the new master answers
				return successor
			}
			looked, e.answered = time.Now(), time.Now() // a look renews the lease
			fallthrough
		default:
			pause = min(pause, redialPause)
		}
		select {
		case <-changed:
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
	return ""
}

func (e *executor) followOrders(ctx context.Context, client *link.Line) {
	for current, _ := e.order.Get(); current.Action != api.Leave && ctx.Err() == nil; current, _ = e.order.Get() {
		var next api.Orders
		if client.Call(ctx, fmt.Sprintf("%s?after=%d&called=0", api.RouteOrder, current.Version()), nil, &next) != nil {
			_ = watch.Sleep(ctx, redialPause)
			continue
		}
		if next.Action == api.Leave {
			next.Epoch = api.MaxEpoch
		}
		if next.Processes = nil; next.Version() > current.Version() {
			e.order.Set(next.Order)
		}
	}
}

func (e *executor) awaitOrder(ctx context.Context, epoch int, past api.Action) api.Order {
	order, _ := e.order.Wait(ctx, func(o api.Order) bool { return o.Version() > api.Order{Epoch: epoch, Action: past}.Version() })
	return order
}

func (e *executor) runEpochs(ctx context.Context) {
	for order, _ := e.order.Get(); order.Action != api.Leave && ctx.Err() == nil; order = e.awaitOrder(ctx, order.Epoch, api.Stop) {
		e.report.Set(api.Report{Epoch: order.Epoch, Task: order.Task, Phase: api.Registered, Ports: api.Ports{Task: 20000 + order.Task.Index}})
		exit := api.Exit{Code: api.NoCode, Stopped: true}
		if next := e.awaitOrder(ctx, order.Epoch, api.Prepare); next.Epoch == order.Epoch && next.Action == api.Run {
			exit = e.runCommand(ctx, next)
		}
		e.report.Update(func(r *api.Report) { r.Phase, r.Exit = api.Exited, &exit })
	}
	e.report.Update(func(r *api.Report) { r.Phase = api.Left })
}

// runCommand takes samples until the order changes, or the job's script ends the command.
func (e *executor) runCommand(ctx context.Context, order api.Order) (exit api.Exit) {
	e.report.Update(func(r *api.Report) { r.Phase = api.Running })
	e.job.countStart()
	var tally api.Tally
	defer func() { exit.Usage = new(tally.Usage()) }()
	interval := e.ticket.Sampling.Interval
	for sample := time.After(min(firstSample, interval)); ; {
		current, reordered := e.order.Get()
		plot, rewritten := e.job.script.Get()
		switch {
		case current.Version() > order.Version() || ctx.Err() != nil:
			return api.Exit{Code: 143, Stopped: true}
		case order.Restarts < plot.failures && order.Task.Index == e.job.options.Tasks-1:
			return api.Exit{Code: 1, Stderr: "RuntimeError: the loss is not a number\n"}
		case order.Task.Index >= e.job.options.Tasks-plot.finished:
			return api.Exit{}
		}
		select {
		case now := <-sample:
			if interval > 0 {
				e.measure(&tally, now)
				sample = time.After(interval)
			}
		case <-reordered:
		case <-rewritten:
		case <-ctx.Done():
		}
	}
}

func (e *executor) measure(tally *api.Tally, now time.Time) {
	s := api.Sample{Time: now, CPU: 3.14159, MemoryBytes: 12 << 30}
	for index := range e.ticket.GPUs {
		s.GPUs = append(s.GPUs, api.GPU{Index: index, Name: "NVIDIA H100 80GB HBM3", Utilization: 97, MemoryBytes: 70 << 30, MemoryTotalBytes: 80 << 30, MemoryPercent: 87.5, BAR1Percent: 1})
	}
	tally.Add(s)
	e.report.Update(func(r *api.Report) { r.Reading = &api.Reading{Sample: s, Usage: tally.Usage()} })
}
