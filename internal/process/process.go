// Package process covers what differs between systems in finding, binding and trimming processes.
package process

import (
	"context"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// lowPriority gets a tenth of a contested processor, which is enough to save a checkpoint.
const lowPriority = 10

// Born stands for the start of this process.
var Born = time.Now()

// Info places a process among the others.
type Info struct {
	PID, Parent, Session int
	// Stopped says that a signal has suspended it.
	Stopped bool
	// CPU includes the children that it has waited for. It and the bytes of memory are zero unless Measurable.
	CPU               time.Duration
	Resident, Virtual int64
}

// ExitCode gives a status as a shell does: 128 plus the number of a fatal signal.
func ExitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// Uptime reads a clock that nobody can set, and that runs on while the machine is suspended.
func Uptime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(uptimeClock, &now) // every kernel that runs Go has it
	return time.Duration(now.Nano())
}

// Family returns the live processes that match, and all their descendants.
func Family(matches func(Info) bool) []Info { return familyAmong(list(), matches) }

// FamilyWithin is [Family] for processes that are known to be in root's [Tree], and costs as little as that.
func FamilyWithin(root int, matches func(Info) bool) []Info { return familyAmong(Tree(root), matches) }

func familyAmong(all []Info, matches func(Info) bool) []Info {
	var family []Info
	children := map[int][]Info{}
	for _, p := range all {
		if matches(p) {
			family = append(family, p)
		} else {
			children[p.Parent] = append(children[p.Parent], p)
		}
	}
	for i := 0; i < len(family); i++ {
		family = append(family, children[family[i].PID]...)
	}
	return family
}

// Tree returns a live process and all its descendants, parents first. Unlike [Family], it mostly reads
// nothing of the machine's other processes.
func Tree(root int) []Info {
	if tree, whole := walk(root); whole {
		return tree
	}
	return Family(func(p Info) bool { return p.PID == root })
}

// StayLean calls [ShedMemory] once start-up has had its time, and then at an interval until ctx ends,
// for the pages that rare work brings back, such as a TLS handshake.
func StayLean(ctx context.Context, startUp, interval time.Duration) {
	for pause := startUp; ; pause = interval {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
			ShedMemory()
		}
	}
}
