package taskexecutor

import (
	"context"
	"errors"
	"fmt"
	"io"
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

// tripwireDescriptor is where a rank inherits its tripwire. Scripts take the numbers below 10 for themselves.
const tripwireDescriptor = 19

// family owns the command and all that descends from it, however it detaches. It reaps every
// child of this process, so nothing else here may wait for one.
type family struct {
	adopts   bool
	forkExec func(string, []string, *syscall.ProcAttr) (int, error)
	reaped   watch.Value[struct{}]
	// lingering says that something outlasted the last stop.
	lingering bool

	mu       sync.Mutex // held while starting, so that a quick exit finds its child
	watchdog *watchdog
	current  []*child
	// tripwires are pipes whose closing kills the ranks' process groups, even if the watchdog dies with us.
	tripwires []*os.File
	// visitors run beside the command, for tony exec and for nvidia-smi.
	visitors []*child
	// lodgers are children too, but no members: nothing of theirs is counted, or stopped with the command.
	lodgers lodgerProcesses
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

func newChild(pid int) *child {
	c := &child{pid: pid}
	c.running, c.exited = context.WithCancelCause(context.Background())
	return c
}

type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit code %d", int(s)) }

func (c *child) exitCode() int {
	if status, ok := errors.AsType[exitStatus](context.Cause(c.running)); ok {
		return int(status)
	}
	return api.NoCode
}

func newFamily(sweepCommand []string, tag uint64) (*family, error) {
	adoptErr := process.AdoptOrphans()
	if adoptErr != nil && !errors.Is(adoptErr, errors.ErrUnsupported) {
		slog.Warn("cannot adopt orphans, so a daemon that the task starts may outlive it", "error", adoptErr)
	}
	watchdog, err := newWatchdog(sweepCommand, tag)
	if err != nil {
		return nil, fmt.Errorf("start the watchdog: %w", err)
	}
	f := &family{adopts: adoptErr == nil, forkExec: syscall.ForkExec, watchdog: watchdog}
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
	foreign := f.lodgersChildren()
	for {
		var status syscall.WaitStatus
		var usage syscall.Rusage
		pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG, &usage)
		if pid <= 0 {
			return
		}
		if pid == f.watchdog.pid {
			if f.watchdog.pid = 0; status.Signaled() {
				slog.Warn("replaced a watchdog that was killed", "error", f.watchdog.start())
			}
			continue
		}
		if f.reapedLodger(pid, status) || slices.Contains(foreign, pid) {
			continue
		}
		for _, c := range slices.Concat(f.current, f.visitors) {
			if c.pid == pid {
				c.exited(exitStatus(process.ExitCode(status)))
			}
		}
		if at := slices.IndexFunc(f.visitors, func(c *child) bool { return c.pid == pid }); at >= 0 {
			f.visitors = slices.Delete(f.visitors, at, at+1)
			f.watchdog.guard(sessionsOf(f.current, f.visitors))
		}
		f.spent.cpu += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
		f.spent.memory = max(f.spent.memory, process.PeakResident(&usage))
	}
}

// start gives the command a session of its own, out of reach of YARN's hasty signals.
func (f *family) start(program string, words, env []string, stdout, stderr *os.File) (*child, error) {
	stdin, nullErr := os.Open(os.DevNull)
	theirs, tripwire, err := os.Pipe()
	defer closeAll(stdin, theirs)
	f.mu.Lock()
	f.tripwires = append(f.tripwires, tripwire)
	f.mu.Unlock()
	if err = errors.Join(nullErr, err); err != nil {
		return nil, err
	}
	c, err := f.spawn(&f.current, program, words, env, []*os.File{stdin, stdout, stderr, tripwireDescriptor: theirs}, false)
	if err == nil {
		_ = process.KillOnHangUp(theirs.Fd(), c.pid) // it only backs up the watchdog
	}
	return c, err
}

// visit starts a visitor. With terminal set, the first of the files becomes its controlling terminal.
func (f *family) visit(program string, words, env []string, files [3]*os.File, terminal bool) (*child, error) {
	return f.spawn(&f.visitors, program, words, env, files[:], terminal)
}

// ask runs a tool as a visitor, and returns what it prints.
func (f *family) ask(ctx context.Context, limit time.Duration, env environment, maxBytes int64, words ...string) ([]byte, error) {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	output, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer output.Close()
	tool, err := f.visit(words[0], words, env.pairs(), [3]*os.File{null, input, null}, false)
	if _ = input.Close(); err != nil {
		return nil, err
	}
	// A tool that is stuck in the driver ignores even SIGKILL, so its end is not waited for.
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		if _ = output.Close(); tool.running.Err() == nil {
			_ = syscall.Kill(-tool.pid, syscall.SIGKILL)
		}
	})()
	report, err := io.ReadAll(io.LimitReader(output, maxBytes))
	if ctx.Err() != nil {
		return nil, fmt.Errorf("%s gave no answer within %s", words[0], limit)
	}
	return report, err
}

func (f *family) spawn(among *[]*child, program string, words, env []string, files []*os.File, terminal bool) (*child, error) {
	var descriptors []uintptr
	for _, file := range files {
		descriptors = append(descriptors, file.Fd()) // a nil file leaves its number closed
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.watchdog.guard(sessionsOf(f.current, f.visitors)) // the marker covers the child until its session is named
	pid, err := f.forkExec(program, words, &syscall.ProcAttr{
		Env:   append(env, f.watchdog.marker),
		Files: descriptors,
		Sys:   &syscall.SysProcAttr{Setsid: true, Setctty: terminal},
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", program, err)
	}
	c := newChild(pid)
	*among = append(*among, c)
	f.watchdog.guard(sessionsOf(f.current, f.visitors))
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
	closeAll(f.tripwires...)
	f.current, f.tripwires = nil, nil
	f.watchdog.guard(sessionsOf(f.visitors))
}

// measure returns all the processor time used so far, and the memory held now, the executor's included.
func (f *family) measure() (now footprint) {
	// No child may be reaped meanwhile, or it would count twice or not at all.
	f.mu.Lock()
	defer f.mu.Unlock()
	self, foreign := os.Getpid(), map[int]bool{}
	for _, p := range process.Tree(self) {
		if foreign[p.Parent] || (p.Parent == self && f.lodgers.own(p.PID)) {
			foreign[p.PID] = true
			continue
		}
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
