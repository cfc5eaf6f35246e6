package e2e

import (
	"context"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/creack/pty"
)

const screenWidth = 70

// atScreen runs a shell command on a real pseudo-terminal, with $TONY as the program. All that it draws is its stdout.
func (u user) atScreen(script string) (c *command, keyboard io.Writer) {
	u.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	c = &command{user: u, cmd: exec.CommandContext(ctx, "/bin/sh", "-c", script)}
	c.cmd.Env = append([]string{"TERM=xterm", "TONY=" + binary}, u.env...)
	terminal, err := pty.StartWithSize(c.cmd, &pty.Winsize{Rows: 24, Cols: screenWidth})
	check(u.t, err)
	var exited context.CancelFunc
	c.running, exited = context.WithCancel(context.Background())
	go func() {
		_, _ = io.Copy(&c.stdout, terminal) // it ends in an error when the last writer has gone
		_, _ = c.cmd.Wait(), terminal.Close()
		cancel()
		exited()
	}()
	u.t.Cleanup(func() {
		_, _ = io.WriteString(terminal, "\x03")
		<-c.running.Done()
	})
	return c, terminal
}

// leftOnScreen plays what was drawn, and returns the text that stays.
func leftOnScreen(drawn string) string {
	var lines []string
	for line := range strings.SplitSeq(regexp.MustCompile(`\x1b\[\d*m`).ReplaceAllString(drawn, ""), "\n") {
		var cells []rune
		for pass := range strings.SplitSeq(line, "\r") {
			column := 0
			for _, r := range strings.ReplaceAll(pass, "\x1b[K", "\x00") {
				if r == 0 {
					cells = cells[:column]
				} else if column++; column > len(cells) {
					cells = append(cells, r)
				} else {
					cells[column-1] = r
				}
			}
		}
		lines = append(lines, string(cells))
	}
	return strings.Join(lines, "\n")
}

const spinner = `[\x{2800}-\x{28ff}]`

// leavesOnScreen checks what stays, which never includes the status line.
func (c *command) leavesOnScreen(pattern string) {
	c.user.t.Helper()
	if left := leftOnScreen(c.stdout.String()); regexp.MustCompile(spinner).MatchString(left) || !regexp.MustCompile("(?m)"+pattern).MatchString(left) {
		c.fail("the screen should match %s, with no spinner, and shows:\n%s", pattern, left)
	}
}

// stagedJob chatters in its first stage until $GATE exists.
const stagedJob = `$TONY submit --local --workers 2 --conf tony.fetch.instances=1 --conf tony.application.prepare-stage=fetch \
	--conf "tony.fetch.command=until [ -e $GATE ]; do echo tick; sleep 0.15; done" --executes 'echo hello'`

func TestATerminalGetsColourAndAStatusLine(t *testing.T) {
	t.Parallel()
	gate := t.TempDir() + "/open"
	u := localUser(t).with("GATE=" + gate)
	job, _ := u.atScreen("exec " + stagedJob)
	id := job.prints(`application_\d+_\d+`)
	const waiting = spinner + ` \d+s waiting for fetch:0 to finish[^\x1b]*…`
	job.prints(`(?s)` + waiting + `.*tick.*` + waiting)
	if line := job.prints(waiting); len([]rune(line)) >= screenWidth {
		job.fail("%q would wrap", line)
	}

	interrupted, keyboard := u.atScreen("exec $TONY wait --local " + id)
	interrupted.prints(waiting)
	_, err := io.WriteString(keyboard, "\x03")
	check(t, err)
	interrupted.exits(-1).leavesOnScreen(`\A(\^C)?\z`)

	uncoloured, _ := u.with("NO_COLOR=1").atScreen("exec $TONY wait --local " + id)
	uncoloured.prints(waiting)
	check(t, os.WriteFile(gate, nil, 0o644))
	uncoloured.exits(0).leavesOnScreen(`^tony: ` + id + ` SUCCEEDED\n\z`)
	if regexp.MustCompile(`\x1b\[\d*m`).MatchString(uncoloured.stdout.String()) {
		uncoloured.fail("NO_COLOR did not turn colour off")
	}

	job.exits(0).leavesOnScreen(`(?s)\A` + id + `\n.*^\[fetch:0\] tick\n.*^\[worker:1\] hello\n.*SUCCEEDED\n\z`)
	if job.prints(`\x1b\[(\d+)m\[worker:0\]\x1b\[0m hello`) == job.prints(`\x1b\[(\d+)m\[worker:1\]\x1b\[0m hello`) {
		job.fail("the workers have one colour")
	}
	list, _ := u.atScreen("$TONY list --local")
	list.exits(0).prints(`\x1b\[32mSUCCEEDED\x1b\[0m`)
	if got, want := leftOnScreen(list.stdout.String()), u.run(0, "list").stdout.String(); got != want {
		t.Errorf("in colour the list is\n%s\nand in a pipe\n%s", got, want)
	}
}

func TestPipesAndDumbTerminalsGetNoEscapeCodes(t *testing.T) {
	t.Parallel()
	u := localUser(t).with("GATE=/")
	for _, script := range []string{"TERM=dumb " + stagedJob, stagedJob + " 2>&1 | cat", "$TONY list --local | cat", "$TONY status --local $($TONY list --local -q --limit 1) | cat"} {
		c, _ := u.atScreen(script)
		if c.exits(0).prints("SUCCEEDED"); strings.Contains(c.stdout.String(), "\x1b") {
			c.fail("there is an escape code")
		}
	}
	// Each stream is judged alone.
	c, _ := u.atScreen(stagedJob + " | cat")
	c.exits(0).prints(`\[worker:0\] hello`)
	c.prints(`\x1b\[32mSUCCEEDED`)
}
