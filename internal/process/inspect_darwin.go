package process

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// Program returns the name of the file that a process runs. It is empty once the process has ended.
func Program(pid int) string {
	p, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil || p.Proc.P_stat == zombie {
		return ""
	}
	return unix.ByteSliceToString(p.Proc.P_comm[:])
}

// CatchesAbort reports whether a process has a handler for SIGABRT.
func CatchesAbort(pid int) bool {
	p, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	return err == nil && p.Proc.P_sigcatch&(1<<(syscall.SIGABRT-1)) != 0
}

// Abort sends SIGABRT. macOS writes no core files unless it has been set up to.
func Abort(pid int) error { return syscall.Kill(pid, syscall.SIGABRT) }

// StderrPath is empty, since macOS gives another process's files no names.
func StderrPath(int) string { return "" }
