package appmaster_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"tony/appmaster"
	"tony/appmaster/core"
	"tony/appmaster/yarn"
	"tony/conf"
	"tony/internal/api"
	"tony/internal/hadoopauth"
	"tony/internal/link"
	"tony/yarnrpc"
)

// slowCluster grants a whole ask in one reply. Each start call takes a second, and each container that it starts registers.
type slowCluster struct {
	yarn.Connection
	// host names the node of the nth grant. The node "silent" never answers.
	host func(n int) string
	// expires says that the nth grant's token has expired by the time that its node sees it.
	expires func(n int) bool
	// lapses says that the scheduler takes the nth grant back, unused, with its next answer.
	lapses func(n int) bool
	ctx    context.Context
	loop   appmaster.Loop
	began  time.Time

	mu                  sync.Mutex
	granted             int
	lapsed              []yarnrpc.Completion
	banned              []string
	released            int
	calls               map[string]int
	underWay, mostCalls int
	largestCall         int
	// started and running give the time since began at which each task's container started, and its command did.
	started, running map[api.TaskID]time.Duration
	stopped          []time.Duration
}

func never(int) bool { return false }

func (s *slowCluster) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

func (*slowCluster) Register(context.Context, string, int, string) error { return nil }

func (s *slowCluster) Allocate(_ context.Context, r yarnrpc.Request) (yarnrpc.Allocation, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := yarnrpc.Allocation{Nodes: 1000, Completed: s.lapsed}
	s.lapsed, s.banned, s.released = nil, append(s.banned, r.Ban...), s.released+len(r.Release)
	for _, id := range r.Release {
		a.Completed = append(a.Completed, yarnrpc.Completion{ID: id, ExitStatus: -100})
	}
	for _, ask := range r.Asks {
		for range ask.Count {
			c := yarnrpc.Container{ID: yarnrpc.ContainerID{Attempt: 1, Number: int64(s.granted)}, AskID: ask.ID, Host: s.host(s.granted), Resources: ask.Resources}
			if slices.Contains(s.banned, c.Host) {
				c.Host = "spare"
			}
			if s.lapses(s.granted) {
				s.lapsed = append(s.lapsed, yarnrpc.Completion{ID: c.ID, ExitStatus: -100, Diagnostics: "Container expired since it was unused"})
			}
			a.Granted = append(a.Granted, c)
			s.granted++
		}
	}
	return a, nil
}

func (s *slowCluster) StartAll(ctx context.Context, containers []yarnrpc.Container, launches []yarnrpc.Launch) (errs []error) {
	if len(containers) == 0 {
		return nil
	}
	bytes := 0
	for _, launch := range launches {
		bytes += len(launch.Credentials)
	}
	s.locked(func() {
		s.calls[containers[0].Host]++
		s.underWay++
		s.mostCalls, s.largestCall = max(s.mostCalls, s.underWay), max(s.largestCall, bytes)
	})
	defer s.locked(func() { s.underWay-- })
	if containers[0].Host == "silent" {
		<-ctx.Done()
		return slices.Repeat([]error{fmt.Errorf("%w: no answer", yarnrpc.ErrUnavailable)}, len(containers))
	}
	time.Sleep(time.Second)
	for i, c := range containers {
		if n := int(c.ID.Number); s.expires(n) || s.lapses(n) {
			errs = append(errs, yarnrpc.ErrVoidGrant)
		} else {
			errs = append(errs, s.execute(c.ID.String(), launches[i]))
		}
	}
	return errs
}

func (s *slowCluster) execute(container string, launch yarnrpc.Launch) error {
	credentials, err := hadoopauth.ParseCredentials(launch.Credentials)
	if err != nil {
		return err
	}
	var ticket api.Ticket
	if err := json.Unmarshal(credentials.Secrets[api.TicketAlias], &ticket); err != nil {
		return err
	}
	s.locked(func() { s.started[ticket.Task] = time.Since(s.began) })
	go func() {
		s.loop.Post(s.ctx, core.Reported{Container: container, Report: api.Report{Epoch: ticket.Epoch, Task: ticket.Task, Phase: api.Registered}})
		if order, ok := s.loop.AwaitRun(s.ctx, container); ok {
			s.locked(func() { s.running[order.Task] = time.Since(s.began) })
		}
	}()
	return nil
}

func (s *slowCluster) StopAll(ctx context.Context, containers []yarnrpc.Container, done func(int, error)) {
	for i, c := range containers {
		if c.Host == "silent" {
			<-ctx.Done()
		} else {
			s.locked(func() { s.stopped = append(s.stopped, time.Since(s.began)) })
		}
		done(i, ctx.Err())
	}
}

// launch starts a master, which runs until the test ends.
func launch(t *testing.T, s *slowCluster, workers, bundleBytes, faultRetries int) {
	job, err := conf.Load(nil, conf.Request{SkipJobFile: true, Command: []string{"true"}, Settings: []conf.Property{
		{Name: "tony.worker.instances", Value: strconv.Itoa(workers)},
		{Name: "tony.application.fault-retries", Value: strconv.Itoa(faultRetries)},
		{Name: "tony.task.max-missed-heartbeats", Value: "1000"},
	}})
	if err != nil {
		t.Fatal(err)
	}
	logger := slog.Default()
	slog.SetDefault(slog.New(slog.DiscardHandler))
	plan := api.Plan{Job: job, Secret: link.NewSecret(), Bundle: make([]byte, bundleBytes)}
	s.ctx, s.loop, s.began = t.Context(), appmaster.NewLoop(plan, yarn.Over(plan, appmaster.Self{Attempt: 1}, s)), time.Now()
	s.calls, s.started, s.running = map[string]int{}, map[api.TaskID]time.Duration{}, map[api.TaskID]time.Duration{}
	var master sync.WaitGroup
	master.Go(func() {
		if result, err := s.loop.Run(s.ctx); err == nil {
			t.Errorf("the job ended: %s", result.Summary())
		}
	})
	t.Cleanup(func() {
		master.Wait()
		time.Sleep(time.Minute) // for the calls under way
		slog.SetDefault(logger)
	})
}

// expect checks the cluster at a time since the launch.
func (s *slowCluster) expect(t *testing.T, at time.Duration, want string, describe func() string) {
	t.Helper()
	time.Sleep(time.Until(s.began.Add(at)))
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	if got := describe(); got != want {
		t.Errorf("after %s: %s, want %s", at, got, want)
	}
}

func (s *slowCluster) progress() string {
	return fmt.Sprintf("%d granted, %d started, %d running, banned %v", s.granted, len(s.started), len(s.running), s.banned)
}

func TestAThousandGrantsWithSlowNodesAndASilentOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// The silent node has more than one call's worth, and each of the 100 others has 9.
		s := &slowCluster{lapses: never, expires: func(n int) bool { return n >= 100 && n < 120 }, host: func(n int) string {
			if n < 100 {
				return "silent"
			}
			return fmt.Sprint("node", n%100)
		}}
		launch(t, s, 1000, 1000, 1)
		s.expect(t, 1010*time.Millisecond, "880 started in 101 calls", func() string { return fmt.Sprint(len(s.started), " started in ", s.mostCalls, " calls") })
		s.expect(t, 3*time.Second, "1020 granted, 900 started, 0 running, banned []", s.progress)
		s.expect(t, 14*time.Second, "1020 granted, 900 started, 0 running, banned []", s.progress)
		// One deadline and one retry pay for all 100.
		s.expect(t, 20*time.Second, "1120 granted, 1000 started, 1000 running, banned [silent]", s.progress)
		s.expect(t, 25*time.Second, "1 call, 120 released", func() string { return fmt.Sprint(s.calls["silent"], " call, ", s.released, " released") })
	})
}

func TestGrantsThatExpireCostNoRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &slowCluster{
			host:    func(int) string { return "node" },
			expires: func(n int) bool { return n < 10 },
			lapses:  func(n int) bool { return n >= 50 && n < 100 }, // these are still in line
		}
		launch(t, s, 100, 1000, 0)
		s.expect(t, 10*time.Second, "160 granted, 100 started, 100 running, banned []", s.progress)
	})
}

func TestCallsAreBoundedInNumberAndSize(t *testing.T) {
	for name, c := range map[string]struct {
		workers, nodes, bundle int
		want                   string
	}{
		"many nodes":        {1000, 1000, 0, "1000 running, 256 calls at once, of under 1 MiB: true"},
		"one node":          {100, 1, 0, "100 running, 1 calls at once, of under 1 MiB: true"},
		"large tickets":     {12, 1, 200 << 10, "12 running, 1 calls at once, of under 1 MiB: true"},
		"oversized tickets": {9, 9, 3 << 20, "9 running, 7 calls at once, of under 1 MiB: false"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &slowCluster{lapses: never, expires: never, host: func(n int) string { return fmt.Sprint("node", n%c.nodes) }}
				launch(t, s, c.workers, c.bundle, 0)
				s.expect(t, 4100*time.Millisecond, c.want, func() string {
					return fmt.Sprint(len(s.running), " running, ", s.mostCalls, " calls at once, of under 1 MiB: ", s.largestCall < 1<<20)
				})
			})
		})
	}
}

func TestAStopNeverWaitsForStarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// Starts fill every place, and one is under way on the node of the container that is stopped.
		s := &slowCluster{lapses: never, expires: never, host: func(n int) string { return fmt.Sprintf("node%03d", n%500) }}
		launch(t, s, 1000, 0, 1)
		time.Sleep(500 * time.Millisecond)
		s.loop.Post(s.ctx, core.StartFailed{Container: yarnrpc.ContainerID{Attempt: 1}.String()})
		s.expect(t, 600*time.Millisecond, "256 [500ms]", func() string { return fmt.Sprint(s.underWay, s.stopped) })
	})
}
