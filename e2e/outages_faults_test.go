//go:build faults

package e2e

import (
	"slices"
	"syscall"
	"testing"

	"tony/e2e/lab"
)

func TestFaultsOfDaemons(t *testing.T) {
	s := startSite(t, lab.Options{})
	outage := func(t *testing.T, meanwhile func(), daemons ...lab.Daemon) {
		defer revive(t, s, daemons...)
		for _, daemon := range daemons {
			check(t, s.Kill(daemon))
		}
		meanwhile()
	}
	t.Run("outages stop no training", func(t *testing.T) {
		d := startDrill(t, s, 4)
		ranks := d.gang(0, 4)
		master := d.master()
		for _, daemons := range [][]lab.Daemon{{lab.ResourceManager}, {lab.NameNode}, {lab.ResourceManager, lab.NameNode}} {
			outage(t, outlast, daemons...)
			d.undisturbed(ranks)
		}
		if d.master() != master {
			d.fail("the master was replaced")
		}
		d.succeeds("")
	})
	t.Run("a task crashes while the NameNode is away", func(t *testing.T) {
		d := startDrill(t, s, 3, "--conf", "tony.am.retry-count=1")
		ranks := d.gang(0, 3)
		outage(t, func() { d.cue("crash-1"); outlast() }, lab.NameNode)
		d.restarted(ranks, "failure", nil)
		d.succeeds("failure")
	})
	// The second master then registers twice, with both inherited containers and one of its own.
	t.Run("executors die while the ResourceManager is away", func(t *testing.T) {
		d := startDrill(t, s, 3)
		ranks := d.gang(0, 3)
		d.settled(0)
		d.killMaster()
		d.settled(1)
		for i := range 2 {
			outage(t, func() { d.signal(d.process("executor", ranks[i].container), syscall.SIGKILL) }, lab.ResourceManager)
			ranks = d.restarted(ranks, "fault", map[int]bool{i: true})
		}
		d.succeeds("fault fault")
	})
}

func TestFaultsOfTheNetwork(t *testing.T) {
	s := startSite(t, lab.Options{Partitions: true})
	for _, c := range []struct {
		name string
		cut  func() error
	}{{"a node reaches only HDFS", s.CutAllButHDFS}, {"a node reaches nothing", s.Cut}} {
		t.Run(c.name, func(t *testing.T) {
			d, ranks, far := startOnBothNodes(t, s, 4)
			t.Cleanup(func() { check(t, s.Heal()) })
			check(t, c.cut())
			after := d.restarted(ranks, "fault", far)
			if slices.ContainsFunc(ranks, rank.lives) {
				d.fail("one of %v still runs", ranks)
			}
			check(t, s.Heal())
			d.until("the node has nothing of the job", func() bool { return len(s.ProcessesOn(lab.NodeManager2, d.id)) == 0 })
			d.undisturbed(after)
			d.succeeds("fault")
		})
	}
}
