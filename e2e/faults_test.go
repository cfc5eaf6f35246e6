package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"tony/conf"
	"tony/e2e/lab"
	"tony/history"
	"tony/internal/store"
)

// stubborn starts a daemon that has left the task's session and ignores SIGTERM, then idles.
const stubborn = `(setsid sh -c 'trap "" TERM; echo daemon $$; exec sleep 600' &); echo executor $PPID; sleep 600`

const (
	noFaultRetries = "--conf=tony.application.fault-retries=0"
	oneMaster      = "--conf=tony.am.max-attempts=1"
)

func historyDir(t *testing.T, uri string) store.Path {
	if scheme, _, path := conf.SplitURI(uri); scheme == "file" {
		return store.Local(path)
	}
	return hdfs(t, uri)
}

func recordedState(t *testing.T, u user, id string) string {
	t.Helper()
	job, err := history.Read(historyDir(t, u.status(id).History))
	check(t, err)
	return job.State
}

func TestTheChiefsFailureEndsTheJobAndLeavesNothing(t *testing.T) {
	everywhere(t, func(t *testing.T, u user) {
		gate := filepath.Join(t.TempDir(), "fail")
		job := u.start("submit", "--workers", "1", "--shell_env", "HF_TOKEN="+strings.Repeat("hush", 200), "--conf", "tony.task.stop-grace-period=500ms",
			"--conf", "tony.ps.instances=1", "--conf", "tony.chief.instances=1",
			"--conf", "tony.chief.command=until [ -e "+gate+" ]; do sleep 0.1; done; seq 100 >&2; echo ValueError: $HF_TOKEN >&2; exit 3",
			"--conf", "tony.ps.command=(setsid env -i sleep 600 & echo hidden $!); sleep 600", "--executes", stubborn)
		daemon, hidden := job.pid(`daemon (\d+)$`), job.pid(`hidden (\d+)$`)
		check(t, os.WriteFile(gate, nil, 0o644))
		job.exits(255).says(`FAILED: the chief, chief:0, failed\n +task: +chief:0 failed first, on 127[.\d]+ \(container_\w+\)\n` +
			` +cause: +the command exited with code 3\n +stderr: 82\n(.*\n){18} +ValueError: \*{6}\n +try: +\w`)
		if syscall.Kill(daemon, 0) == nil || syscall.Kill(hidden, 0) == nil {
			t.Error("a daemon outlived the client")
		}
		s := u.expect(job.id(), "FAILED: chief:0 FAILED, worker:0 FINISHED, ps:0 FINISHED")
		dir := historyDir(t, s.History)
		files, err := dir.ReadDir(".")
		check(t, err)
		for _, file := range files {
			if content, err := fs.ReadFile(dir, file.Name()); err != nil || strings.Contains(string(content)+s.Diagnostics, "hush") {
				t.Errorf("%s holds the secret, or: %v", file.Name(), err)
			}
		}
		leavesNothing(t, job.id())
	})
}

func TestAFrozenExecutorMissesItsHeartbeats(t *testing.T) {
	everywhere(t, func(t *testing.T, u user) {
		job := u.start("submit", "--workers", "1", "--conf", "tony.task.heartbeat-interval-ms=200", noFaultRetries, "--executes", stubborn)
		daemon := job.pid(`daemon (\d+)$`)
		check(t, syscall.Kill(job.pid(`executor (\d+)$`), syscall.SIGSTOP))
		job.exits(255).says("worker:0 failed first", "missed its heartbeats for 5s")
		leavesNothing(t, job.id(), daemon)
	})
}

func TestAKilledExecutorLeavesNothingAndIsReplaced(t *testing.T) {
	everywhere(t, func(t *testing.T, u user) {
		job := u.start("submit", "--workers", "1", "--executes", `if [ "$TONY_RESTART_CAUSE" ]; then echo "$ATTEMPT_NUMBER after a $TONY_RESTART_CAUSE"; else `+stubborn+"; fi")
		daemon := job.pid(`daemon (\d+)$`)
		check(t, syscall.Kill(job.pid(`executor (\d+)$`), syscall.SIGKILL))
		job.exits(0).says(`executor was killed by SIGKILL \(status 137\).*starts again \(1 of 20, `)
		job.prints("1 after a fault")
		leavesNothing(t, job.id(), daemon)
	})
}

func signalMaster(t *testing.T, id string, signal syscall.Signal) int {
	t.Helper()
	for _, p := range processesOf(id) {
		if lab.FirstArgument(p.PID) == "appmaster" {
			check(t, syscall.Kill(p.PID, signal))
			return p.PID
		}
	}
	t.Fatal("no application master")
	return 0
}

func TestTheLastMastersDeathFailsTheJob(t *testing.T) {
	everywhere(t, func(t *testing.T, u user) {
		job := u.start("submit", "--workers", "1", oneMaster, "--conf", "tony.task.stop-grace-period=0s", "--executes", stubborn)
		daemon := job.pid(`daemon (\d+)$`)
		eventually(t, "the history is written", func() bool { return outline(u.status(job.id())) == "RUNNING: worker:0 RUNNING" })
		signalMaster(t, job.id(), syscall.SIGKILL)
		job.exits(255).says("FAILED: the application master (died|failed)")
		u.expect(job.id(), "FAILED: worker:0 FINISHED")
		if state := recordedState(t, u, job.id()); state != "FAILED" {
			t.Errorf("the history says %s", state)
		}
		leavesNothing(t, job.id(), daemon)
	})
}

func TestANewMasterAdoptsTheTasks(t *testing.T) {
	t.Parallel()
	u, gate := yarnUser(t), t.TempDir()+"/open"
	job := u.start("submit", "--workers", "2", "--executes", "echo first $$ in $CONTAINER_ID; until [ -e "+gate+" ]; do sleep 0.1; done; echo still $$")
	pids := []string{job.prints(`worker:0\] first (\d+)`), job.prints(`worker:1\] first (\d+)`)}
	awaitKeepable(t, cluster(t), job.prints(`worker:0\] first \d+ in (\w+)\n`))
	awaitKeepable(t, cluster(t), job.prints(`worker:1\] first \d+ in (\w+)\n`))
	signalMaster(t, job.id(), syscall.SIGKILL)
	job.says("has found 2 of 2 running tasks")
	check(t, os.WriteFile(gate, nil, 0o644))
	job.exits(0).prints(`worker:0\] still ` + pids[0] + "$")
	job.prints(`worker:1\] still ` + pids[1] + "$")
	if s := u.expect(job.id(), "SUCCEEDED: worker:0 SUCCEEDED, worker:1 SUCCEEDED"); len(s.Replacements) != 1 || len(s.Restarts) > 0 {
		t.Errorf("the history has the new masters %v and the restarts %v", s.Replacements, s.Restarts)
	}
	leavesNothing(t, job.id())
}

func TestATaskCutOffFromItsMasterStopsItself(t *testing.T) {
	t.Parallel()
	u := localUser(t)
	job := u.start("submit", "--workers", "1", "--conf", "tony.task.heartbeat-interval-ms=100", noFaultRetries, "--executes", "echo task $$; exec sleep 600")
	task := job.pid(`task (\d+)$`)
	master := signalMaster(t, job.id(), syscall.SIGSTOP)
	eventually(t, "the task has stopped", func() bool { return syscall.Kill(task, 0) != nil })
	check(t, syscall.Kill(master, syscall.SIGCONT))
	job.exits(255)
}

// saver needs four times YARN's own grace period to write its checkpoint.
const saver = `trap 'sleep 1; echo saved; exit 0' TERM; echo ready; sleep 600 & wait`

func TestKillGivesTasksTheirGracePeriod(t *testing.T) {
	everywhere(t, func(t *testing.T, u user) {
		job := u.start("submit", "--workers", "1", "--executes", saver)
		job.prints("ready")
		u.run(0, "kill", job.id()).says("KILLED")
		u.expect(job.id(), "KILLED: worker:0 FINISHED")
		job.exits(255).says("KILLED: killed by tony kill")
		job.prints("saved")
		leavesNothing(t, job.id())
	})
}

func TestCtrlCKillsTheJobAndSaysSo(t *testing.T) {
	everywhere(t, func(t *testing.T, u user) {
		job := u.start("submit", "--workers", "1", "--executes", saver)
		job.prints("ready")
		check(t, job.cmd.Process.Signal(os.Interrupt))
		job.exits(255).says("killing "+job.id(), "KILLED: killed by an interrupt")
		job.prints("saved")
		u.expect(job.id(), "KILLED: worker:0 FINISHED")
	})
}

func TestCtrlCEndsAClientWhoseOutputIsNotRead(t *testing.T) {
	t.Parallel()
	unread, output, err := os.Pipe()
	check(t, err)
	defer unread.Close()
	u := localUser(t)
	u.stdout = output
	written := filepath.Join(t.TempDir(), "written")
	job := u.start("submit", "--workers", "1", "--executes", "seq 100000; touch "+written+"; exec sleep 600")
	eventually(t, "the task has written more than a pipe holds", exists(written))
	check(t, job.cmd.Process.Signal(os.Interrupt))
	job.exits(255).says("nothing reads the rest", "KILLED")
}

func TestASecondCtrlCSkipsTheGracePeriod(t *testing.T) {
	everywhere(t, func(t *testing.T, u user) {
		job := u.start("submit", "--workers", "1", "--conf", "tony.task.stop-grace-period=1h", "--executes", stubborn)
		daemon := job.pid(`daemon (\d+)$`)
		eventually(t, "the history is written", func() bool { return outline(u.status(job.id())) == "RUNNING: worker:0 RUNNING" })
		check(t, job.cmd.Process.Signal(os.Interrupt))
		job.says("stopping 1 task")
		bystander := u.start("wait", job.id())
		check(t, job.cmd.Process.Signal(os.Interrupt))
		job.exits(255).says(job.id() + " KILLED")
		bystander.exits(255).says(job.id() + " KILLED")
		u.expect(job.id(), "KILLED: worker:0 FINISHED")
		if state := recordedState(t, u, job.id()); state != "KILLED" {
			t.Errorf("the history says %s", state)
		}
		leavesNothing(t, job.id(), daemon)
	})
}
