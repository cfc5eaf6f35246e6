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
	if !j.began.IsZero() {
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
			if s.State != state {
				state, since = s.State, time.Now()
			}
			if final, ok := visit(s); ok {
				return final, nil
			}
			lastAnswer, away = time.Now(), false
		case ctx.Err() != nil || (!errors.Is(err, yarnrpc.ErrUnavailable) && !errors.Is(err, kerberos.ErrNoKDC)) || time.Since(lastAnswer) > outagePatience:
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
	w := &watcher{job: j, plan: plan, printer: startPrinter(ctx, output, note), began: time.Now(), overdue: make(chan struct{}, 1)}
	stopExplaining := w.explainWaits(ctx)
	s, err := j.poll(ctx, w.note, func(s Status) (Status, bool) {
		if s.master == "" {
			w.queued(ctx, s)
			return s, false
		}
		return w.follow(ctx, s)
	})
	stopExplaining()
	if err == nil && !w.complete && !w.toldLost {
		w.fetchRest(ctx, s)
	}
	return s, cmp.Or(err, w.printer.close())
}

type watcher struct {
	job     *Job
	plan    *api.Plan
	printer *printer
	began   time.Time

	master   string
	position int64
	complete bool
	// failingSince is when the master last stopped answering, or zero.
	failingSince time.Time
	toldLost     bool
	// overdue asks for the cause of a wait. While the job is queued, it last did so at queuedFor.
	overdue   chan struct{}
	queuedFor time.Duration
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

func (w *watcher) queued(ctx context.Context, s Status) {
	if s.State == Running {
		return
	}
	if waited := time.Since(w.began); waited > max(remarkAfter, min(2*w.queuedFor, w.queuedFor+10*time.Minute)) {
		w.queuedFor = waited
		w.askWhy()
	}
	if limit := w.plan.Job.MasterStartupTimeout; limit > 0 && !w.job.began.IsZero() && time.Since(w.job.began) > limit {
		reason := fmt.Sprintf("the application master did not start within %s; use another queue, or raise tony.am.startup-timeout", limit)
		_, _ = w.job.ForceKill(ctx, reason) // the next round tries again
	}
}

// follow relays the master's feed until the job's result, or until the master stops answering.
func (w *watcher) follow(ctx context.Context, s Status) (Status, bool) {
	w.master = s.master
	master := dial(w.plan, s.master)
	defer master.Close()
	for {
		var feed api.Feed
		if err := master.Call(ctx, fmt.Sprintf("%s?after=%d", api.RouteFeed, w.position), nil, &feed); err != nil {
			w.lost(s.master, err)
			return s, false
		}
		w.position, w.failingSince = feed.Next, time.Time{}
		w.printer.add(feed.Items)
		if slices.ContainsFunc(feed.Items, func(item api.FeedItem) bool { return strings.HasPrefix(item.Note, "waiting for ") }) {
			w.askWhy() // the master reminds us ever more rarely, and cannot see the cause
		}
		if r := feed.Result; r != nil {
			w.complete = true
			s.State, s.Diagnostics, s.Finished, s.History = r.State, r.Summary(), time.Now(), r.History
			s.Page = ""
			return s, true
		}
	}
}

// fetchRest serves a job that the cluster saw end before we did. Its master waits a while for us.
func (w *watcher) fetchRest(ctx context.Context, s Status) {
	if s.master = cmp.Or(s.master, w.master); s.master != "" && s.concluded {
		w.follow(ctx, s)
	}
	if !w.complete && (s.concluded || w.master != "") {
		w.note("warning: the end of the tasks' output may be missing here; tony logs has all of it")
	}
}

func (w *watcher) lost(address string, err error) {
	if w.failingSince.IsZero() {
		w.failingSince = time.Now()
	}
	if !w.toldLost && time.Since(w.failingSince) > remarkAfter/2 {
		w.toldLost = true
		w.note(fmt.Sprintf("warning: cannot reach the application master at %s (%v); tony logs may still reach the tasks' output, and the result will still be shown", address, err))
	}
}
