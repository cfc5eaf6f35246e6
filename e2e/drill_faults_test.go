//go:build faults

package e2e

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"tony/e2e/lab"
	"tony/history"
	"tony/internal/watch"
	"tony/yarnrpc"
)

// drillTask takes its cues from files in $DRILL and leaves its notes there, since output needs a master.
// It and a child in another session hold the rank's lock, so a successor that comes too early finds it taken.
const drillTask = `cd $DRILL; exec 9>>lock-$TASK_INDEX
flock -n 9 || echo "worker:$TASK_INDEX in attempt $ATTEMPT_NUMBER" >>overlaps
setsid sleep 600 &
trap 'touch stopping; sleep 0.6; while [ -e hold ]; do sleep 0.2; done; echo $$ >>saved; exit 0' TERM
echo $TASK_INDEX $ATTEMPT_NUMBER $WORLD_SIZE $$ $CONTAINER_ID ${TONY_RESTART_CAUSE:-none} >>runs
until [ -e end ] || [ -e end-$TASK_INDEX ]; do
	[ -e crash-$TASK_INDEX ] && rm crash-$TASK_INDEX && echo ValueError: on cue >&2 && exit 3
	[ -e stall ] || [ -z "$TONY_PROGRESS_FILE" ] || touch "$TONY_PROGRESS_FILE"
	sleep 0.3
done`

const (
	// drillDeadline is the heartbeat deadline that startDrill sets.
	drillDeadline = 8 * time.Second
	drillPatience = 80 * time.Second
	// nodeHeartbeat is YARN's default.
	nodeHeartbeat = time.Second
)

// drill is a job of drillTasks, run as alice.
type drill struct {
	*command
	t       *testing.T
	site    site
	id, dir string
}

// rank is one run of a drillTask.
type rank struct {
	index, attempt, world, pid int
	container, cause           string
}

func startDrill(t *testing.T, s site, workers int, args ...string) drill {
	t.Helper()
	return startDrillBy(t, s, func(u user, dir string) *command {
		return u.start("submit", append([]string{
			"--workers", strconv.Itoa(workers), "--framework", "pytorch", "--shell_env", "DRILL=" + dir, "--executes", ". $DRILL/task",
			"--conf", "tony.am.memory=1g", "--conf", "tony.task.heartbeat-interval-ms=500", "--conf", "tony.task.max-missed-heartbeats=16",
		}, args...)...)
	})
}

// startDrillBy leaves the submission to the caller, who gets the value for $DRILL.
func startDrillBy(t *testing.T, s site, submit func(u user, dir string) *command) drill {
	t.Helper()
	d := drill{t: t, site: s, dir: writeFiles(t, "task", drillTask)}
	u := s.as(t, "alice")
	u.extraTime = 2 * time.Minute
	d.command = submit(u, d.dir)
	d.id = d.command.id()
	t.Cleanup(func() {
		if !t.Failed() {
			return
		}
		t.Logf("runs:\n%s", d.notes("runs"))
		logs, _ := filepath.Glob(s.Dir + "/data/node*/log/" + d.id + "/*/*stderr*")
		for _, log := range logs {
			if text, _ := os.ReadFile(log); len(text) > 0 {
				t.Logf("%s:\n%s", log, text[max(0, len(text)-6000):])
			}
		}
		second := s.Log(lab.NodeManager2)
		t.Logf("the second NodeManager:\n%s", second[max(0, len(second)-3000):])
		d.abort() // the next test needs its containers
	})
	return d
}

// startOnFirstNode keeps the second node from the scheduler until the master has its place.
func startOnFirstNode(t *testing.T, s site, workers int, args ...string) drill {
	t.Helper()
	defer freeze(t, s, lab.NodeManager2)()
	d := startDrill(t, s, workers, args...)
	d.until("the master has started", func() bool { return d.master() != 0 })
	return d
}

// startOnBothNodes returns a running job whose master is on the first node, and which has tasks on each.
func startOnBothNodes(t *testing.T, s site, workers int, args ...string) (d drill, ranks []rank, far map[int]bool) {
	t.Helper()
	for range 5 {
		d, far = startOnFirstNode(t, s, workers, args...), map[int]bool{}
		ranks = d.gang(0, workers)
		for _, r := range ranks {
			if s.NodeOf(r.pid) == lab.NodeManager2 {
				far[r.index] = true
			}
		}
		if len(far) > 0 && len(far) < workers {
			return d, ranks, far
		}
		d.succeeds("")
	}
	t.Fatal("the scheduler keeps putting all tasks on one node")
	return d, nil, nil
}

// freeze stops a daemon until thaw is called, or the test ends. It outwaits the nodes' heartbeats: a frozen node's
// last one could still win it a container, and a frozen ResourceManager's next one could bring it later news.
func freeze(t *testing.T, s site, daemon lab.Daemon) (thaw func()) {
	check(t, s.Signal(daemon, syscall.SIGSTOP))
	time.Sleep(2 * nodeHeartbeat)
	thaw = func() { _ = s.Signal(daemon, syscall.SIGCONT) } // it may have been killed since
	t.Cleanup(thaw)
	return thaw
}

// revive starts killed daemons again, and waits until they serve.
func revive(t *testing.T, s site, daemons ...lab.Daemon) {
	t.Helper()
	var joined []func() bool
	for _, daemon := range daemons {
		// The ResourceManager may still list a node's last NodeManager.
		if daemon == lab.NodeManager1 || daemon == lab.NodeManager2 {
			joined = append(joined, logsSoon(s, daemon, "Registered with ResourceManager"))
		}
		if s.Revive(daemon) != nil {
			return // the test failed before it had killed it
		}
	}
	check(t, s.AwaitReady(t.Context()))
	for _, holds := range joined {
		eventually(t, "the node has joined", holds)
	}
}

// logsSoon returns a check that a daemon has logged some text from now on.
func logsSoon(s site, daemon lab.Daemon, text string) func() bool {
	logged := len(s.Log(daemon))
	return func() bool { return strings.Contains(s.Log(daemon)[logged:], text) }
}

// until is eventually, but does not outwait the job.
func (d drill) until(what string, holds func() bool) {
	d.t.Helper()
	for began := time.Now(); ; time.Sleep(watch.PollPause(time.Since(began))) {
		over := d.running.Err() != nil || time.Since(began) > drillPatience
		if holds() {
			return
		} else if over {
			d.fail("gave up waiting until %s", what)
		}
	}
}

func (d drill) cue(name string) { check(d.t, os.WriteFile(filepath.Join(d.dir, name), nil, 0o644)) }

func (d drill) withdraw(name string) { check(d.t, os.Remove(filepath.Join(d.dir, name))) }

func (d drill) notes(name string) string {
	text, _ := os.ReadFile(filepath.Join(d.dir, name))
	return string(text)
}

func (d drill) runs() (runs []rank) {
	for line := range strings.Lines(d.notes("runs")) {
		var r rank
		_, err := fmt.Sscan(line, &r.index, &r.attempt, &r.world, &r.pid, &r.container, &r.cause)
		check(d.t, err)
		runs = append(runs, r)
	}
	return runs
}

func (r rank) lives() bool { return lab.Variable(r.pid, "CONTAINER_ID") == r.container }

// gang waits until a whole gang of some size runs, in an attempt no earlier than the given one.
func (d drill) gang(attempt, size int) (ranks []rank) {
	d.t.Helper()
	d.until(fmt.Sprintf("%d tasks run, in attempt %d or later", size, attempt), func() bool {
		ranks = slices.DeleteFunc(d.runs(), func(r rank) bool { return r.attempt < attempt || r.world != size || !r.lives() })
		return len(ranks) == size
	})
	slices.SortFunc(ranks, func(a, b rank) int { return a.index - b.index })
	for i, r := range ranks {
		if r.index != i || r.attempt != ranks[0].attempt {
			d.fail("the gang is %v", ranks)
		}
	}
	return ranks
}

// restarted waits for the gang's next attempt. Only the tasks in moved may have other containers, and they must.
func (d drill) restarted(before []rank, cause string, moved map[int]bool) []rank {
	d.t.Helper()
	after := d.gang(before[0].attempt+1, len(before))
	for i, r := range after {
		if r.attempt != before[i].attempt+1 || r.cause != cause || (r.container != before[i].container) != moved[i] {
			d.fail("after a %s that should move %v, the gang went from %v to %v", cause, slices.Collect(maps.Keys(moved)), before, after)
		}
	}
	return after
}

// undisturbed checks that these are still the job's latest processes.
func (d drill) undisturbed(ranks []rank) {
	d.t.Helper()
	if runs := d.runs(); slices.ContainsFunc(ranks, func(r rank) bool { return !r.lives() }) || !slices.Contains(ranks, runs[len(runs)-1]) {
		d.fail("the tasks %v have not run on", ranks)
	}
}

// saved checks that tasks had SIGTERM, and more time after it than YARN would give.
func (d drill) saved(ranks ...rank) {
	d.t.Helper()
	for _, r := range ranks {
		if !slices.Contains(strings.Fields(d.notes("saved")), strconv.Itoa(r.pid)) {
			d.fail("%v had no time to save", r)
		}
	}
}

// processes finds those that run one of tony's commands in a container whose id matches a pattern.
func (d drill) processes(command, container string) (pids []int) {
	for _, p := range processesOf(d.id) {
		if match, _ := filepath.Match(container, lab.Variable(p.PID, "CONTAINER_ID")); match && lab.FirstArgument(p.PID) == command {
			pids = append(pids, p.PID)
		}
	}
	return pids
}

// process returns one of them, or 0.
func (d drill) process(command, container string) int {
	return cmp.Or(d.processes(command, container)...)
}

func (d drill) master() int { return d.process("appmaster", "*") }

func (d drill) signal(pid int, signal syscall.Signal) {
	d.t.Helper()
	if pid == 0 {
		d.fail("there is no such process to signal")
	}
	check(d.t, syscall.Kill(pid, signal))
}

// abort has YARN end the job, which needs neither its master nor HDFS.
func (d drill) abort() {
	rm := yarnrpc.NewClient(d.site.Hadoop, d.site.Admin)
	defer rm.Close()
	id, err := yarnrpc.ParseApplicationID(d.id)
	check(d.t, err)
	check(d.t, rm.Kill(context.Background(), id, "the test is over"))
}

func (d drill) history() history.Job {
	d.t.Helper()
	job, err := history.Read(d.site.path(d.t, d.user.status(d.id).History))
	check(d.t, err)
	return job
}

// ends checks what must hold of any job once it is over. causes lists those of its restarts, unless it is "*".
func (d drill) ends(status int, state, causes string) history.Job {
	d.t.Helper()
	d.until("the job has ended", func() bool { return d.running.Err() != nil })
	d.exits(status)
	leavesNothing(d.t, d.id)
	if overlaps := d.notes("overlaps"); overlaps != "" {
		d.fail("these began while their rank still ran:\n%s", overlaps)
	}
	job := d.history()
	var got []string
	for _, restart := range job.Restarts {
		got = append(got, restart.Cause)
	}
	if job.State != state || job.Damage != nil || (causes != "*" && strings.Join(got, " ") != causes) {
		d.fail("the history says %s after restarts for %q (damage: %v), want %s after %q", job.State, got, job.Damage, state, causes)
	}
	files, err := fs.Glob(d.site.path(d.t, d.user.status(d.id).History), "*.jhist*")
	if err != nil || len(files) != 1 {
		d.fail("the history is in %v: %v", files, err)
	}
	return job
}

// succeeds lets the tasks end, and checks that the history has each of their runs once.
func (d drill) succeeds(causes string) history.Job {
	d.t.Helper()
	d.cue("end")
	job := d.ends(0, "SUCCEEDED", causes)
	var ran, recorded []string
	for _, r := range d.runs() {
		ran = append(ran, fmt.Sprint(r.index, " in ", r.container))
	}
	for _, r := range job.Runs {
		if r.Role == "worker" && !r.Started.IsZero() {
			recorded = append(recorded, fmt.Sprint(r.Index, " in ", r.Container))
		}
	}
	slices.Sort(ran)
	if slices.Sort(recorded); !slices.Equal(ran, recorded) {
		d.fail("the history has the runs %q, and the tasks say %q", recorded, ran)
	}
	return job
}

// says hides the command's own, which would wait for minutes on a job that runs on.
func (d drill) says(patterns ...string) {
	d.t.Helper()
	for _, pattern := range patterns {
		d.until("the client says "+pattern, func() bool { return regexp.MustCompile(pattern).MatchString(d.stderr.String()) })
	}
}
