package taskexecutor

import (
	"context"
	"log/slog"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"tony/internal/process"
)

const (
	// killLimit bounds the wait after SIGKILL, which a process stuck in a driver can ignore.
	killLimit = 3 * time.Second
	killPause = 5 * time.Millisecond
)

// stop sends every member SIGTERM, and SIGKILL after the grace period, or as soon as the lease ends.
// Visitors get no grace, since an interactive shell ignores SIGTERM.
func (f *family) stop(leased context.Context, grace time.Duration) {
	graceful, cancel := context.WithTimeout(leased, grace)
	defer cancel()
	if graceful.Err() == nil && !f.deserted(false) {
		f.evictVisitors()
		for _, p := range f.list(false) {
			_ = syscall.Kill(p.PID, syscall.SIGTERM) // it may have just ended
			_ = syscall.Kill(p.PID, syscall.SIGCONT)
		}
		for _, reaped := f.reaped.Get(); graceful.Err() == nil && !f.deserted(false); _, reaped = f.reaped.Get() {
			select {
			case <-reaped:
			case <-time.After(time.Second): // where orphans are not adopted, nothing tells us
			case <-graceful.Done():
			}
		}
	}
	f.lingering = !f.kill(true, killLimit)
}

// awaitDeparted reports whether the members that outlasted stop have gone within a limit.
func (f *family) awaitDeparted(limit time.Duration) bool {
	f.lingering = f.lingering && !f.kill(false, limit)
	return !f.lingering
}

// close kills the last visitors, and whatever they have started.
func (f *family) close() {
	gone := f.kill(true, killLimit)
	f.mu.Lock()
	defer f.mu.Unlock()
	if gone && len(f.visitors) == 0 {
		f.watchdog.standDown()
	}
}

// kill looks again after each round, since a process can fork while it is being listed.
func (f *family) kill(withVisitors bool, limit time.Duration) (gone bool) {
	for began := time.Now(); !f.deserted(withVisitors); {
		if time.Since(began) > limit {
			slog.Warn("processes survive SIGKILL", "count", len(f.list(withVisitors)))
			return false
		}
		f.children(withVisitors, killWithGroup)
		for _, p := range f.list(withVisitors) {
			_ = syscall.Kill(p.PID, syscall.SIGKILL)
		}
		if f.reap(); !f.deserted(withVisitors) {
			time.Sleep(max(killPause, time.Since(began)/20))
		}
	}
	return true
}

// deserted is exact where orphans are adopted: whatever lives descends from a child of ours, and a
// child stays in view until we reap it. A list of all processes can miss one that keeps forking.
func (f *family) deserted(withVisitors bool) bool {
	if !f.adopts {
		return len(f.list(withVisitors)) == 0
	}
	none := true
	f.children(withVisitors, func(int) { none = false })
	return none
}

func (f *family) children(withVisitors bool, visit func(pid int)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	visitors := sessionsOf(f.visitors)
	for pid := range process.Children() {
		if session, _ := unix.Getsid(pid); pid != f.watchdog.pid && !f.lodgers.own(pid) && (withVisitors || !slices.Contains(visitors, session)) {
			visit(pid)
		}
	}
}

// list gives the command's live processes, parents before their children.
func (f *family) list(withVisitors bool) []process.Info {
	f.mu.Lock()
	self, watchdog, sessions, excluded := os.Getpid(), f.watchdog.pid, sessionsOf(f.current), sessionsOf(f.visitors)
	lodgers := slices.Clone(f.lodgers)
	f.mu.Unlock()
	if withVisitors {
		sessions, excluded = append(sessions, excluded...), nil
	}
	return f.find(func(p process.Info) bool {
		return (p.Parent == self && p.PID != watchdog && !lodgers.own(p.PID) && !slices.Contains(excluded, p.Session)) || slices.Contains(sessions, p.Session)
	})
}

// find looks only below the executor if none can get away, since a gang's executors on one node all stop at once.
func (f *family) find(matches func(process.Info) bool) []process.Info {
	if f.adopts {
		return process.FamilyWithin(os.Getpid(), matches)
	}
	return process.Family(matches)
}

func (f *family) inSessions(ids []int) []process.Info {
	return f.find(func(p process.Info) bool { return slices.Contains(ids, p.Session) })
}

func (f *family) evictVisitors() {
	f.mu.Lock()
	sessions := sessionsOf(f.visitors)
	f.mu.Unlock()
	f.killSessions(sessions...)
}

// killSessions does not wait, since nvidia-smi may be stuck in the driver. What it misses goes with the command.
func (f *family) killSessions(ids ...int) {
	if len(ids) > 0 {
		for _, p := range f.inSessions(ids) {
			killWithGroup(p.PID)
		}
	}
}

// killWithGroup spares only our own group, which others may share. No fork gets out of a signal to a group.
func killWithGroup(pid int) {
	group, err := syscall.Getpgid(pid)
	if err == nil && group > 1 && group != syscall.Getpgrp() {
		_ = syscall.Kill(-group, syscall.SIGKILL)
	}
	_ = syscall.Kill(pid, syscall.SIGKILL)
}
