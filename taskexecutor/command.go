package taskexecutor

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"tony/conf"
	"tony/internal/api"
	"tony/internal/process"
)

// leftoverGrace is for processes that outlive a command that ended by itself. It is short because
// the report of the command's end waits for it.
const leftoverGrace = 2 * time.Second

func (e *executor) runCommand(order api.Order) api.Exit {
	dir, err := os.Getwd()
	if err != nil {
		return failedToStart(err)
	}
	env := buildEnvironment(os.Environ(), dir, e.ticket, order.Env)
	program, words, err := resolveCommand(e.ticket.Command, env["PATH"])
	if err != nil {
		return failedToStart(err)
	}
	capture, err := e.output.capture()
	if err != nil {
		return failedToStart(err)
	}
	child, err := e.family.start(program, words, env.pairs(), capture.stdout, capture.stderr)
	if err != nil {
		capture.finish()
		return failedToStart(err)
	}
	slog.Info("started the command", "epoch", order.Epoch, "pid", child.pid)
	e.report.Update(func(r *api.Report) { r.Phase = api.Running })
	process.ShedMemory() // from here on the executor mostly waits, perhaps for days

	e.awaitOrder(child.running, order)
	stopped := child.running.Err() == nil
	grace := e.ticket.StopGrace
	if !stopped {
		grace = min(grace, leftoverGrace)
	}
	e.family.stop(grace)
	waiting, cancel := context.WithTimeout(child.running, killLimit)
	defer cancel()
	<-waiting.Done()
	return api.Exit{Code: child.exitCode(), Stopped: stopped, Stderr: capture.finish()}
}

func resolveCommand(command conf.Command, searchPath string) (program string, words []string, err error) {
	if len(command.Words) == 0 {
		first, _, _ := strings.Cut(command.Shell, " ")
		makeExecutable(first)
		// The user's PATH is for the text; the shell must be found without it.
		shell, err := lookPath("bash", os.Getenv("PATH")+":"+defaultPath)
		return shell, []string{"bash", "-c", command.Shell}, err
	}
	makeExecutable(command.Words[0])
	program, err = lookPath(command.Words[0], searchPath)
	return program, command.Words, err
}

// makeExecutable forgives a script whose mode was lost, as TonY does. It touches only the task's own copy.
func makeExecutable(name string) {
	if info, err := os.Lstat(name); err == nil && filepath.IsLocal(name) && info.Mode().IsRegular() && info.Mode()&0o100 == 0 {
		_ = os.Chmod(name, info.Mode()|0o100) // if this fails, so does the command, and it says why
	}
}

// lookPath searches the task's PATH, where exec.LookPath would search the executor's.
func lookPath(name, searchPath string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	for _, dir := range filepath.SplitList(searchPath) {
		candidate := filepath.Join(dir, name)
		if info, err := os.Stat(candidate); err == nil && !info.IsDir() && unix.Access(candidate, unix.X_OK) == nil {
			return candidate, nil
		}
	}
	return "", fmt.Errorf("%q is not on the task's PATH (%s)", name, searchPath)
}
