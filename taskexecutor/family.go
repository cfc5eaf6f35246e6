package taskexecutor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"tony/internal/api"
	"tony/internal/process"
	"tony/internal/watch"
)

// killLimit bounds the wait after SIGKILL, which a process stuck in a driver can ignore.
const killLimit = 3 * time.Second

// family owns the command and all that descends from it, however it detaches. It reaps every
// child of this process, so nothing else here may wait for one.
type family struct {
	watchdog *watchdog
	reaped   watch.Value[struct{}]

	mu      sync.Mutex // held while starting, so that a quick exit finds its child
	current []*child
}

type child struct {
	pid int
	// running ends, with an exitStatus as its cause, when the process does.
	running context.Context
	exited  context.CancelCauseFunc
}

type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit code %d", int(s)) }

func (c *child) exitCode() int {
	if status, ok := errors.AsType[exitStatus](context.Cause(c.running)); ok {
		return int(status)
	}
	return api.NoCode
}

func newFamily(sweepCommand []string) (*family, error) {
	if err := process.AdoptOrphans(); err != nil {
		slog.Warn("cannot adopt orphans, so a daemon that the task starts may outlive it", "error", err)
	}
	watchdog, err := startWatchdog(sweepCommand)
	if err != nil {
		return nil, fmt.Errorf("start the watchdog: %w", err)
	}
	f := &family{watchdog: watchdog}
	deaths := make(chan os.Signal, 1)
	signal.Notify(deaths, syscall.SIGCHLD)
	go func() {
		for range deaths {
			f.reap()
		}
	}()
	return f, nil
}

func (f *family) reap() {
	f.mu.Lock()
	defer f.mu.Unlock()
	defer f.reaped.Set(struct{}{})
	for {
		var status syscall.WaitStatus
		pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if pid <= 0 {
			return
		}
		for _, c := range f.current {
			if c.pid == pid {
				c.exited(exitStatus(process.ExitCode(status)))
			}
		}
	}
}

// start gives the command a session of its own, out of reach of YARN's hasty signals.
func (f *family) start(program string, words, env []string, stdout, stderr *os.File) (*child, error) {
	stdin, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	f.mu.Lock()
	defer f.mu.Unlock()
	pid, err := syscall.ForkExec(program, words, &syscall.ProcAttr{
		Env:   append(env, f.watchdog.marker),
		Files: []uintptr{stdin.Fd(), stdout.Fd(), stderr.Fd()},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", program, err)
	}
	c := &child{pid: pid}
	c.running, c.exited = context.WithCancelCause(context.Background())
	f.current = append(f.current, c)
	f.watchdog.guard(f.sessions())
	return c, nil
}

func (f *family) sessions() (ids []int) {
	for _, c := range f.current {
		ids = append(ids, c.pid)
	}
	return ids
}

// forget is for when the children are gone, and their ids may be used again.
func (f *family) forget() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.current = nil
	f.watchdog.guard(nil)
}

// stop sends every member SIGTERM, and SIGKILL after the grace period.
func (f *family) stop(grace time.Duration) {
	for _, p := range f.members() {
		_ = syscall.Kill(p.PID, syscall.SIGTERM) // it may have just ended
		_ = syscall.Kill(p.PID, syscall.SIGCONT)
	}
	for deadline := time.Now().Add(grace); time.Now().Before(deadline); {
		_, reaped := f.reaped.Get()
		if len(f.members()) == 0 {
			return
		}
		select {
		case <-reaped:
		case <-time.After(min(time.Until(deadline), time.Second)): // where orphans are not adopted, nothing tells us
		}
	}
	killAll(f.members)
}

func (f *family) members() []process.Info {
	self, sessions := os.Getpid(), f.sessions()
	return process.Family(func(p process.Info) bool {
		return (p.Parent == self && p.PID != f.watchdog.pid) || slices.Contains(sessions, p.Session)
	})
}

// killAll looks again after each round, since a process can fork while it is being listed.
func killAll(find func() []process.Info) {
	deadline := time.Now().Add(killLimit)
	for left := find(); len(left) > 0; left = find() {
		if time.Now().After(deadline) {
			slog.Warn("processes survive SIGKILL", "count", len(left), "first", left[0].PID)
			return
		}
		for _, p := range left {
			_ = syscall.Kill(p.PID, syscall.SIGKILL)
		}
		time.Sleep(5 * time.Millisecond)
	}
}
