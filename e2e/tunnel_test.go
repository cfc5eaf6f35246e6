package e2e

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

func jupyterPython(t *testing.T) string {
	needHadoop(t) // -short leaves large installations out too
	return tool(t, "jupyter") + "/env/bin/python"
}

func TestAKernelRunsACellThroughTheTunnel(t *testing.T) {
	everywhere(t, func(t *testing.T, u user) {
		python := jupyterPython(t)
		runCell := func(address, code, want string) {
			t.Helper()
			if out, err := exec.CommandContext(t.Context(), python, "testdata/run_cell.py", address, code).CombinedOutput(); err != nil || string(out) != want {
				t.Fatalf("%v\n%s", err, out)
			}
		}
		job := u.start("notebook", "--memory", "4g", "--python_binary_path", python, "--base-url", "user/a.b", "--src_dir", writeFiles(t, "model.py", "answer = 42"))
		address := job.prints(`^(http://127.0.0.1:\d+/user/a.b/lab\?token=\w+)$`)
		runCell(address, "import model; print(model.answer); open('result', 'w').write('kept')", "42\n")
		page, token, _ := strings.Cut(address, "lab?token=")
		if got := fetch(t, "127.0.0.1", "GET", page+"api/kernels"); !strings.HasPrefix(got, "403") {
			t.Errorf("without the token: %.100s", got)
		}

		again := u.start("forward", job.id())
		runCell(again.prints(`^(http://\S+)$`), "print(1 + 1)", "2\n")
		check(t, job.cmd.Process.Signal(os.Interrupt))
		job.exits(255)
		again.exits(0).says("has ended: KILLED")
		kept := job.await(&job.stderr, `goes to (\S+)`)
		(user{t: t, env: u.env}).run(0, "fs", append(append([]string{"cat"}, u.flags...), kept+"/am-0/result")...).printsExactly("kept")
		if logs := u.run(0, "logs", job.id()).stdout.String(); strings.Contains(logs+job.stderr.String(), token) || !strings.Contains(logs, "403 GET") {
			t.Errorf("the log has the token, or lacks Jupyter's lines:\n%s", logs)
		}
		leavesNothing(t, job.id())
	})
}

func TestTensorBoardShowsAWorkersScalarThroughTheTunnel(t *testing.T) {
	everywhere(t, func(t *testing.T, u user) {
		const script = `import os, time
from tensorboard.summary import Writer
writer = Writer(os.environ["TB_LOG_DIR"] + "/run")
writer.add_scalar("loss", 0.625, step=7)
writer.close()
time.sleep(600)`
		id := u.detach("--workers", "1", "--sidecar_tensorboard_log_dir", t.TempDir(), "--conf", "tony.tensorboard.memory=4g", "--", jupyterPython(t), "-c", script)
		tunnel := u.start("forward", id)
		address := tunnel.prints(`^(http://127.0.0.1:\d+/)$`)
		eventually(t, "TensorBoard has the scalar", func() bool {
			return strings.Contains(fetch(t, "127.0.0.1", "GET", address+"data/plugin/scalars/scalars?run=run&tag=loss"), "7, 0.625]")
		})
		// The Time Series view posts, which YARN's proxy would not pass on.
		const post = `import sys, urllib.request as r, urllib.parse as p
print(r.build_opener(r.ProxyHandler({})).open(sys.argv[1], p.urlencode({"requests": '[{"plugin": "scalars", "tag": "loss"}]'}).encode()).read())`
		if out, err := exec.Command(jupyterPython(t), "-c", post, address+"data/plugin/timeseries/timeSeries").CombinedOutput(); !strings.Contains(string(out), "0.625") {
			t.Errorf("%v\n%s", err, out)
		}
		check(t, tunnel.cmd.Process.Signal(os.Interrupt))
		tunnel.exits(0)
		u.expect(id, "RUNNING: worker:0 RUNNING, tensorboard:0 RUNNING")
	})
}

func TestATunnelPassesAHalfCloseAndOnlyItsOwnersCalls(t *testing.T) {
	t.Parallel()
	const server = `import socket
listener = socket.create_server(("127.0.0.1", 0))
print("port", listener.getsockname()[1])
while True:
    with listener.accept()[0] as caller:
        caller.sendall(b"%d bytes" % len(caller.makefile("rb").read()))`
	// It needs no file of root's, which another user may be unable to read.
	const caller = `use IO::Socket; $s = IO::Socket::INET->new($ARGV[0]); print $s "x" x 100000; shutdown $s, 1; print <$s>`
	u := localUser(t)
	job := u.start("submit", "--workers", "1", "--", "python3", "-c", server)
	tunnel := u.start("forward", "--json", job.id(), "--port", job.prints(`port (\d+)`))
	address := tunnel.prints(`"url": "http://(\S+)/"`)
	if out, err := exec.Command("perl", "-e", caller, address).Output(); string(out) != "100000 bytes" {
		t.Errorf("%q, %v", out, err)
	}
	u.run(1, "forward", job.id(), "--listen", address[strings.Index(address, ":")+1:]).says("address already in use; choose another port")
	if os.Getuid() == 0 { // only root can play another user
		stranger := exec.Command("perl", "-e", caller, address)
		stranger.Dir, stranger.SysProcAttr = "/", &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		if out, _ := stranger.Output(); len(out) > 0 {
			t.Errorf("another user got %q", out)
		}
		tunnel.says("turned away a connection")
	}
}
