// Package appmaster runs one job. It feeds what the cluster and the executors say to the decisions
// in package core, and carries those out.
package appmaster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	"tony/appmaster/core"
	"tony/internal/api"
	"tony/internal/endpoint"
	"tony/internal/hadoopauth"
	"tony/internal/ipc"
	"tony/internal/joblogs"
	"tony/internal/link"
	"tony/internal/store"
)

const (
	// eventBacklog lets handlers hand over events while the loop is busy.
	eventBacklog = 1024
	// finishLimit bounds the wait for the cluster to record the job's end.
	finishLimit  = 2 * time.Minute
	cleanUpLimit = 10 * time.Second
)

// master joins the parts. Only the goroutine in loop touches machine and allocator.
type master struct {
	plan     api.Plan
	secret   link.Secret
	cluster  Cluster
	endpoint Endpoint
	tokens   *tokenKeeper
	redact   func(string) string

	events     chan core.Event
	machine    *core.Machine
	allocator  *allocator
	executors  executors
	feed       *feed
	chronicle  chronicle
	plotter    *plotter
	recorder   *recorder
	rendezvous rendezvous
	logs       *joblogs.Logs
	// began is when the first master did, once recall has returned.
	began    time.Time
	sessions atomic.Int32
	// nodeCalls holds a token for each Start or Stop under way.
	nodeCalls chan struct{}
}

// ReadPlan reads the file that the client staged.
func ReadPlan(path string) (api.Plan, error) {
	var plan api.Plan
	data, err := os.ReadFile(path)
	if err != nil {
		return plan, err
	}
	return plan, json.Unmarshal(data, &plan)
}

// Run runs a job to its end. A job that fails is no error: that goes to the cluster and to history.
// credentials are those of the master's container.
func Run(ctx context.Context, plan api.Plan, cluster Cluster, credentials hadoopauth.Credentials) error {
	tokens, err := newTokenKeeper(plan, credentials)
	if err != nil {
		return err
	}
	m := &master{
		plan:      plan,
		secret:    plan.Secret,
		cluster:   cluster,
		tokens:    tokens,
		redact:    plan.Job.Redactor(append(store.KeyTexts(credentials), link.Secret(plan.Secret).TaskToken())...),
		events:    make(chan core.Event, eventBacklog),
		allocator: newAllocator(cluster),
		feed:      newFeed(plan.Attached),
		began:     time.Now(),
		nodeCalls: make(chan struct{}, maxNodeCalls),
	}
	m.rendezvous.listen, m.plotter = m.listen, newPlotter(plan.Job, &m.chronicle)
	defer m.rendezvous.close()
	stores := store.New(plan.Hadoop, tokens.identity(), ipc.Unattended)
	defer stores.Close()
	m.logs = m.storedLogs(stores)
	defer m.logs.Close()
	running, ended := context.WithCancel(ctx)
	defer ended()
	shutDown, unreachable := m.openPorts(running)
	defer shutDown()
	if err := cluster.Register(ctx, m.endpoint); err != nil {
		return errors.Join(unreachable, fmt.Errorf("register the application master: %w", err))
	}
	slog.Info("registered", "job", plan.ID, "address", m.address())

	go tokens.run(running, m.note)
	recording, stopRecording := context.WithCancel(ctx)
	defer stopRecording()
	m.recall(recording, stores)
	if unreachable != nil {
		return m.finish(ctx, api.Result{State: api.StateFailed, Reason: "the application master cannot listen: " + unreachable.Error()}, stores)
	}
	result, err := m.loop(running)
	ended()
	m.allocator.wait()
	if err != nil {
		return err
	}
	return m.finish(ctx, result, stores)
}

func (m *master) listen() (net.Listener, int, error) {
	self := m.cluster.Self()
	return endpoint.Listen(self.Host, self.Interface, m.plan.Job.Network.Ports)
}

// listenForViewers leaves the job's range alone for a local job's page, which no firewall stands before.
func (m *master) listenForViewers() (net.Listener, int, error) {
	if self := m.cluster.Self(); m.plan.Hadoop == nil {
		return endpoint.Listen(self.Host, self.Interface, nil)
	}
	return m.listen()
}

// openPorts announces no port unless it has opened all. It returns shutDown even with an error.
func (m *master) openPorts(running context.Context) (shutDown func(), err error) {
	at := Endpoint{Host: m.cluster.Self().Host}
	m.endpoint, shutDown = at, func() {}
	if patterns := m.plan.Job.Network.Interfaces; len(patterns) > 0 {
		chosen, err := endpoint.Find(at.Host, patterns)
		if err != nil {
			return shutDown, err
		}
		at.Host = chosen.Address.String()
	}
	web, webPort, err := m.listenForViewers()
	if err != nil {
		return shutDown, err
	}
	control, port, err := m.listen()
	if err != nil {
		return shutDown, errors.Join(err, web.Close())
	}
	at.Port, at.WebPort, at.Page = port, webPort, "http://"+net.JoinHostPort(at.Host, strconv.Itoa(webPort))+m.pagePath()
	m.endpoint = at
	closeControl, err := m.serve(running, control)
	if err != nil {
		return shutDown, errors.Join(err, web.Close())
	}
	closeWeb := m.serveWeb(web)
	return func() {
		closeWeb()
		closeControl()
	}, nil
}

func (m *master) address() string {
	return net.JoinHostPort(m.endpoint.Host, strconv.Itoa(m.endpoint.Port))
}

func (m *master) loop(ctx context.Context) (api.Result, error) {
	m.machine = core.New(m.plan.Job, time.Now())
	step := func(e core.Event) { m.machine.Step(time.Now(), e) }
	for {
		ready := m.machine.Ready()
		m.act(ctx, ready)
		if ready.Result != nil {
			return *ready.Result, nil
		}
		select {
		case e := <-m.events:
			step(e)
		case a := <-m.allocator.answers:
			events := m.allocator.accept(a)
			if errors.Is(a.err, ErrDismissed) {
				return api.Result{}, a.err // a verdict of ours would contradict the cluster's in the history
			}
			for _, e := range events {
				step(e)
			}
		case c := <-m.allocator.stopped:
			m.allocator.release = append(m.allocator.release, c)
		case <-alarm(m.allocator.poll(ctx, ready.Demand)):
		case <-alarm(ready.WakeAt):
			// Reports go first, or a master that has stalled would declare everyone dead.
			for range len(m.events) {
				step(<-m.events)
			}
			step(core.Tick{})
		case <-ctx.Done():
			return api.Result{}, ctx.Err()
		}
	}
}

// alarm never rings for the zero time.
func alarm(at time.Time) <-chan time.Time {
	if at.IsZero() {
		return nil
	}
	return time.After(time.Until(at))
}

func (m *master) act(ctx context.Context, ready core.Ready) {
	for _, launch := range ready.Start {
		m.executors.add(launch)
		go m.start(ctx, launch)
	}
	for _, order := range ready.Orders {
		m.executors.get(order.Container).order.Set(order)
	}
	for _, c := range ready.Stop {
		go m.stop(ctx, c)
	}
	m.allocator.release = append(m.allocator.release, ready.Release...)
	m.plotter.flush(ready.Records)
	m.chronicle.record(ready.Records...)
	for _, text := range ready.Notes {
		m.note(text)
	}
}

// post hands an event to the loop, unless the job has ended.
func (m *master) post(ctx context.Context, e core.Event) {
	select {
	case m.events <- e:
	case <-ctx.Done():
	}
}

func (m *master) note(text string) {
	text = m.redact(text)
	slog.Info(text)
	m.feed.note(text)
	m.chronicle.note(text)
}

// finish completes the history before it tells anyone, so that whoever hears of the end can read it.
func (m *master) finish(ctx context.Context, result api.Result, stores *store.Stores) error {
	slog.Info("job ended", "state", result.State, "reason", result.Reason)
	result.History = m.recorder.close(result)
	// The job's end must not wait for a NameNode that is down.
	defer time.AfterFunc(cleanUpLimit, func() { _ = stores.Close() }).Stop()
	staged, err := stores.Resolve(m.plan.Staged())
	if err == nil {
		err = staged.RemoveAll()
	}
	if err != nil {
		slog.Warn("cannot remove the job's staged plan", "error", err)
	}
	finishing, cancel := context.WithTimeout(ctx, finishLimit)
	defer cancel()
	diagnostics := api.JoinDiagnostics(result.Summary(), result.History)
	if err := m.cluster.Finish(finishing, result.State, diagnostics); err != nil {
		return fmt.Errorf("report the job's end: %w", err)
	}
	m.chronicle.Update(func(a *annals) { a.result = &result })
	m.feed.end(ctx, result, m.plan.Job.ClientWait)
	return nil
}
