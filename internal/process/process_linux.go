package process

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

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

func list() (all []Info) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, err := os.ReadFile("/proc/" + entry.Name() + "/stat")
		// The fields follow the command's name, which may hold anything.
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		const state, parent, session, threads = 0, 1, 3, 17
		// A zombie with more threads is still running, or still giving back its memory and GPUs.
		if err != nil || len(fields) <= threads || (fields[state] == "Z" && fields[threads] == "1") {
			continue
		}
		p := Info{PID: pid}
		p.Parent, _ = strconv.Atoi(fields[parent])
		p.Session, _ = strconv.Atoi(fields[session])
		all = append(all, p)
	}
	return all
}
