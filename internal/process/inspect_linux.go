package process

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Program returns the name of the file that a process runs, whatever it calls itself. It is empty once the process has begun to exit.
func Program(pid int) string {
	path, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
	if err != nil {
		return ""
	}
	return filepath.Base(path)
}

// CatchesAbort reports whether a process has a handler for SIGABRT.
func CatchesAbort(pid int) bool {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "\nSigCgt:\t")
	mask, _, _ := strings.Cut(rest, "\n")
	caught, _ := strconv.ParseUint(mask, 16, 64)
	return caught&(1<<(syscall.SIGABRT-1)) != 0
}

// Abort sends SIGABRT to a process's main thread, and forbids a core file.
func Abort(pid int) error {
	// A limit of 0 would not stop a program that cores are piped to. It stays if it is in force already.
	_ = unix.Prlimit(pid, unix.RLIMIT_CORE, &unix.Rlimit{Cur: 1, Max: 1}, nil)
	return unix.Tgkill(pid, pid, syscall.SIGABRT)
}

// StderrPath opens whatever a process has as its stderr.
func StderrPath(pid int) string { return fmt.Sprintf("/proc/%d/fd/2", pid) }
