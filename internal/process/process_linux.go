package process

import (
	"bytes"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Measurable says that an Info has figures.
const Measurable = true

// PeakResident returns the most bytes that a process, or one that it waited for, ever held.
func PeakResident(usage *syscall.Rusage) int64 { return usage.Maxrss << 10 }

// uptimeClock counts the time that the machine was suspended, which Go's own does not.
const uptimeClock = unix.CLOCK_BOOTTIME

// AdoptOrphans makes this process the parent of any descendant whose own parent dies, so that
// none can slip away by forking twice.
func AdoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// Dependent returns the attributes of a child that is killed when this process dies.
func Dependent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// HasVariable reports whether a process was started with the given NAME=VALUE.
func HasVariable(pid int, pair string) bool {
	environ, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	return err == nil && bytes.Contains(append([]byte{0}, environ...), []byte("\x00"+pair+"\x00"))
}
