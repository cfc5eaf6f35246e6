package process

import (
	"errors"
	"iter"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// pids gives the highest first, which are mostly the newest. So one that lives only long enough to
// fork is seen to before it has done so.
func pids() (all []int) {
	for _, name := range slices.Backward(namesIn("/proc")) {
		if name[0] > '9' {
			continue
		}
		if pid, err := strconv.Atoi(name); err == nil {
			all = append(all, pid)
		}
	}
	return all
}

func matching(matches func(pid int) bool) iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, pid := range pids() {
			if matches(pid) && !yield(pid) {
				return
			}
		}
	}
}

// Children gives this process's own, with those that it has yet to reap. None may be reaped meanwhile.
// It costs far less than [Family].
func Children() iter.Seq[int] {
	var r procReader
	// A thread that ends hands its children to another, which one reading could miss.
	first, _ := r.children(syscall.Getpid())
	if second, _ := r.children(syscall.Getpid()); len(first) > 0 && slices.Equal(first, second) {
		slices.Reverse(second)
		return slices.Values(second)
	}
	return matching(func(pid int) bool {
		return unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) == nil
	})
}

// tagLimit is the limit on file locks. Linux has not enforced it since 2.4, but still hands it down.
const tagLimit = unix.RLIMIT_LOCKS

// Tag marks this process and all that it starts with a large number. Unlike a session or a variable,
// nothing that daemons do sheds it.
func Tag(tag uint64) error {
	var limit unix.Rlimit
	if err := unix.Getrlimit(tagLimit, &limit); err != nil {
		return err
	}
	limit.Cur = tag
	return unix.Setrlimit(tagLimit, &limit)
}

// Tagged gives the processes that bear a tag, with those that wait to be reaped.
func Tagged(tag uint64) iter.Seq[int] {
	return matching(func(pid int) bool { return TagOf(pid) == tag })
}

// TagOf returns a process's tag, or 0 if it cannot be told.
func TagOf(pid int) uint64 {
	var limit unix.Rlimit
	if unix.Prlimit(pid, tagLimit, nil, &limit) != nil {
		return 0
	}
	return limit.Cur
}

// KillOnHangUp has the kernel itself kill a process group when the last writer of a pipe is gone.
// Nothing may be written to the pipe, and some process must keep this reader, or a copy, open.
func KillOnHangUp(reader uintptr, group int) error {
	_, ownerErr := unix.FcntlInt(reader, unix.F_SETOWN, -group)
	_, signalErr := unix.FcntlInt(reader, unix.F_SETSIG, int(syscall.SIGKILL))
	if err := errors.Join(ownerErr, signalErr); err != nil {
		return err
	}
	_, err := unix.FcntlInt(reader, unix.F_SETFL, unix.O_ASYNC)
	return err
}
