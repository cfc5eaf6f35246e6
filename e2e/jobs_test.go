package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// trains checks that the loss falls, and that two workers with different data end with the same weights.
func trains(c *command) {
	c.user.t.Helper()
	lossFalls(c, `worker:\d`) // MXNet gives rank 0, which prints them, to the first to arrive
	if c.prints(`^\[worker:0\] weights (.+)`) != c.prints(`^\[worker:1\] weights (.+)`) {
		c.fail("the workers did not share their gradients")
	}
}

func lossFalls(c *command, task string) {
	c.user.t.Helper()
	losses := regexp.MustCompile(`\[`+task+`\] step \d+ loss (\S+)`).FindAllStringSubmatch(c.exits(0).stdout.String(), -1)
	if len(losses) < 2 {
		c.fail("no losses")
	}
	first, _ := strconv.ParseFloat(losses[0][1], 64)
	last, _ := strconv.ParseFloat(losses[len(losses)-1][1], 64)
	if !(last < first/10) {
		c.fail("the loss went from %g to %g", first, last)
	}
}

// On YARN this runs with default sizes under the virtual memory check, which the cluster leaves on.
func TestTheExampleTrains(t *testing.T) {
	everywhere(t, func(t *testing.T, u user) {
		job := u.start("submit", "--workers", "2", "--src_dir", "../examples/linear-regression", "--", "python3", "train.py")
		if trains(job); strings.Contains(job.stderr.String(), "warning") {
			job.fail("a clean job has a warning")
		}
		u.expect(job.id(), "SUCCEEDED: worker:0 SUCCEEDED, worker:1 SUCCEEDED")
		u.run(0, "list").prints("^" + job.id() + " +SUCCEEDED ")
		leavesNothing(t, job.id())
	})
}

func TestParameterServersAreStoppedWhenTheWorkersAreDone(t *testing.T) {
	everywhere(t, func(t *testing.T, u user) {
		job := u.run(0, "submit", "-conf", "tony.worker.instances=1", "--conf=tony.ps.instances=1",
			"-conf", "tony.ps.command=sleep 600", "-executes", "echo $TF_CONFIG")
		job.prints(`^\[worker:0\] {"cluster":{"ps":\["127[.\d]+:\d+"\],"worker":\["127[.\d]+:\d+"\]},"task":{"index":0,"type":"worker"}}$`)
		u.expect(job.id(), "SUCCEEDED: worker:0 SUCCEEDED, ps:0 FINISHED")
		leavesNothing(t, job.id())
	})
}

func TestFilesReachTheTasks(t *testing.T) {
	everywhere(t, func(t *testing.T, u user) {
		dir := writeFiles(t, "src/sub dir/é.txt", "source", "a.txt", "plain", "data/b.txt", "folder", "env/py/bin/tool", "#!/bin/sh\necho tool \"$@\"", "ps.txt", "")
		check(t, os.Chmod(dir+"/env/py/bin/tool", 0o755))
		check(t, os.Symlink("tool", dir+"/env/py/bin/link"))
		check(t, exec.Command("tar", "-czf", dir+"/src/env.tar.gz", "-C", dir+"/env", "py").Run())
		const script = `link "$0" "$V"; cat "sub dir/é.txt" "new name" data/b.txt; echo; touch "sub dir/new" && ls -d env.tar.gz ps.txt 2>&1 | grep -c "No such"`
		const awkward = `}} $HOME "q" <LOG_DIR>`
		job := u.run(0, "submit", "--workers", "1", "--src_dir", dir+"/src", "--python_venv", dir+"/src/env.tar.gz", "--shell_env", "V=0,1 "+awkward,
			"--conf", fmt.Sprintf("tony.containers.resources=%s/a.txt::new name,%[1]s/data", dir), "--conf", "tony.ps.resources="+dir+"/ps.txt",
			"--", "sh", "-c", script, awkward)
		want := "[worker:0] tool " + awkward + " 0,1 " + awkward + "\n[worker:0] sourceplainfolder\n[worker:0] 2\n"
		if job.stdout.String() != want {
			job.fail("want:\n%s", want)
		}
	})
}

func TestACutOffEnvironmentNeverStartsItsTask(t *testing.T) {
	t.Parallel()
	u := yarnUser(t)
	whole, err := exec.Command("tar", "-cz", "-C", "..", "yarnrpc").Output()
	check(t, err)
	half := whole[:len(whole)/2]
	u.run(1, "submit", "--workers", "1", "--python_venv", writeFiles(t, "env.tar.gz", string(half))+"/env.tar.gz", "--", "true").says(`env.tar.gz is cut off`)

	check(t, hdfs(t, "/small.tar.gz").WriteFile(half, 0o644))
	u.run(1, "submit", "--workers", "1", "--python_venv", "hdfs:///small.tar.gz", "--", "true").says(`small.tar.gz is cut off`)

	// A large one that is on HDFS already is first read by the node.
	check(t, hdfs(t, "/half.tar.gz").WriteFile(append(half, make([]byte, 33<<20)...), 0o644))
	job := u.run(255, "submit", "--workers", "1", "--python_venv", "hdfs:///half.tar.gz", "--", "echo", "started")
	if job.says("could not download or unpack", `half\.tar\.gz`); job.stdout.String() != "" {
		job.fail("the task ran")
	}
}

func TestAllOutputArrivesInOrder(t *testing.T) {
	everywhere(t, func(t *testing.T, u user) {
		const lines = 500_000
		job := u.run(0, "submit", "--workers", "2", "--", "seq", strconv.Itoa(lines))
		seen := map[string]int{}
		for line := range strings.Lines(job.stdout.String()) {
			task, number, _ := strings.Cut(strings.TrimSpace(line), " ")
			if seen[task]++; number != strconv.Itoa(seen[task]) {
				t.Fatalf("line %d of %s is %q", seen[task], task, line)
			}
		}
		if seen["[worker:0]"] != lines || seen["[worker:1]"] != lines {
			t.Error(seen)
		}
	})
}

// The client is paused from the job's acceptance to its end, as if the whole job fell between two polls.
func TestAClientThatLooksAwayMissesNoOutput(t *testing.T) {
	t.Parallel()
	u := yarnUser(t)
	job := u.start("submit", "--workers", "1", "--", "echo", "hello")
	id := job.id()
	eventually(t, "the job exists", func() bool { return strings.Contains(u.run(0, "list").stdout.String(), id) })
	_ = job.cmd.Process.Signal(syscall.SIGSTOP) // on a loaded machine it may have finished
	u.run(0, "wait", id)
	_ = job.cmd.Process.Signal(syscall.SIGCONT)
	job.exits(0).prints("hello")
}

func TestADetachedJobIsWaitedFor(t *testing.T) {
	everywhere(t, func(t *testing.T, u user) {
		gate := filepath.Join(t.TempDir(), "open")
		submit := u.run(0, "submit", "--detach", "--workers", "1", "--conf", "tony.history.location=file://"+t.TempDir(),
			"--executes", "until [ -e "+gate+" ]; do sleep 0.1; done; exit 7")
		id := submit.id()
		if submit.stdout.String() != id+"\n" {
			submit.fail("stdout must be the id alone")
		}
		if onYARN := len(u.flags) == 0; strings.Contains(submit.stderr.String(), "on the master's node") != onYARN {
			submit.fail("a history on a local disk needs a warning on YARN, and only there")
		}
		eventually(t, "the history shows the task running", func() bool { return outline(u.status(id)) == "RUNNING: worker:0 RUNNING" })
		wait := u.start("wait", id)
		check(t, os.WriteFile(gate, nil, 0o644))
		wait.exits(255).says("exited with code 7")
		if s := u.expect(id, "FAILED: worker:0 FAILED"); s.Failure == nil || *s.Tasks[0].ExitCode != 7 {
			t.Errorf("%+v", s)
		}
		u.run(0, "kill", id).says("had already ended: FAILED")
	})
}

// The test takes the first port between the launch and the bind, as any program on the node could.
func TestALostPortCostsNothing(t *testing.T) {
	everywhere(t, func(t *testing.T, u user) {
		gate := filepath.Join(t.TempDir(), "stolen")
		dir := writeFiles(t, "bind.py", `
import os, socket, sys, time
if os.environ["RANK"] == "0":
    print("port", os.environ["MASTER_PORT"])
while not os.path.exists(sys.argv[1]):
    time.sleep(0.05)
if os.environ["RANK"] == "0":
    socket.create_server(("", int(os.environ["MASTER_PORT"])))
    print("bound")
`)
		job := u.start("submit", "--workers", "2", "--framework", "pytorch", "--src_dir", dir, "--", "python3", "bind.py", gate)
		thief, err := net.Listen("tcp", "127.0.0.1:"+job.prints(`port (\d+)$`))
		check(t, err)
		defer thief.Close()
		check(t, os.WriteFile(gate, nil, 0o644))
		job.exits(0).says("worker:0 lost its port")
		job.prints("bound")
		u.expect(job.id(), "SUCCEEDED: worker:0 SUCCEEDED, worker:1 SUCCEEDED")
	})
}
