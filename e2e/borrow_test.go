package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"tony/client"
	"tony/history"
	"tony/internal/api"
	"tony/internal/nvidia/nvidiatest"
	"tony/internal/process"
)

const lendersPassword = "hunter2-of-the-lender"

// lendingJob has two workers with a stand-in GPU each, and runs until it is told to finish.
type lendingJob struct {
	*command
	tool *nvidiatest.Tool
	// cues is a folder whose files tell commands to go on.
	cues string
}

func startLendingJob(u user, args ...string) lendingJob {
	t := u.t
	t.Helper()
	tool, err := nvidiatest.Install(t.TempDir(), 2)
	check(t, err)
	l := lendingJob{tool: tool, cues: t.TempDir()}
	u.extraTime = patience
	l.command = u.start("submit", slices.Concat([]string{
		"--workers", "2", "--gpus", "1", "--memory", "512m", "--conf", "tony.worker.lend-memory=512m", "--conf", "tony.am.memory=1g",
		"--conf", "tony.gpu-exec-path=" + tool.Dir, "--conf", "tony.task.metrics-interval-ms=200", "--conf", "tony.task.heartbeat-interval-ms=300",
		"--shell_env", "DB_PASSWORD=" + lendersPassword, "--container_env", "API_TOKEN=" + lendersPassword,
		"--executes", `echo "owns $CUDA_VISIBLE_DEVICES as $$"; ` + l.until("owner"),
	}, args)...)
	l.showOnFailure()
	l.pid(`worker:0.* as (\d+)`)
	return l
}

// until sleeps in the background, since a shell that is caught in vfork does not show as stopped.
func (l lendingJob) until(cue string) string {
	return fmt.Sprintf("until [ -e %s/%s ] || [ ! -d %[1]s ]; do /bin/sleep 0.1 & wait; done", l.cues, cue)
}

func (l lendingJob) cue(name string) {
	check(l.user.t, os.WriteFile(filepath.Join(l.cues, name), nil, 0o644))
}

// load puts the same on both devices.
func (l lendingJob) load(percent, memoryMB int) {
	check(l.user.t, l.tool.Set(
		nvidiatest.Load{Device: 0, Utilization: percent, MemoryMB: memoryMB}, nvidiatest.Load{Device: 1, Utilization: percent, MemoryMB: memoryMB}))
}

// borrow starts a job whose two tasks say where they are, and run until a cue.
func (l lendingJob) borrow(cue string, args ...string) *command {
	l.user.t.Helper()
	c := l.user.start("submit", slices.Concat([]string{
		"--borrow", l.id(), "--workers", "2", "--gpus", "1", "--memory", "512m", "--conf", "tony.am.memory=1g", "--conf", "tony.task.heartbeat-interval-ms=300",
	}, args, []string{"--executes", `echo "run $ATTEMPT_NUMBER borrows $CUDA_VISIBLE_DEVICES as $$"; ` + l.until(cue) + "; env"})...)
	c.showOnFailure()
	return c
}

func (c *command) showOnFailure() {
	c.user.t.Cleanup(func() {
		if c.user.t.Failed() {
			c.user.t.Logf("a job said:\n%s", &c.stderr)
		}
	})
}

// succeedsUndisturbed ends the job.
func (l lendingJob) succeedsUndisturbed() {
	l.user.t.Helper()
	l.cue("owner")
	l.exits(0)
	if s := l.user.status(l.id()); s.State != client.Succeeded || len(s.Restarts) > 0 {
		l.fail("the lender is %s after the restarts %+v", s.State, s.Restarts)
	}
}

func borrowersPIDs(c *command, run string) (pids []int) {
	c.user.t.Helper()
	for i := range 2 {
		pids = append(pids, c.pid(fmt.Sprintf(`worker:%d.*run %s borrows .* as (\d+)`, i, run)))
	}
	return pids
}

func awaitStopped(t *testing.T, stopped bool, pids []int) {
	t.Helper()
	eventually(t, fmt.Sprintf("%v have stopped as %t", pids, stopped), func() bool {
		found := process.Describe(slices.Values(pids))
		if len(found) < len(pids) {
			t.Fatalf("of the processes %v, only %v are left", pids, found)
		}
		return !slices.ContainsFunc(found, func(p process.Info) bool { return p.Stopped != stopped })
	})
}

func awaitGone(t *testing.T, pids []int) {
	t.Helper()
	eventually(t, fmt.Sprint(pids, " are gone"), func() bool {
		return len(process.Family(func(p process.Info) bool { return slices.Contains(pids, p.PID) })) == 0
	})
}

// runsYieldsAndFinishes takes a borrower through a pause and an eviction, and returns it when it has succeeded.
func (l lendingJob) runsYieldsAndFinishes(args ...string) *command {
	t, u := l.user.t, l.user
	borrower := l.borrow("borrower", args...)
	first := borrowersPIDs(borrower, "0")
	l.says(borrower.id() + " has begun to borrow")
	devices := func(c *command, verb string) []string {
		return slices.Sorted(slices.Values([]string{c.prints(`worker:0.*` + verb + ` (\S+) as`), c.prints(`worker:1.*` + verb + ` (\S+) as`)}))
	}
	if owned, borrowed := devices(l.command, "owns"), devices(borrower, "borrows"); !slices.Equal(owned, borrowed) || owned[0] == owned[1] {
		t.Errorf("the lender has the devices %v, and the borrower %v", owned, borrowed)
	}
	u.run(0, "logs", borrower.id(), "worker:1").prints("run 0 borrows")

	l.load(80, 1000)
	awaitStopped(t, true, first)
	borrower.says(`paused \d of 2 tasks, until the GPUs of ` + l.id())
	l.load(0, 1000)
	awaitStopped(t, false, first)
	borrower.says("resumed")

	l.load(80, nvidiatest.MemoryMB-100)
	awaitGone(t, first)
	borrower.says("waiting for room in " + l.id() + ": its worker:0 takes no guest just now: .*memory")
	l.load(0, 1000)
	borrowersPIDs(borrower, `[1-9]\d*`)
	l.cue("borrower")
	borrower.exits(0)
	s := u.expect(borrower.id(), "SUCCEEDED: worker:0 SUCCEEDED, worker:1 SUCCEEDED")
	for _, restart := range s.Restarts {
		if restart.Cause != string(api.ByEviction) {
			t.Errorf("a restart was not for an eviction: %+v", restart)
		}
	}
	logs := u.run(0, "logs", borrower.id(), "worker:1")
	if logs.prints(`^.*CONTAINER_ID=`); len(s.Restarts) == 0 || strings.Contains(logs.stdout.String(), lendersPassword) {
		logs.fail("there were %d restarts, or the borrower has seen the lender's variables", len(s.Restarts))
	}
	return borrower
}

// endsWithItsLender has end do away with the lender of a running borrower.
func (l lendingJob) endsWithItsLender(end func()) {
	borrower := l.borrow("never")
	pids := borrowersPIDs(borrower, "0")
	end()
	<-l.running.Done()
	borrower.exits(255).says("the job that it borrowed from has ended", "cause: +"+l.id()+" has ended", "try: +submit again, with --borrow")
	awaitGone(l.user.t, pids)
	// One of the lender's workers may finish before the other, which is an eviction like any other.
	for _, restart := range l.user.status(borrower.id()).Restarts {
		if restart.Cause != string(api.ByEviction) && l.cmd.ProcessState.Success() {
			borrower.fail("it was charged for a restart: %+v", restart)
		}
	}
}

func TestABorrowedJobRunsYieldsAndFinishes(t *testing.T) {
	t.Parallel()
	lender := startLendingJob(localUser(t))
	borrower := lender.runsYieldsAndFinishes()
	lender.succeedsUndisturbed()

	job, err := history.Read(historyDir(t, lender.user.status(borrower.id()).History))
	check(t, err)
	var paused float64
	for _, run := range job.Runs {
		paused += run.PausedSeconds
	}
	if training := job.Training(job.Finished); paused == 0 || training.Seconds == 0 || training.Seconds+paused > training.HeldSeconds+0.1 {
		t.Errorf("it was paused for %g s, and its training is %+v", paused, training)
	}
}

func TestAJobCanBeBorrowedFromAsSoonAsItIsSubmitted(t *testing.T) {
	t.Parallel()
	u := localUser(t)
	owner := strings.TrimSpace(u.run(0, "submit", "--detach", "--workers", "1", "--conf", "tony.worker.lend-memory=2g", "--executes", "/bin/sleep 600").stdout.String())
	defer u.run(0, "kill", owner)
	u.run(0, "submit", "--borrow", owner, "--workers", "1", "--executes", "exit 0")
}

func TestBorrowersTakeTurnsAndLeaveNothing(t *testing.T) {
	t.Parallel()
	u := localUser(t)
	lender := startLendingJob(u)
	// Each needs all that is lent, so one that got a half would block both.
	jobs := []*command{lender.borrow("never"), lender.borrow("never")}
	eventually(t, "one of them runs", func() bool { return jobs[0].stdout.String()+jobs[1].stdout.String() != "" })
	if jobs[0].stdout.String() == "" {
		slices.Reverse(jobs)
	}
	pids := borrowersPIDs(jobs[0], "0")
	jobs[1].says("waiting for room in .*: other borrowers have it")
	u.run(0, "kill", jobs[0].id())
	awaitGone(t, pids)

	pids = borrowersPIDs(jobs[1], "0")
	signalMaster(t, jobs[1].id(), syscall.SIGKILL)
	awaitGone(t, pids)
	lender.succeedsUndisturbed()
}

func TestABorrowerEndsWithItsLender(t *testing.T) {
	t.Parallel()
	t.Run("that succeeds", func(t *testing.T) {
		lender := startLendingJob(localUser(t))
		lender.endsWithItsLender(lender.succeedsUndisturbed)
	})
	t.Run("whose master dies", func(t *testing.T) {
		lender := startLendingJob(localUser(t))
		lender.endsWithItsLender(func() { signalMaster(t, lender.id(), syscall.SIGKILL) })
	})
}

func TestABorrowerOutlastsTheScalingOfItsLender(t *testing.T) {
	t.Parallel()
	u := localUser(t)
	lender := startLendingJob(u, "--min-workers", "1", "--framework", "pytorch")
	borrower := lender.borrow("borrower")
	pids := borrowersPIDs(borrower, "0")
	u.run(0, "scale", lender.id(), "worker=1")
	awaitGone(t, pids)
	borrower.says("waiting for room in .*: too little memory, or too few GPUs, are left in its 1 lending container")
	u.run(0, "scale", lender.id(), "worker=2")
	lender.cue("borrower")
	borrower.exits(0)
	if restarts := u.status(borrower.id()).Restarts; len(restarts) == 0 || restarts[0].Cause != string(api.ByEviction) {
		t.Errorf("the borrower's restarts are %+v", restarts)
	}
	lender.cue("owner")
	lender.exits(0)
}
