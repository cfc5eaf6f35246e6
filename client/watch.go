package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"tony/internal/api"
	"tony/internal/kerberos"
	"tony/internal/link"
	"tony/internal/watch"
	"tony/yarnrpc"
)

const (
	// outagePatience is how long a wait outlasts a ResourceManager that has gone away.
	outagePatience = 15 * time.Minute
	// remarkAfter is how long something may take before the user is told what is going on.
	remarkAfter = 10 * time.Second
)

// Wait returns the job's status, without tasks, once it has ended. It needs only the ResourceManager.
func (j *Job) Wait(ctx context.Context) (Status, error) {
	return j.poll(ctx, func(string) {}, func(Status) (Status, bool) { return Status{}, false })
}

// poll asks the cluster about the job until it has ended, or until visit returns a final status.
func (j *Job) poll(ctx context.Context, note func(string), visit func(Status) (Status, bool)) (Status, error) {
	// A handle that submitted its job has heard from the cluster already.
	var lastAnswer time.Time
	if !j.began.IsZero() || j.heard.Load() {
		lastAnswer = time.Now()
	}
	var state string
	for since, away := time.Now(), false; ; {
		s, err := j.cluster.manager.report(ctx, j.id)
		switch {
		case err == nil && s.Ended():
			j.tidy(&s)
			return s, nil
		case err == nil:
			if j.heard.Store(true); s.State != state {
				state, since = s.State, time.Now()
			}
			visited := time.Now()
			if final, ok := visit(s); ok {
				return final, nil
			} else if time.Since(visited) > time.Second {
				since = time.Now() // whatever ended so long a visit is news
			}
			lastAnswer, away = time.Now(), false
		case ctx.Err() != nil || !isOutage(err) || time.Since(lastAnswer) > outagePatience:
			return Status{}, err
		case !away:
			away = true
			note(fmt.Sprintf("warning: %v; still waiting", err))
		}
		if err := watch.Sleep(ctx, watch.PollPause(time.Since(since))); err != nil {
			return Status{}, err
		}
	}
}

func isOutage(err error) bool {
	return errors.Is(err, yarnrpc.ErrUnavailable) || errors.Is(err, kerberos.ErrNoKDC)
}

// Watch is like Wait, but meanwhile it writes the tasks' output to output, each line labelled
// with its task, and passes remarks on the job's progress to note. If this handle submitted the
// job, it also enforces the time limits that count from submission.
func (j *Job) Watch(ctx context.Context, output io.Writer, note func(string)) (Status, error) {
	plan, err := j.loadPlan()
	if err != nil {
		return j.Wait(ctx)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if limit := plan.Job.Timeout; limit > 0 && !j.began.IsZero() {
		// The master keeps this limit too, so a failure to kill is only a delay.
		timer := time.AfterFunc(limit-time.Since(j.began), func() { _, _ = j.Kill(ctx, api.TimeoutReason(limit)) })
		defer timer.Stop()
	}
	w := &watcher{job: j, plan: plan, printer: startPrinter(ctx, output, note), shown: seam{}, overdue: make(chan struct{}, 1)}
	stopExplaining := w.explainWaits(ctx)
	e := &escort{job: j, plan: plan, note: w.note, ask: w.readFeed, visit: w.visit}
	s, complete, err := e.run(ctx)
	stopExplaining()
	if c, _ := e.contact.Get(); err == nil && !complete && (c.answered || (s.concluded && w.toldSilence.IsZero())) {
		w.note("warning: the end of the tasks' output may be missing here; tony logs has all of it")
	}
	return s, cmp.Or(err, w.printer.close())
}

type watcher struct {
	job     *Job
	plan    *api.Plan
	printer *printer

	// Only readFeed touches position and shown.
	position int64
	shown    seam

	// started says that the job has had a master. toldSilence is when the last silence that was announced began.
	started     bool
	toldSilence time.Time
	// overdue asks for the cause of a wait. For the master awaited since queuedSince, it last did so at queuedFor.
	overdue     chan struct{}
	awaited     int
	queuedSince time.Time
	queuedFor   time.Duration
}

func (w *watcher) note(text string) { w.printer.add([]api.FeedItem{{Note: text}}) }

func (w *watcher) askWhy() {
	select {
	case w.overdue <- struct{}{}:
	default:
	}
}

// explainWaits tells each new cause of a wait, apart from the goroutine that relays output.
func (w *watcher) explainWaits(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var explaining sync.WaitGroup
	explaining.Go(func() {
		for told := ""; ; {
			select {
			case <-ctx.Done():
				return
			case <-w.overdue:
			}
			s, _ := w.job.Status(ctx) // the watch itself reports an outage
			if why := s.Waiting; ctx.Err() == nil && why != nil && why.kinds() != told && (why.For == ForMaster || len(why.Causes) > 0) {
				told = why.kinds()
				w.note(why.Summary + why.Details())
			}
		}
	})
	return func() {
		cancel()
		explaining.Wait()
	}
}

func (w *watcher) visit(ctx context.Context, s Status, c contact) {
	w.started = w.started || s.State == Running || c.answered
	if s.holdsContainer {
		w.job.launch.seeMasterGranted(time.Now())
	}
	if s.State != Running {
		w.queued(ctx, s)
	} else if c.longSilent() && !c.since.Equal(w.toldSilence) {
		w.toldSilence = c.since
		w.note(fmt.Sprintf("warning: cannot reach the application master at %s (%v); %s", s.master, c.err, outlook(c)))
	}
}

func outlook(c contact) string {
	if c.answered {
		return "if it has died, running tasks go on, and YARN starts another once it notices"
	}
	return "tony logs may still reach the tasks' output, and the result will still be shown"
}

func (w *watcher) queued(ctx context.Context, s Status) {
	if attempt := max(1, s.attempt); attempt != w.awaited {
		w.awaited, w.queuedSince, w.queuedFor = attempt, time.Now(), 0
	}
	if w.started && s.attempt <= 1 {
		return // the ResourceManager has restarted, and is yet to hear from the master
	}
	if waited := time.Since(w.queuedSince); waited > max(remarkAfter, min(2*w.queuedFor, w.queuedFor+10*time.Minute)) {
		w.queuedFor = waited
		w.askWhy()
	}
	if limit := w.plan.Job.MasterStartupTimeout; limit > 0 && !w.started && !w.job.began.IsZero() && time.Since(w.job.began) > limit && !w.job.hasRun(s) {
		reason := fmt.Sprintf("the application master did not start within %s; use another queue, or raise tony.am.startup-timeout", limit)
		_, _ = w.job.ForceKill(ctx, reason) // the next round tries again
	}
}

func (w *watcher) readFeed(ctx context.Context, master *link.Client) (*api.Result, error) {
	var feed api.Feed
	if err := master.Call(ctx, fmt.Sprintf("%s?after=%d", api.RouteFeed, w.position), nil, &feed); err != nil {
		return nil, err
	}
	if w.position = feed.Next; feed.Launch != nil {
		w.job.launch.hear(*feed.Launch, time.Now())
	}
	w.printer.add(w.shown.join(feed.Items))
	if slices.ContainsFunc(feed.Items, func(item api.FeedItem) bool { return strings.HasPrefix(item.Note, "waiting for ") }) {
		w.askWhy() // the master reminds us ever more rarely, and cannot see the cause
	}
	return feed.Result, nil
}
