package process

import (
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Fuse is a timer in the kernel that kills this process, even while it is stopped or starved.
type Fuse struct{ timer int32 }

// NewFuse returns one that is not lit.
func NewFuse() (*Fuse, error) {
	// This is struct sigevent, whose zero notify asks for a signal.
	event := struct {
		value          uintptr
		signal, notify int32
		_              [64]byte
	}{signal: int32(syscall.SIGKILL)}
	f := &Fuse{}
	if _, _, errno := unix.Syscall(unix.SYS_TIMER_CREATE, uptimeClock, uintptr(unsafe.Pointer(&event)), uintptr(unsafe.Pointer(&f.timer))); errno != 0 {
		return nil, errno
	}
	return f, nil
}

// Set names the [Uptime] at which to die, or with zero none. A nil Fuse does nothing.
func (f *Fuse) Set(at time.Duration) {
	if f != nil {
		setting := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(at))}
		_, _, _ = unix.Syscall6(unix.SYS_TIMER_SETTIME, uintptr(f.timer), unix.TIMER_ABSTIME, uintptr(unsafe.Pointer(&setting)), 0, 0, 0)
	}
}
