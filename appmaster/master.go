// Package appmaster runs one job. It feeds what the cluster and the executors say to the decisions
// in package core, and carries those out.
package appmaster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"tony/appmaster/core"
	"tony/internal/api"
	"tony/internal/hadoopauth"
	"tony/internal/ipc"
	"tony/internal/joblogs"
	"tony/internal/link"
	"tony/internal/store"
)

const (
	// eventBacklog, and two more for each task, lets handlers hand over events while the loop is busy. One that waits takes far more memory.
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
	// succeeds says that the job has had an earlier master.
	succeeds bool

	events     chan core.Event
	machine    *core.Machine
	allocator  *allocator
	launcher   *launcher
	saver      *saver
	scaling    sync.Mutex
	executors  executors
	feed       *feed
	chronicle  chronicle
	plotter    *plotter
	accountant *accountant
	recorder   *recorder
	rendezvous rendezvous
	lender     lender
	stopwatch  stopwatch
	logs       *joblogs.Logs
	// began is when the first master did, once recall has returned.
	began    time.Time
	sessions atomic.Int32
}

// Run runs a job to its end. A job that fails is no error: that goes to the cluster and to history.
// credentials are those of the master's container.
func Run(ctx context.Context, plan api.Plan, cluster Cluster, credentials hadoopauth.Credentials) error {
	self := cluster.Self()
	tokens, err := newTokenKeeper(plan, credentials, self.Attempt)
	if err != nil {
		return err
	}
	m := &master{
		plan:      plan,
		secret:    plan.Secret,
		cluster:   cluster,
		tokens:    tokens,
		redact:    plan.Job.Redactor(append(store.KeyTexts(credentials), link.Secret(plan.Secret).TaskToken())...),
		events:    make(chan core.Event, eventBacklog+2*plan.Job.TaskCount()),
		succeeds:  self.Attempt > 1,
		allocator: newAllocator(cluster),
		saver:     newSaver(),
		feed:      newFeed(plan.Attached),
		stopwatch: stopwatch{borrows: plan.Lender != nil},
		began:     time.Now(),
	}
	m.rendezvous.listen, m.plotter = m.listen, newPlotter(plan.Job, &m.chronicle)
	m.accountant, m.launcher = newAccountant(plan.Job), newLauncher(m)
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
	if result := m.recall(recording, stores); result != nil {
		return m.finish(ctx, *result, stores) // its predecessor died just before it could tell the cluster
	}
	if unreachable != nil {
		return m.finish(ctx, api.Result{State: api.StateFailed, Reason: "the application master cannot listen: " + unreachable.Error()}, stores)
	}
	result, err := m.govern(running, stores)
	ended()
	m.allocator.wait()
	if err != nil {
		return err // a verdict of ours would contradict the cluster's, or a successor's
	}
	return m.finish(ctx, result, stores)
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
	if !m.replaceable() {
		m.unstage(stores)
	}
	finishing, cancel := context.WithTimeout(ctx, finishLimit)
	defer cancel()
	diagnostics := api.JoinDiagnostics(result.Summary(), result.History)
	if err := m.cluster.Finish(finishing, result.State, diagnostics); err != nil {
		return fmt.Errorf("report the job's end: %w", err)
	}
	// Until the cluster knew of the end, it might have started another master, which needs these files.
	if m.replaceable() {
		m.unstage(stores)
	}
	m.chronicle.Update(func(a *annals) { a.result = &result })
	m.feed.end(ctx, result, m.plan.Job.ClientWait)
	return nil
}

// unstage does not hold up the job's end for a NameNode that is down.
func (m *master) unstage(stores *store.Stores) {
	defer time.AfterFunc(cleanUpLimit, func() { _ = stores.Close() }).Stop()
	staged, err := stores.Resolve(m.plan.Staged())
	if err == nil {
		err = staged.RemoveAll()
	}
	if err != nil {
		slog.Warn("cannot remove the job's staged plan", "error", err)
	}
}
