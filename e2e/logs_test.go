package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"tony/client"
)

// gate is a file that a task waits for.
type gate string

func newGate(t *testing.T) gate { return gate(t.TempDir() + "/open") }

func (g gate) wait() string { return fmt.Sprintf("until [ -e %s ]; do sleep 0.1; done; ", g) }

func (g gate) open(t *testing.T) { check(t, os.WriteFile(string(g), nil, 0o644)) }

// detach submits a job, which is killed when the test ends.
func (u user) detach(args ...string) string {
	u.t.Helper()
	id := u.run(0, "submit", append([]string{"--detach"}, args...)...).prints(`\A(application_\d+_\d+)\n\z`)
	u.t.Cleanup(func() { u.run(0, "kill", id, "--force") })
	return id
}

func (c *command) printsExactly(want string) {
	c.user.t.Helper()
	if c.stdout.String() != want {
		c.fail("want %q", want)
	}
}

func TestDetachingAndAttachingAgain(t *testing.T) {
	everywhere(t, func(t *testing.T, u user) {
		g := newGate(t)
		id := u.detach("--workers", "2", "--executes", "echo before; "+g.wait()+"echo after; printf unfinished >&2; [ $TASK_INDEX = 1 ] || { sleep 1; exit 3; }")
		first, second := u.start("logs", "-f", id), u.start("logs", id, "worker", "--follow")
		for _, watcher := range []*command{first, second} {
			watcher.prints(`^\[worker:0\] before$`)
			watcher.prints(`^\[worker:1\] before$`)
		}
		check(t, first.cmd.Process.Signal(os.Interrupt))
		first.exits(130).says("detached from " + id)
		u.expect(id, "RUNNING: worker:0 RUNNING, worker:1 RUNNING")

		late := u.start("logs", "-f", "--executor", id, "worker:0")
		late.prints("started the command")
		g.open(t)
		second.exits(255).says(id + " FAILED: the chief, worker:0, failed")
		for _, line := range []string{"before", "after", "unfinished"} {
			if got := second.stdout.String(); strings.Count(got, "] "+line+"\n") != 2 {
				second.fail("want %s once from each task", line)
			}
		}
		late.exits(255).prints("the command is over")
		u.run(255, "logs", "-f", id, "worker:1").printsExactly("before\nafter\nunfinished\n")
	})
}

func TestLogsAreTheSameWhileAJobRunsAndAfterwards(t *testing.T) {
	everywhere(t, func(t *testing.T, u user) {
		g := newGate(t)
		const script = `seq 30000; printf '\x00\xff\x1b[2J\n'; head -c 70000 /dev/zero | tr '\0' x; echo
			for i in $(seq 100); do printf '\r%s%%' $i; done >&2; printf '\ndone %s\n' $TASK_INDEX >&2; `
		id := u.detach("--workers", "2", "--conf", "tony.ps.instances=1", "--conf", "tony.ps.command=echo serving; exec sleep 600", "--executes", script+g.wait())
		watcher := u.start("logs", "-f", "--stderr", id)
		watcher.prints("done 0")
		watcher.prints("done 1")

		var numbers strings.Builder
		for i := range 30000 {
			fmt.Fprintln(&numbers, i+1)
		}
		long := strings.Repeat("x", 70000)
		checkLogs := func() {
			t.Helper()
			u.run(0, "logs", id, "worker:1", "--raw").printsExactly(numbers.String() + "\x00\xff\x1b[2J\n" + long + "\n")
			u.run(0, "logs", id, "worker", "--stderr").printsExactly("[worker:0] 100%\n[worker:0] done 0\n[worker:1] 100%\n[worker:1] done 1\n")
			u.run(0, "logs", id, "worker:0", "--tail=3").printsExactly("30000\n\x00\xff\x1b[2J\n" + long[:65536] + "\n" + long[65536:] + "\n100%\ndone 0\n")
			u.run(0, "logs", id, "--master").prints("running 3 tasks")
			u.run(0, "logs", id, "ps", "--executor").prints(`^\[ps:0\] .*started the command`)
			var document struct{ Lines []client.LogLine }
			check(t, json.Unmarshal([]byte(u.run(0, "logs", id, "--json", "-n", "1", "--stderr").stdout.String()), &document))
			if l := document.Lines; len(l) != 2 || l[1].Task != "worker:1" || l[1].Stream != "stderr" || l[1].Text != "done 1" {
				t.Errorf("got %+v", l)
			}
		}
		checkLogs()
		g.open(t)
		watcher.exits(0)
		checkLogs()
		u.run(1, "logs", id, "worker:2").says(`no task "worker:2"; it has worker:0 to worker:1, ps:0`)
		u.run(1, "logs", id, "--raw").says("name one task")
	})
}

func TestFollowingFromTheTailShowsWhereABarStands(t *testing.T) {
	t.Parallel()
	u, g := localUser(t), newGate(t)
	id := u.detach("--workers", "1", "--executes", `printf 'old\r\n\r\n\r1%%\r2%%'; `+g.wait()+`printf '\r3%%\n'`)
	eventually(t, "the bar is logged", func() bool { return u.run(0, "logs", id, "worker:0").stdout.String() == "old\n\n2%\n" })
	watcher := u.start("logs", id, "worker:0", "-fn1")
	watcher.prints("2%")
	g.open(t)
	watcher.exits(0).printsExactly("2%\n3%\n")
}

func TestRestartsAreMarkedInStderrAlone(t *testing.T) {
	t.Parallel()
	u := localUser(t)
	id := u.run(255, "submit", "--workers", "1", "--conf", "tony.am.retry-count=1", "--executes", "echo out; printf err >&2; exit 1").id()
	u.run(0, "logs", id, "worker:0").printsExactly("out\nout\nerr\n--- tony: restart 1 ---\nerr\n")
}

func TestFollowingOutlastsTheLastMaster(t *testing.T) {
	everywhere(t, func(t *testing.T, u user) {
		id := u.detach("--workers", "1", oneMaster, "--executes", "echo first; printf last; exec sleep 600")
		watcher := u.start("logs", "-f", id)
		watcher.prints("first")
		eventually(t, "all is logged", func() bool { return u.run(0, "logs", id, "--raw").stdout.String() == "first\nlast" })
		signalMaster(t, id, syscall.SIGKILL)
		watcher.exits(255).printsExactly("[worker:0] first\n[worker:0] last\n")
	})
}

func TestAJobWithoutHistoryStillHasLogs(t *testing.T) {
	everywhere(t, func(t *testing.T, u user) {
		job := u.run(0, "submit", "--workers", "1", "--conf", "tony.history.location=file:///dev/null/history", "--", "echo", "hello")
		eventually(t, "the log is found", func() bool {
			logs := u.start("logs", job.id())
			<-logs.running.Done()
			return strings.Contains(logs.stdout.String(), "_000002] hello\n")
		})
	})
}

func TestAFloodIsSkippedOnlyOnTheWayToSubmit(t *testing.T) {
	t.Parallel()
	u := localUser(t)
	job := u.run(0, "submit", "--workers", "1", "--", "python3", "-c", `import sys; sys.stdout.write("first\n" + ("x" * 999 + "\n") * 150_000 + "last\n")`)
	job.says(`skipping \d+ MiB of worker:0's output`)
	for line := range strings.Lines(job.stdout.String()) {
		if len(line) > len("[worker:0] \n")+999 {
			job.fail("two lines were joined")
		}
	}
	if !strings.HasSuffix(job.stdout.String(), "x\n[worker:0] last\n") {
		job.fail("the end is missing")
	}
	if n := len(u.run(0, "logs", job.id(), "--raw").stdout.String()); n != len("first\nlast\n")+150_000_000 {
		t.Errorf("the stored log has %d bytes", n)
	}
}
