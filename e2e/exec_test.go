package e2e

import (
	"crypto/rand"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/creack/pty"

	"tony/e2e/lab"
)

func TestExecRunsBesideATask(t *testing.T) {
	everywhere(t, func(t *testing.T, u user) {
		g := newGate(t)
		id := u.detach("--workers", "2", "--src_dir", writeFiles(t, "source", "shipped"), "--shell_env", "MINE=a b", "--executes", "echo ready; "+g.wait())
		watcher := u.start("logs", "-f", id)
		watcher.prints(`(?s)ready.*ready`)

		beside := u.run(7, "exec", id, "worker:1", "--", "sh", "-c", `cat source; echo " $TASK_INDEX $MINE $1"; echo apart >&2; exit 7`, "sh", "$HOME; --json")
		beside.printsExactly("shipped 1 a b $HOME; --json\n")
		beside.says(`\Aapart\n\z`)

		data, piped := make([]byte, 3<<20), u
		_, _ = rand.Read(data)
		piped.stdin = strings.NewReader(string(data))
		if piped.run(0, "exec", id, "--", "cat").stdout.String() != string(data) {
			t.Error("the bytes that came back differ")
		}
		piped.stdin = strings.NewReader(string(data))
		piped.run(0, "exec", id, "--", "true") // it reads none of them
		u.run(0, "exec", id, "--", "sh", "-c", "sleep 600 & echo left").printsExactly("left\n")
		u.run(0, "exec", id, "--", "sh", "-c", "while echo on; do sleep 0.05; done & echo left").prints("left")
		piped.stdin = strings.NewReader("no line feed")
		piped.run(0, "exec", "-t", id, "--", "wc", "-c").prints("12")
		u.run(1, "exec", id, "--", "no-such-program").says("not on the task's PATH")
		u.run(1, "exec", id, "worker:0", "ls").says("put the command after --")

		piped.stdin = rand.Reader // it never ends, and is never read
		abandoned := piped.start("exec", id, "--", "sh", "-c", `trap "" HUP; echo pid $$; exec sleep 600`)
		pid := abandoned.pid(`pid (\d+)`)
		check(t, abandoned.cmd.Process.Kill())
		eventually(t, "an abandoned command is gone", func() bool { return !exists("/proc/" + abandoned.prints(`pid (\d+)`))() })

		usesATerminal(t, u, id)

		stubborn := u.start("exec", id, "--", "sh", "-c", `trap "" TERM; echo pid $$; exec sleep 600`)
		last := stubborn.pid(`pid (\d+)`)
		g.open(t)
		watcher.exits(0)
		stubborn.exits(137).says("as happens when its task ends")
		leavesNothing(t, id, pid, last)
		u.run(1, "exec", id).says("has ended: SUCCEEDED")
	})
}

func usesATerminal(t *testing.T, u user, id string) {
	cmd := exec.CommandContext(t.Context(), binary, slices.Concat([]string{"exec", id}, u.flags)...)
	cmd.Env = append(lab.RaceVariables(), u.with("TERM=vt100").env...)
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 30, Cols: 100})
	check(t, err)
	defer terminal.Close()
	var screen transcript
	go func() { _, _ = io.Copy(&screen, terminal) }()
	enter := func(keys, want string) {
		t.Helper()
		_, err := io.WriteString(terminal, keys)
		check(t, err)
		eventually(t, "the terminal shows "+want, func() bool { return strings.Contains(screen.String(), want) })
	}
	enter("echo $TERM $(stty size) $((6*7))\n", "vt100 30 100 42")
	check(t, pty.Setsize(terminal, &pty.Winsize{Rows: 40, Cols: 120}))
	enter("until [ \"$(stty size)\" = '40 120' ]; do sleep 0.1; done; sh -c 'echo slee$0; exec sleep 600' ping\n", "sleeping")
	enter("\x03", "^C")
	enter("echo status $?; exit 5\n", "status 130")
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 5 {
		t.Errorf("%s\n%s", cmd.ProcessState, &screen)
	}
}

func TestASiteCanSwitchExecAndForwardOff(t *testing.T) {
	everywhere(t, func(t *testing.T, u user) {
		const off = "<property><name>tony.application.NAME.enabled</name><value>false</value></property>"
		site := "<configuration>" + strings.ReplaceAll(off, "NAME", "exec") + strings.ReplaceAll(off, "NAME", "forward") + "</configuration>"
		atSite := u.with("TONY_CONF_DIR=" + writeFiles(t, "tony-site.xml", site))
		job := atSite.start("submit", "--workers", "1", "--conf", "tony.application.exec.enabled=true", "--executes", "echo ready; exec sleep 600")
		job.prints("ready")
		job.says("exec.enabled .* has no effect, because .*tony-site.xml turns it off")
		for _, command := range []string{"exec", "forward"} {
			u.run(1, command, job.id()).says("tony " + command + " is switched off for this job, by tony.application." + command + ".enabled")
		}
		u.run(0, "logs", job.id()).prints("ready")
		atSite.run(1, "notebook").says("a notebook is reached through tony forward")
		check(t, job.cmd.Process.Signal(os.Interrupt))
		job.exits(255)
	})
}

func TestAShellDoesNotProlongTheGracePeriod(t *testing.T) {
	t.Parallel()
	u, g := localUser(t), newGate(t)
	job := u.start("submit", "--workers", "1", "--conf", "tony.task.stop-grace-period=1h", "--executes", "trap 'echo stopping; "+g.wait()+"exit' TERM; echo ready; sleep 600 & wait")
	job.prints("ready")
	check(t, job.cmd.Process.Signal(os.Interrupt))
	job.prints("stopping")
	u.start("exec", job.id(), "--", "sh", "-c", "echo here; exec sleep 600").prints("here")
	g.open(t)
	job.exits(255)
}
