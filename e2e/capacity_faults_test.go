//go:build faults

package e2e

import (
	"slices"
	"testing"

	"tony/e2e/lab"
)

func TestFaultsOfCapacity(t *testing.T) {
	s := startSite(t, lab.Options{Preemption: true, Settings: map[string]string{nodeExpiry: "20000"}})
	t.Run("preemption", func(t *testing.T) {
		d := startDrill(t, s, 3, "--memory", "2g")
		ranks := d.gang(0, 3)
		urgent := startDrill(t, s, 1, "--memory", "2g", "--queue", lab.UrgentQueue)
		urgent.gang(0, 1)
		d.until("the job waits", func() bool { return d.user.status(d.id).Waiting != nil })
		d.saved(ranks...)
		if slices.ContainsFunc(d.runs(), rank.lives) {
			d.fail("part of the gang runs")
		}
		urgent.succeeds("")
		kept := 0
		for i, r := range d.gang(1, 3) {
			if r.attempt != 1 || r.cause != "preemption" {
				d.fail("it resumed as %v", r)
			} else if r.container == ranks[i].container {
				kept++
			}
		}
		if kept == 0 {
			d.fail("it gave back every container")
		}
		d.succeeds("preemption")
	})
	t.Run("Azkaban outwaits preemption", func(t *testing.T) { azkabanOutwaitsPreemption(t, s) })
	t.Run("Azkaban cancels a preempted job", func(t *testing.T) { azkabanCancelsAPreemptedJob(t, s) })
	t.Run("an elastic role", func(t *testing.T) {
		holder := startDrill(t, s, 1, "--memory", "1g", "--gpus", "4")
		holder.gang(0, 1)
		d := startOnFirstNode(t, s, 4, "--memory", "1g", "--gpus", "2", "--conf", "tony.worker.min-instances=2")
		ranks := d.gang(0, 2)
		resized := func(size int, cause string) {
			t.Helper()
			before := ranks
			if ranks = d.gang(before[0].attempt+1, size); ranks[0].cause != cause {
				d.fail("the gang became %v, want it for a %s", ranks, cause)
			}
			if cause == "resize" {
				d.saved(before...)
			}
		}
		holder.succeeds("")
		resized(4, "resize")
		d.user.run(0, "scale", d.id, "worker=3")
		resized(3, "resize")
		d.until("the fourth container has gone", func() bool {
			return len(d.processes("executor", "*")) == 3
		})
		d.user.run(0, "scale", d.id, "worker=4")
		resized(4, "resize")
		check(t, s.LoseNode(lab.NodeManager2))
		resized(2, "fault")
		revive(t, s, lab.NodeManager2)
		resized(4, "resize")
		d.succeeds("*")
	})
}
