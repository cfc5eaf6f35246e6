package core

import (
	"testing"
	"time"

	"tony/conf"
	"tony/internal/api"
)

// The cluster is short of room for a while, and faults strike during the holds and the back-offs.
func TestRandomFaultsWhileAGangIsGivenBack(t *testing.T) {
	for name, settings := range map[string]string{
		"collective": "worker.instances=4 application.framework=pytorch am.retry-count=1",
		"elastic":    "worker.instances=6 worker.min-instances=4 tensorboard.instances=1 application.framework=pytorch",
		"stages":     "worker.instances=3 etl.instances=1 ps.instances=1 application.prepare-stage=etl,ps",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			job, giveBacks, cuts := simulated(t, settings+" application.gang-hold-timeout=2s"), 0, 0
			for seed := range seeds(150) {
				w, tasks := newWorld(seeded{t, seed}, job, uint64(seed)), tasksOf(job)
				w.capacity = 3
				w.within(time.Minute, func() { w.capacity = 2 * len(tasks) })
				for range w.rng.IntN(8) { // the hint may be right or wrong
					free := conf.Size{MemoryMB: w.rng.IntN(2) << 20, VCores: 99}
					w.within(time.Minute, func() { w.send(Room{free}) })
				}
				for range w.rng.IntN(4) {
					b := blow{fault(w.rng.IntN(int(refusal))), tasks[w.rng.IntN(len(tasks))]}
					w.within(time.Minute, func() { w.strike(b) })
				}
				w.runToEnd()
				started := false
				for _, r := range w.trace {
					started = started || r.Kind == api.GangStarted
					if r.Kind == api.GangAsked {
						cuts++
					}
					if r.Kind == api.GangReturned {
						giveBacks++
						w.check.require(!started || w.master > 1 || name == "stages", "a gang that has started is given back")
					}
				}
			}
			if (giveBacks < 50 || cuts < 10) && *replayed < 0 {
				t.Errorf("the seeds reach only %d give-backs, and %d are cut short", giveBacks, cuts)
			}
		})
	}
}

func TestABackOffCountsMemoryAsTheSchedulerRoundsIt(t *testing.T) {
	job := loadJob(t, "worker.instances=2", "worker.memory=1100m")
	job.MasterFit.GrainMB = 1024
	m := New(job, time.Now())
	for memoryMB, want := range map[int]bool{2200: false, 4095: false, 4096: true} {
		if got := m.gangFits(conf.Size{MemoryMB: memoryMB, VCores: 2}); got != want {
			t.Errorf("in %d MB, the gang fits: %t", memoryMB, got)
		}
	}
}
