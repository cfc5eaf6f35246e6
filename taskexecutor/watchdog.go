package taskexecutor

import (
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"tony/internal/process"
)

// watchdogScript waits for its input to end, which happens however the executor dies. If the last
// line named sessions, a command was running. A waiting shell costs far less than a second Go process.
const watchdogScript = `sessions=; while read -r line; do sessions=$line; done; [ -z "$sessions" ] || exec "$@" $sessions`

// watchdog kills the command's processes if the executor is killed before it can.
type watchdog struct {
	pid   int
	input io.Writer
	// marker is a NAME=VALUE pair that the command's processes inherit.
	marker string
}

func startWatchdog(sweepCommand []string) (*watchdog, error) {
	w := &watchdog{marker: "TONY_EXECUTOR=" + rand.Text()}
	cmd := exec.Command("/bin/sh", "-c", watchdogScript, "tony-watchdog")
	cmd.Args = append(append(cmd.Args, sweepCommand...), w.marker)
	cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Setsid: true}
	var err error
	if w.input, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	w.pid = cmd.Process.Pid
	return w, nil
}

// guard names the sessions of the running processes.
func (w *watchdog) guard(sessions []int) {
	_, _ = fmt.Fprintln(w.input, strings.Trim(fmt.Sprint(sessions), "[]")) // a task can run without its watchdog
}

// Sweep kills what a dead executor left behind: the processes of its command's sessions, those
// that carry its marker, and their descendants.
func Sweep(marker string, sessions []int) {
	killAll(func() []process.Info {
		return process.Family(func(p process.Info) bool {
			return p.PID != os.Getpid() && (slices.Contains(sessions, p.Session) || process.HasVariable(p.PID, marker))
		})
	})
}
