package core

import (
	"flag"
	"fmt"
	"iter"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"tony/conf"
	"tony/internal/api"
)

var (
	replayed = flag.Int("seed", -1, "run only this case of a simulation, and log its every step")
	thorough = flag.Bool("thorough", false, "give every order of faults to every job, and try ten times the seeds")
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(2000) // the heap is tiny, and nearly all of it garbage
	m.Run()
}

// cases yields the numbers up to n, or else the one to replay.
func cases(n int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := max(0, *replayed); i < n; i++ {
			if !yield(i) || *replayed >= 0 {
				return
			}
		}
	}
}

func seeds(n int) iter.Seq[int] {
	if *thorough || *replayed >= 0 {
		n *= 10
	}
	return cases(n)
}

// seeded says in a failure's message how to replay it.
type seeded struct {
	testing.TB
	seed int
}

func (s seeded) Fatalf(format string, args ...any) { s.Fatal(fmt.Sprintf(format, args...)) }

func (s seeded) Fatal(args ...any) {
	s.TB.Fatalf("%s\nto replay: go test ./appmaster/core -v -run '%s$' -seed %d", fmt.Sprint(args...), s.Name(), s.seed)
}

// simulated has short deadlines and few heartbeats, which are most of a run's steps.
func simulated(t testing.TB, settings string) conf.Job {
	const quick = "task.heartbeat-interval-ms=2500 task.max-missed-heartbeats=4 task.stop-grace-period=2s container.registration.timeout=30000 application.hang-timeout=20s "
	return loadJob(t, strings.Fields(quick+settings)...)
}

func tasksOf(job conf.Job) (tasks []api.TaskID) {
	for _, role := range job.Roles {
		for index := range role.Instances {
			tasks = append(tasks, api.TaskID{Role: role.Name, Index: index})
		}
	}
	return tasks
}

var threeTasks = []struct{ name, settings string }{
	{"collective", "worker.instances=3 application.framework=pytorch am.retry-count=1"},
	{"elastic", "worker.instances=3 worker.min-instances=2 application.framework=pytorch"},
	{"servers", "worker.instances=2 ps.instances=1 am.retry-count=1"},
	{"sidecar", "worker.instances=2 tensorboard.instances=1 application.on-worker-failure=report"},
	{"unforgiving", "worker.instances=2 ps.instances=1 application.fault-retries=0"},
}

// Faults come while the gang gathers or while it runs, and then at once, during the stop, during the restart, or later.
var (
	firstBlows = []time.Duration{1500 * time.Millisecond, 7 * time.Second}
	gaps       = []time.Duration{0, 400 * time.Millisecond, 2 * time.Second, 12 * time.Second}
)

// Every ordered pair of faults on every job: at one timing, or at all of them if thorough.
func TestEveryPairOfFaults(t *testing.T) {
	for _, shape := range threeTasks {
		t.Run(shape.name, func(t *testing.T) {
			t.Parallel()
			job := simulated(t, shape.settings)
			blows := blowsOn(tasksOf(job)...)
			for n := range cases(len(blows) * len(blows) * len(firstBlows) * len(gaps)) {
				timing := n / len(blows) / len(blows)
				if (n+n/len(blows))%(len(firstBlows)*len(gaps)) != timing && !*thorough && *replayed < 0 {
					continue
				}
				w := newWorld(seeded{t, n}, job, uint64(n))
				at := firstBlows[timing%len(firstBlows)]
				w.after(at, func() { w.strike(blows[n%len(blows)]) })
				w.after(at+gaps[timing/len(firstBlows)], func() { w.strike(blows[n/len(blows)%len(blows)]) })
				w.runToEnd()
			}
		})
	}
}

// Every ordered three, at a timing that the case's number picks. The jobs share them out.
func TestEveryOrderOfThreeFaults(t *testing.T) {
	for share, shape := range threeTasks {
		t.Run(shape.name, func(t *testing.T) {
			t.Parallel()
			job := simulated(t, shape.settings)
			blows := blowsOn(tasksOf(job)...)
			for n := range cases(len(blows) * len(blows) * len(blows)) {
				if (n+n/len(blows)+n/len(blows)/len(blows))%len(threeTasks) != share && !*thorough && *replayed < 0 {
					continue
				}
				w := newWorld(seeded{t, n}, job, uint64(n))
				at := firstBlows[w.rng.IntN(len(firstBlows))]
				for _, digit := range []int{n, n / len(blows), n / len(blows) / len(blows)} {
					w.after(at, func() { w.strike(blows[digit%len(blows)]) })
					at += gaps[w.rng.IntN(len(gaps))]
				}
				w.runToEnd()
			}
		})
	}
}

// A task goes silent, and every fault follows at some point of the wait for it. The commands outlast that wait,
// so only the fence keeps two copies apart.
func TestEveryFaultWhileATaskIsSilent(t *testing.T) {
	silences := []fault{freeze, nodeDies, managerDies, cutOff, cutFromMaster}
	for _, shape := range threeTasks {
		t.Run(shape.name, func(t *testing.T) {
			t.Parallel()
			job := simulated(t, shape.settings)
			tasks, wait := tasksOf(job), 2*job.HeartbeatDeadline+killMargin
			for n := range seeds(10 * len(silences) * int(refusal)) {
				w := newWorld(seeded{t, n}, job, uint64(n))
				w.workTime = 2 * wait
				for len(w.commands) < len(tasks) {
					w.runNext()
				}
				task := tasks[w.rng.IntN(len(tasks))]
				w.strike(blow{silences[n%len(silences)], task})
				w.within(wait, func() { w.strike(blow{fault(n/len(silences)) % refusal, task}) })
				w.runToEnd()
			}
		})
	}
}

func randomRun(t testing.TB, job conf.Job, seed int) *world {
	w, tasks := newWorld(seeded{t, seed}, job, uint64(seed)), tasksOf(job)
	w.refusals = 0.005
	for range w.rng.IntN(7) {
		b := blow{fault(w.rng.IntN(int(refusal))), tasks[w.rng.IntN(len(tasks))]}
		w.within(30*time.Second, func() { w.strike(b) })
	}
	if r := job.Roles[0]; r.MinInstances > 0 {
		w.capacity = len(tasks) - w.rng.IntN(r.Instances)
		w.within(time.Minute, func() { w.capacity += r.Instances })
	}
	w.runToEnd()
	return w
}

func TestRandomFaultsAtFiftyTasks(t *testing.T) {
	for name, settings := range map[string]string{
		"collective": "worker.instances=49 tensorboard.instances=1 application.framework=pytorch am.retry-count=1",
		"elastic":    "worker.instances=50 worker.min-instances=20 application.framework=pytorch",
		"servers":    "chief.instances=1 worker.instances=44 ps.instances=4 tensorboard.instances=1 am.retry-count=1",
		"frugal":     "worker.instances=46 ps.instances=4 application.on-worker-failure=report application.fault-retries=1",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			job, outcomes := simulated(t, settings), map[string]int{}
			for seed := range seeds(500) {
				w := randomRun(t, job, seed)
				outcomes[w.result.State]++
				outcomes["restarted"] += min(1, w.latest().Ledger.Restarts)
				outcomes["taken over"] += min(1, w.master-1)
			}
			for _, outcome := range []string{api.StateSucceeded, api.StateFailed, api.StateKilled, "restarted", "taken over"} {
				if outcomes[outcome] < 3 && *replayed < 0 {
					t.Errorf("the seeds hardly reach %s: %v", outcome, outcomes)
				}
			}
		})
	}
}

func TestRandomFaultsInEveryStartOrder(t *testing.T) {
	options := []string{
		"application.distributed-mode=FCFS", "application.prepare-stage=etl,ps,tensorboard", "application.enable-preprocess=true", "am.retry-count=2",
		"application.framework=pytorch", "worker.min-instances=1",
	}
	for choice := range 1 << len(options) {
		settings := "worker.instances=3 etl.instances=2 ps.instances=1 tensorboard.instances=1"
		for i, option := range options {
			if choice>>i&1 == 1 {
				settings += " " + option
			}
		}
		if strings.Contains(settings, "FCFS") && strings.Contains(settings, "min-instances") {
			continue
		}
		t.Run(fmt.Sprint("choice", choice), func(t *testing.T) {
			t.Parallel()
			job, outcomes := simulated(t, settings), map[string]int{}
			for seed := range seeds(50) {
				outcomes[randomRun(t, job, seed).result.State]++
			}
			if (outcomes[api.StateSucceeded] == 0 || outcomes[api.StateKilled] == 0) && *replayed < 0 {
				t.Errorf("%s: the seeds reach only %v", settings, outcomes)
			}
		})
	}
}

// Masters die and stall, and the ResourceManager and the store go away, but never both master and store.
func TestARunningGangNeverNoticesItsMasters(t *testing.T) {
	job := simulated(t, "worker.instances=8 application.framework=pytorch")
	for seed := range seeds(300) {
		w := newWorld(seeded{t, seed}, job, uint64(seed))
		for len(w.commands) < job.TaskCount() {
			w.runNext()
		}
		kinds := [][]fault{{masterDies, masterStalls, rmOutage}, {storeOutage, rmOutage}}[w.rng.IntN(4)/3]
		for range 3 {
			w.within(w.workTime, func() { w.strike(blow{fault: kinds[w.rng.IntN(len(kinds))]}) })
		}
		w.runToEnd()
		w.check.require(w.result.State == api.StateSucceeded && !slices.ContainsFunc(w.all, func(c *simContainer) bool { return c.ran > 1 }), "the training was disturbed")
		w.check.require(w.latest().Ledger.Restarts == 0, "the job was restarted")
	}
}

func TestASeedReplays(t *testing.T) {
	for _, settings := range []string{"worker.instances=20 ps.instances=2", "worker.instances=9 worker.min-instances=3 application.framework=pytorch"} {
		job := simulated(t, settings)
		for seed := range seeds(50) {
			if a, b := randomRun(t, job, seed), randomRun(t, job, seed); !reflect.DeepEqual(a.trace, b.trace) || !reflect.DeepEqual(a.result, b.result) {
				t.Fatalf("seed %d gives two different runs", seed)
			}
		}
	}
}

func TestTenThousandTasksOutliveAMasterAndACrash(t *testing.T) {
	w := newWorld(t, simulated(t, "worker.instances=10000 application.framework=jax am.retry-count=1"), 1)
	for len(w.commands) < 10000 {
		w.runNext()
	}
	w.strike(blow{fault: masterDies})
	w.strike(blow{crash, api.TaskID{Role: "worker", Index: 5000}})
	if result := w.runToEnd(); result.State != api.StateSucceeded || w.latest().Ledger.Restarts != 1 {
		t.Fatal(w.latest().Ledger, result.Summary())
	}
}

// The time for each event should not grow with the job.
func BenchmarkEvent(b *testing.B) {
	for _, tasks := range []int{100, 1000, 10000} {
		b.Run(fmt.Sprint(tasks, " tasks"), func(b *testing.B) {
			job, steps := loadJob(b, fmt.Sprint("worker.instances=", tasks)), 0
			for b.Loop() {
				w := newWorld(b, job, 1)
				w.runToEnd()
				steps += w.steps
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(steps), "ns/event")
		})
	}
}
