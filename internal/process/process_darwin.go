package process

import (
	"bytes"
	"errors"
	"iter"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// Measurable is false, since macOS tells another process's figures only through a C library.
const Measurable = false

// PeakResident returns the most bytes that a process, or one that it waited for, ever held.
func PeakResident(usage *syscall.Rusage) int64 { return usage.Maxrss }

// uptimeClock counts the time that the machine was suspended, which Go's own does not.
const uptimeClock = unix.CLOCK_MONOTONIC

// AdoptOrphans fails, since macOS has no such setting.
func AdoptOrphans() error { return errors.ErrUnsupported }

// ShedMemory does nothing, since no YARN node counts a Mac's memory.
func ShedMemory() {}

// Dependent returns the attributes of a child in its own group. macOS cannot tie its life to ours.
func Dependent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// HasVariable reports whether a process was started with the given NAME=VALUE.
func HasVariable(pid int, pair string) bool {
	arguments, err := unix.SysctlRaw("kern.procargs2", pid)
	return err == nil && bytes.Contains(arguments, []byte("\x00"+pair+"\x00"))
}

// States of a process.
const stopped, zombie = 4, 5

// Describe leaves out the processes that have ended.
func Describe(ids iter.Seq[int]) []Info {
	wanted := slices.Collect(ids)
	return slices.DeleteFunc(list(), func(p Info) bool { return !slices.Contains(wanted, p.PID) })
}

// walk fails, since macOS keeps no lists of children.
func walk(int) (tree []Info, whole bool) { return nil, false }

func list() (all []Info) {
	processes, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	for _, p := range processes {
		if pid := int(p.Proc.P_pid); pid > 0 && p.Proc.P_stat != zombie {
			session, _ := unix.Getsid(pid)
			all = append(all, Info{PID: pid, Parent: int(p.Eproc.Ppid), Session: session, Stopped: p.Proc.P_stat == stopped})
		}
	}
	return all
}
