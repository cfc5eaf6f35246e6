//go:build faults

package e2e

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"tony/e2e/lab"
)

// counter prints numbered lines until a file exists, and serves its folder meanwhile.
func counter(gate string) string {
	return `echo served >page; [ $TASK_INDEX = 0 ] && python3 -m http.server -b 127.0.0.1 $TB_PORT 2>/dev/null >&2 &
n=0; until [ -e ` + gate + ` ]; do echo line $((n += 1)); sleep 0.05; done; echo last $n`
}

// countsOn waits for a task's next line.
func (c *command) countsOn(task string) {
	c.user.t.Helper()
	c.prints(fmt.Sprintf(`^\[%s\] line %d$`, task, strings.Count(c.stdout.String(), "["+task+"] line ")+20))
}

func (c *command) showedEachLineOnce(tasks ...string) {
	c.user.t.Helper()
	for _, task := range tasks {
		lines := regexp.MustCompile(`(?m)^\[`+task+`\] line (\d+)$`).FindAllStringSubmatch(c.stdout.String(), -1)
		for i, line := range lines {
			if line[1] != strconv.Itoa(i+1) {
				c.fail("line %d of %s is %s", i+1, task, line[1])
			}
		}
		c.prints(fmt.Sprintf(`^\[%s\] last %d$`, task, len(lines)))
	}
	if said := c.stderr.String(); strings.Contains(said, "skipping") || strings.Contains(said, "not shown") || strings.Contains(said, "may be missing") {
		c.fail("it says that output is missing")
	}
}

func TestFaultsClient(t *testing.T) {
	s := startSite(t, lab.Options{Settings: map[string]string{
		"yarn.resourcemanager.am.max-attempts":        "4",
		"yarn.am.liveness-monitor.expiry-interval-ms": "15000",
	}})
	for name, test := range map[string]func(*testing.T, site){
		"follows new masters":             followsNewMasters,
		"outwaits a slow successor":       outwaitsASlowSuccessor,
		"kills through the next master":   killsThroughTheNextMaster,
		"reports the last master's end":   reportsTheLastMastersEnd,
		"outlasts the resource manager":   outlastsTheResourceManager,
		"scales, across a master's death": scalesAcrossMasters,
	} {
		t.Run(name, func(t *testing.T) { test(t, s) })
	}
}

func followsNewMasters(t *testing.T, s site) {
	u, gate := s.as(t, "alice"), t.TempDir()+"/done"
	job := u.start("submit", "--workers", "2", "--executes", counter(gate))
	job.countsOn("worker:1")
	id := job.id()
	logs, waiter, tunnel := u.start("logs", "-f", id), u.start("wait", id), u.start("forward", id)
	page := tunnel.prints(`^(http://\S+)$`) + "page"
	logs.countsOn("worker:1")

	signalMaster(t, id, syscall.SIGKILL)
	if got := fetch(t, "127.0.0.1", "GET", page); !strings.Contains(got, "served") {
		t.Errorf("a call during the change got %q", got)
	}
	job.says("application master was replaced")
	job.countsOn("worker:1")
	logs.countsOn("worker:1")
	eventually(t, "top has figures", func() bool { return strings.Contains(u.run(0, "top", id, "--json").stdout.String(), `"now"`) })

	// This master dies with output that it has taken, and that the client has not fetched.
	check(t, job.cmd.Process.Signal(syscall.SIGSTOP))
	logs.countsOn("worker:1")
	signalMaster(t, id, syscall.SIGKILL)
	logs.says(`(?s)was replaced.*was replaced`)
	check(t, job.cmd.Process.Signal(syscall.SIGCONT))
	job.says(`(?s)was replaced.*was replaced`)

	check(t, os.WriteFile(gate, nil, 0o644))
	for _, c := range []*command{job, logs} {
		c.exits(0).showedEachLineOnce("worker:0", "worker:1")
		if said := c.stderr.String(); strings.Count(said, "was replaced") != 2 || strings.Contains(said, "warning") {
			c.fail("it should tell of each master once, and warn of nothing")
		}
	}
	waiter.exits(0)
	tunnel.exits(0)
	u.run(0, "logs", id).showedEachLineOnce("worker:0", "worker:1")
	if n := strings.Count(u.run(0, "logs", id, "--master").stdout.String(), "registered job="); n != 3 {
		t.Errorf("the logs of %d masters are shown", n)
	}
}

// The master freezes, as on a lost node, and then no node starts the next one for a while.
func outwaitsASlowSuccessor(t *testing.T, s site) {
	u, gate := s.as(t, "alice"), t.TempDir()+"/done"
	job := u.start("submit", "--workers", "1", "--min-workers", "1", "--conf", "tony.am.startup-timeout=25s", "--executes", counter(gate))
	job.countsOn("worker:0")
	id, logs := job.id(), u.start("logs", "-f", job.id())
	logs.countsOn("worker:0")
	signalNodes := func(signal syscall.Signal) {
		check(t, errors.Join(s.Signal(lab.NodeManager1, signal), s.Signal(lab.NodeManager2, signal)))
	}
	signalNodes(syscall.SIGSTOP)
	defer signalNodes(syscall.SIGCONT)
	signalMaster(t, id, syscall.SIGSTOP)

	job.says("YARN is starting another", "waiting for the application master to come back")
	logs.says("YARN is starting another")
	u.run(1, "scale", id, "2").says("has no application master just now")
	u.run(0, "top", id).says("waiting for the application master to come back")
	signalNodes(syscall.SIGCONT)
	job.says("was replaced")
	job.countsOn("worker:0")
	check(t, os.WriteFile(gate, nil, 0o644))
	job.exits(0).showedEachLineOnce("worker:0")
	logs.exits(0).showedEachLineOnce("worker:0")
}

func killsThroughTheNextMaster(t *testing.T, s site) {
	u := s.as(t, "alice")
	job := u.start("submit", "--workers", "1", "--executes", saver)
	job.prints("ready")
	signalMaster(t, job.id(), syscall.SIGKILL)
	u.run(0, "kill", job.id()).says("KILLED")
	job.exits(255).says("stopping 1 task", "KILLED: killed by tony kill")
	job.prints("saved")
	leavesNothing(t, job.id())
}

func reportsTheLastMastersEnd(t *testing.T, s site) {
	u := s.as(t, "alice")
	job := u.start("submit", "--workers", "1", "--conf", "tony.am.max-attempts=1", "--conf", "tony.task.stop-grace-period=0s", "--executes", saver)
	job.prints("ready")
	signalMaster(t, job.id(), syscall.SIGKILL)
	job.exits(255).says("FAILED: the application master failed; YARN says", "exitCode: 137", `try: +read why it died with tony logs --master application_.*tony.am.max-attempts`)
	u.run(1, "scale", job.id(), "2").says("has ended: FAILED")
	leavesNothing(t, job.id())
}

func outlastsTheResourceManager(t *testing.T, s site) {
	u, gate := s.as(t, "alice"), t.TempDir()+"/done"
	job := u.start("submit", "--workers", "1", "--conf", "tony.am.startup-timeout=15s", "--executes", counter(gate))
	job.countsOn("worker:0")
	logs := u.start("logs", "-f", job.id())
	logs.countsOn("worker:0")
	check(t, s.Kill(lab.ResourceManager))
	for range 10 {
		job.countsOn("worker:0")
		logs.countsOn("worker:0")
	}
	check(t, s.Revive(lab.ResourceManager))
	check(t, s.AwaitReady(t.Context()))
	check(t, os.WriteFile(gate, nil, 0o644))
	job.exits(0).showedEachLineOnce("worker:0")
	logs.exits(0).showedEachLineOnce("worker:0")
}

func scalesAcrossMasters(t *testing.T, s site) {
	u := s.as(t, "alice")
	job := u.start("submit", "--workers", "1", "--min-workers", "1", "--memory", "512m", "--framework", "pytorch", "--executes", `echo rank $RANK of $WORLD_SIZE; exec sleep 600`)
	job.prints("rank 0 of 1")
	id := job.id()
	s.as(t, "bob").run(1, "scale", id, "2").says("alice's job, and only its owner can scale it")
	u.run(0, "scale", id, "2").says("now aims for 2 worker tasks")
	job.prints(`^\[worker:1\] rank 1 of 2`)
	signalMaster(t, id, syscall.SIGKILL)
	job.says("was replaced")
	u.run(0, "scale", id, "worker=3")
	job.prints(`^\[worker:2\] rank 2 of 3`)
	u.run(0, "logs", id, "worker:2").prints("rank 2 of 3")
	u.run(0, "kill", id)
}
