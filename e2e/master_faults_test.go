//go:build faults

package e2e

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"tony/conf"
	"tony/e2e/lab"
)

const masterAttempts = "yarn.resourcemanager.am.max-attempts"

// killMaster waits for there to be one.
func (d drill) killMaster() {
	d.t.Helper()
	var pid int
	d.until("a master runs", func() bool { pid = d.master(); return pid != 0 })
	d.signal(pid, syscall.SIGKILL)
	d.until("the master is dead", func() bool { return d.master() != pid })
}

// withoutMaster kills the master, and lets YARN start another only when meanwhile has returned.
func (d drill) withoutMaster(meanwhile func()) {
	d.t.Helper()
	defer freeze(d.t, d.site, lab.ResourceManager)()
	d.killMaster()
	meanwhile()
}

// settled waits until the history shows a number of replaced masters, and every task running, as YARN knows too.
func (d drill) settled(replacements int) {
	d.t.Helper()
	d.until(fmt.Sprint("master ", replacements+1, " has all tasks running"), func() bool {
		s := d.user.status(d.id)
		return len(s.Tasks) > 0 && strings.Count(outline(s), " RUNNING") == len(s.Tasks) && len(d.history().Replacements) == replacements
	})
	for _, r := range d.runs() {
		if r.lives() {
			awaitKeepable(d.t, d.site.Cluster, r.container)
		}
	}
}

// outlast waits until any lease that is not being renewed has run out.
func outlast() { time.Sleep(drillDeadline + 4*time.Second) }

// damageCheckpoints overwrites the newest few, and returns how many there were.
func (d drill) damageCheckpoints(count int) int {
	d.t.Helper()
	dir := d.site.path(d.t, "/user/alice/.tony/jobs/"+d.id)
	names, err := fs.Glob(dir, "master-*.json")
	check(d.t, err)
	slices.SortFunc(names, func(a, b string) int { return strings.Compare(fmt.Sprintf("%40s", b), fmt.Sprintf("%40s", a)) })
	for _, name := range names[:min(count, len(names))] {
		whole, err := fs.ReadFile(dir, name)
		check(d.t, err)
		check(d.t, dir.Join(name).RemoveAll())
		check(d.t, dir.Join(name).WriteFile(whole[:len(whole)/2], 0o644))
	}
	return len(names)
}

func TestFaultsOfTheMaster(t *testing.T) {
	s := startSite(t, lab.Options{Settings: map[string]string{masterAttempts: "5", "yarn.am.liveness-monitor.expiry-interval-ms": "25000"}})
	t.Run("killed twice", func(t *testing.T) {
		d := startDrill(t, s, 4)
		ranks := d.gang(0, 4)
		for i := range 2 {
			d.settled(i)
			d.killMaster()
		}
		d.settled(2)
		outlast()
		d.undisturbed(ranks)
		d.user.run(0, "kill", d.id)
		if job := d.ends(255, "KILLED", ""); len(job.Runs) != 4 {
			d.fail("the history has the runs %v", job.Runs)
		}
		d.saved(ranks...)
		d.says("KILLED: killed by tony kill")
	})
	t.Run("killed during start-up", func(t *testing.T) {
		d := startDrill(t, s, 6)
		d.killMaster()
		d.until("an executor runs", func() bool { return d.process("executor", "*") != 0 })
		d.killMaster()
		d.gang(0, 6)
		d.succeeds("*")
	})
	t.Run("killed during a restart", func(t *testing.T) {
		d := startDrill(t, s, 3, "--conf", "tony.am.retry-count=1")
		ranks := d.gang(0, 3)
		d.settled(0)
		d.cue("hold")
		d.cue("crash-1")
		d.until("the others are stopping", exists(d.dir+"/stopping"))
		d.withoutMaster(func() { d.withdraw("hold") })
		d.restarted(ranks, "failure", nil)
		if job := d.succeeds("failure"); job.Restarts[0].Failure == nil || job.Restarts[0].Failure.Task != "worker:1" {
			d.fail("the restart is blamed on %+v", job.Restarts[0].Failure)
		}
	})
	// Its NodeManager is frozen too, or that would kill it as soon as YARN has given it up.
	t.Run("frozen until it is replaced, then thawed", func(t *testing.T) {
		d := startDrill(t, s, 4)
		ranks := d.gang(0, 4)
		d.settled(0)
		old := d.master()
		thawNode := freeze(t, s, s.NodeOf(old))
		d.signal(old, syscall.SIGSTOP)
		d.settled(1)
		d.signal(old, syscall.SIGCONT)
		d.until("the old master has left", func() bool { return lab.Variable(old, "CONTAINER_ID") == "" })
		thawNode()
		outlast()
		d.undisturbed(ranks)
		d.succeeds("")
	})
	t.Run("killed on its last attempt", func(t *testing.T) {
		d := startDrill(t, s, 2, "--conf", "tony.am.max-attempts=2")
		d.gang(0, 2)
		for i := range 2 {
			d.settled(i)
			d.killMaster()
		}
		d.ends(255, "FAILED", "")
		d.says("FAILED: the application master", "137")
	})
}

func TestFaultsWithoutAMaster(t *testing.T) {
	s := startSite(t, lab.Options{})
	start := func(t *testing.T) (drill, []rank) {
		d := startDrill(t, s, 3, "--conf", "tony.am.retry-count=2")
		ranks := d.gang(0, 3)
		d.settled(0)
		return d, ranks
	}
	t.Run("a task succeeds", func(t *testing.T) {
		d, ranks := start(t)
		d.withoutMaster(func() { d.cue("end-2"); outlast() })
		d.until("its end is known", func() bool { return strings.HasSuffix(outline(d.user.status(d.id)), "worker:2 SUCCEEDED") })
		if !ranks[0].lives() || !ranks[1].lives() {
			d.fail("the other tasks have not run on")
		}
		d.succeeds("")
	})
	t.Run("all tasks succeed", func(t *testing.T) {
		d, ranks := start(t)
		d.withoutMaster(func() {
			d.cue("end")
			d.until("they have ended", func() bool { return !slices.ContainsFunc(ranks, rank.lives) })
		})
		d.succeeds("")
	})
	t.Run("a task crashes", func(t *testing.T) {
		d, ranks := start(t)
		d.withoutMaster(func() {
			d.cue("crash-1")
			d.until("it has crashed", func() bool { return !ranks[1].lives() })
		})
		d.restarted(ranks, "failure", nil)
		d.succeeds("failure")
		d.says("worker:1")
	})
	t.Run("an executor is killed", func(t *testing.T) {
		d, ranks := start(t)
		d.withoutMaster(func() { d.signal(d.process("executor", ranks[1].container), syscall.SIGKILL) })
		d.restarted(ranks, "fault", map[int]bool{1: true})
		d.succeeds("fault")
	})
	crashTwice := func(t *testing.T) drill {
		d, ranks := start(t)
		for range 2 {
			d.cue("crash-0")
			ranks = d.restarted(ranks, "failure", nil)
		}
		d.settled(0)
		return d
	}
	t.Run("the newest checkpoint is damaged", func(t *testing.T) {
		d := crashTwice(t)
		d.withoutMaster(func() {
			if found := d.damageCheckpoints(1); found < 2 {
				d.fail("there are %d checkpoints", found)
			}
		})
		d.says("damaged")
		d.settled(1)
		d.gang(2, 3)
		d.succeeds("*")
	})
	t.Run("every checkpoint is damaged", func(t *testing.T) {
		d := crashTwice(t)
		d.withoutMaster(func() { d.damageCheckpoints(100) })
		d.ends(255, "FAILED", "failure failure")
		d.says(`FAILED: .*could not take over\n +cause: .*damaged`)
	})
}

// Executors then need tokens to read the job's folder, and the new master needs them for nodes that it has never used.
func TestFaultsOfAKerberizedMaster(t *testing.T) {
	s := startSite(t, lab.Options{Kerberos: conf.Privacy})
	d := startDrill(t, s, 3)
	ranks := d.gang(0, 3)
	d.settled(0)
	d.withoutMaster(outlast)
	d.settled(1)
	d.undisturbed(ranks)

	stopped := logsSoon(s, s.NodeOf(ranks[1].pid), "Stopping container with container Id: "+ranks[1].container)
	d.signal(d.process("executor", ranks[1].container), syscall.SIGSTOP)
	if d.restarted(ranks, "fault", map[int]bool{1: true}); !stopped() {
		d.fail("the new master did not have the node stop the frozen executor")
	}
	d.succeeds("fault")
}
