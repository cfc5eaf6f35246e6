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
	// lingering says that something outlasted the last stop.
	lingering bool

	mu      sync.Mutex // held while starting, so that a quick exit finds its child
	current []*child
	// guests run beside the command, for tony exec and for nvidia-smi.
	guests []*child
	// spent is the processor time of all reaped processes, and the peak memory of the largest.
	spent footprint
}

// footprint is processor time, and bytes of memory.
type footprint struct {
	cpu    time.Duration
	memory int64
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
		var usage syscall.Rusage
		pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG, &usage)
		if pid <= 0 {
			return
		}
		for _, c := range slices.Concat(f.current, f.guests) {
			if c.pid == pid {
				c.exited(exitStatus(process.ExitCode(status)))
			}
		}
		if at := slices.IndexFunc(f.guests, func(c *child) bool { return c.pid == pid }); at >= 0 {
			f.guests = slices.Delete(f.guests, at, at+1)
			f.watchdog.guard(sessionsOf(f.current, f.guests))
		}
		f.spent.cpu += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
		f.spent.memory = max(f.spent.memory, process.PeakResident(&usage))
	}
}

// start gives the command a session of its own, out of reach of YARN's hasty signals.
func (f *family) start(program string, words, env []string, stdout, stderr *os.File) (*child, error) {
	stdin, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	return f.spawn(&f.current, program, words, env, [3]*os.File{stdin, stdout, stderr}, false)
}

// host starts a guest. With terminal set, the first of the files becomes its controlling terminal.
func (f *family) host(program string, words, env []string, files [3]*os.File, terminal bool) (*child, error) {
	return f.spawn(&f.guests, program, words, env, files, terminal)
}

func (f *family) spawn(among *[]*child, program string, words, env []string, files [3]*os.File, terminal bool) (*child, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	pid, err := syscall.ForkExec(program, words, &syscall.ProcAttr{
		Env:   append(env, f.watchdog.marker),
		Files: []uintptr{files[0].Fd(), files[1].Fd(), files[2].Fd()},
		Sys:   &syscall.SysProcAttr{Setsid: true, Setctty: terminal},
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", program, err)
	}
	c := &child{pid: pid}
	c.running, c.exited = context.WithCancelCause(context.Background())
	*among = append(*among, c)
	f.watchdog.guard(sessionsOf(f.current, f.guests))
	return c, nil
}

func sessionsOf(groups ...[]*child) (ids []int) {
	for _, c := range slices.Concat(groups...) {
		ids = append(ids, c.pid)
	}
	return ids
}

// forget is for when the children are gone, and their ids may be used again.
func (f *family) forget() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.current = nil
	f.watchdog.guard(sessionsOf(f.guests))
}

// evictGuests gives them no grace, since an interactive shell ignores SIGTERM.
func (f *family) evictGuests() {
	f.mu.Lock()
	sessions := sessionsOf(f.guests)
	f.mu.Unlock()
	killSessions(sessions...)
}

func killSessions(ids ...int) {
	if len(ids) > 0 {
		killAll(func() []process.Info {
			return process.Family(func(p process.Info) bool { return slices.Contains(ids, p.Session) })
		})
	}
}

// measure returns all the processor time used so far, and the memory held now, the executor's included.
func (f *family) measure() (now footprint) {
	// No child may be reaped meanwhile, or it would count twice or not at all.
	f.mu.Lock()
	defer f.mu.Unlock()
	self := os.Getpid()
	for _, p := range process.Family(func(p process.Info) bool { return p.PID == self }) {
		if now.memory += p.Resident; p.PID != self {
			now.cpu += p.CPU
		}
	}
	now.cpu += f.spent.cpu
	return now
}

// takeSpent returns what the processes that have ended used, and starts counting anew.
func (f *family) takeSpent() (spent footprint) {
	f.reap()
	f.mu.Lock()
	defer f.mu.Unlock()
	spent, f.spent = f.spent, footprint{}
	return spent
}

// stop sends every member SIGTERM, and SIGKILL after the grace period, or as soon as the lease ends. Guests get no grace.
func (f *family) stop(leased context.Context, grace time.Duration) {
	graceful, cancel := context.WithTimeout(leased, grace)
	defer cancel()
	if graceful.Err() == nil {
		everyone := f.everyone()
		members := f.members()
		for _, p := range everyone {
			if !slices.ContainsFunc(members, func(m process.Info) bool { return m.PID == p.PID }) {
				_ = syscall.Kill(p.PID, syscall.SIGKILL)
			}
		}
		for _, p := range members {
			_ = syscall.Kill(p.PID, syscall.SIGTERM) // it may have just ended
			_ = syscall.Kill(p.PID, syscall.SIGCONT)
		}
	}
	for graceful.Err() == nil {
		_, reaped := f.reaped.Get()
		if len(f.members()) == 0 {
			break
		}
		select {
		case <-reaped:
		case <-time.After(time.Second): // where orphans are not adopted, nothing tells us
		case <-graceful.Done():
		}
	}
	f.lingering = !killAll(f.everyone)
}

// awaitDeparted reports whether the members that outlasted stop have gone within a limit.
func (f *family) awaitDeparted(limit time.Duration) bool {
	for deadline := time.Now().Add(limit); f.lingering && time.Now().Before(deadline); {
		f.lingering = !killAll(f.members)
	}
	return !f.lingering
}

func (f *family) everyone() []process.Info {
	f.mu.Lock()
	self, sessions := os.Getpid(), sessionsOf(f.current, f.guests)
	f.mu.Unlock()
	return process.Family(func(p process.Info) bool {
		return (p.Parent == self && p.PID != f.watchdog.pid) || slices.Contains(sessions, p.Session)
	})
}

func (f *family) members() []process.Info {
	f.mu.Lock()
	self, sessions, guests := os.Getpid(), sessionsOf(f.current), sessionsOf(f.guests)
	f.mu.Unlock()
	return process.Family(func(p process.Info) bool {
		return (p.Parent == self && p.PID != f.watchdog.pid && !slices.Contains(guests, p.Session)) || slices.Contains(sessions, p.Session)
	})
}

// killAll looks again after each round, since a process can fork while it is being listed.
func killAll(find func() []process.Info) (gone bool) {
	deadline := time.Now().Add(killLimit)
	for left := find(); len(left) > 0; left = find() {
		if time.Now().After(deadline) {
			slog.Warn("processes survive SIGKILL", "count", len(left), "first", left[0].PID)
			return false
		}
		for _, p := range left {
			_ = syscall.Kill(p.PID, syscall.SIGKILL)
		}
		time.Sleep(5 * time.Millisecond)
	}
	return true
}
