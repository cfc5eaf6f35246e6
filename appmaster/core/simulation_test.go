package core

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	"tony/conf"
	"tony/internal/api"
)

var policies = []string{"tolerate", "report", "fail"}

// Every pair of faults, on every pair of three tasks, while the gang gathers and while it runs.
func TestEveryPairOfFaults(t *testing.T) {
	tasks := []api.TaskID{{Role: "worker"}, {Role: "worker", Index: 1}, {Role: "ps"}}
	times := []time.Duration{time.Second, 6 * time.Second}
	gaps := []time.Duration{0, 300 * time.Millisecond, 3 * time.Second}
	choices := len(tasks) * int(faultKinds)
	for _, policy := range policies {
		job := loadJob(t, "worker.instances=2", "ps.instances=1", "application.on-worker-failure="+policy)
		for n := range choices * choices * len(times) * len(gaps) {
			first, second, timing := n%choices, n/choices%choices, n/choices/choices
			w := newWorld(labelled{t, fmt.Sprintf("%s, case %d", policy, n)}, job, uint64(n))
			at := times[timing%len(times)]
			w.after(at, func() { w.strike(tasks[first%len(tasks)], fault(first/len(tasks))) })
			w.after(at+gaps[timing/len(times)], func() { w.strike(tasks[second%len(tasks)], fault(second/len(tasks))) })
			w.runToEnd()
		}
	}
}

// labelled puts the seed in a failure's message, so that it can be replayed.
type labelled struct {
	testing.TB
	label string
}

func (l labelled) Fatalf(format string, args ...any) { l.TB.Fatalf(l.label+": "+format, args...) }
func (l labelled) Fatal(args ...any)                 { l.TB.Fatal(append([]any{l.label + ":"}, args...)...) }

func randomRun(t testing.TB, job conf.Job, seed uint64) *world {
	w := newWorld(labelled{t, fmt.Sprint("seed ", seed)}, job, seed)
	w.refuseStarts = 0.001
	for range w.rng.IntN(4) {
		role := job.Roles[w.rng.IntN(len(job.Roles))]
		task, f := api.TaskID{Role: role.Name, Index: w.rng.IntN(role.Instances)}, fault(w.rng.IntN(int(faultKinds)))
		w.within(20*time.Second, func() { w.strike(task, f) })
	}
	w.runToEnd()
	return w
}

func TestRandomFaultsAtFiftyTasks(t *testing.T) {
	outcomes := map[string]int{}
	for _, policy := range policies {
		job := loadJob(t, "chief.instances=1", "worker.instances=44", "ps.instances=4", "tensorboard.instances=1", "application.on-worker-failure="+policy)
		for seed := range uint64(400) {
			w := randomRun(t, job, seed)
			outcomes[w.result.State]++
			if w.m.epoch > 0 {
				outcomes["restarted"]++
			}
		}
	}
	for _, outcome := range []string{api.StateSucceeded, api.StateFailed, api.StateKilled, "restarted"} {
		if outcomes[outcome] < 10 {
			t.Errorf("the seeds hardly reach %s: %v", outcome, outcomes)
		}
	}
}

func TestRandomFaultsInEveryStartOrder(t *testing.T) {
	options := []string{
		"application.distributed-mode=FCFS", "application.prepare-stage=etl,ps", "application.enable-preprocess=true", "am.retry-count=2", "application.framework=pytorch",
	}
	for choice := range 1 << len(options) {
		settings := []string{"worker.instances=3", "etl.instances=2", "ps.instances=1", "tensorboard.instances=1"}
		for i, option := range options {
			if choice>>i&1 == 1 {
				settings = append(settings, option)
			}
		}
		job, outcomes := loadJob(t, settings...), map[string]int{}
		for seed := range uint64(200) {
			outcomes[randomRun(labelled{t, fmt.Sprint(settings)}, job, seed).result.State]++
		}
		if outcomes[api.StateSucceeded] == 0 || outcomes[api.StateKilled] == 0 {
			t.Errorf("%v: the seeds reach only %v", settings, outcomes)
		}
	}
}

func TestASeedReplays(t *testing.T) {
	job := loadJob(t, "worker.instances=20", "ps.instances=2")
	for seed := range uint64(50) {
		if a, b := randomRun(t, job, seed), randomRun(t, job, seed); !reflect.DeepEqual(a.trace, b.trace) || !reflect.DeepEqual(a.result, b.result) {
			t.Fatalf("seed %d gives two different runs", seed)
		}
	}
}

func TestTenThousandTasks(t *testing.T) {
	job := loadJob(t, "worker.instances=10000", "application.framework=pytorch")
	if result := newWorld(t, job, 1).runToEnd(); result.State != api.StateSucceeded {
		t.Fatal(result.Summary())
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
