package taskexecutor

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"tony/internal/api"
	"tony/internal/process"
)

// escapees ignore SIGTERM, and have no session, variable or parent in common with the command. Each
// holds the write end of the pipe "lifeline", so its end shows that all are gone, whatever their ids by then.
const escapees = `exec 3>lifeline; trap '' TERM
away() { (setsid env -i "$@" </dev/null >/dev/null 2>&1 19<&- &); }
away sh -c 'echo $$ >hidden; exec sleep 60'
away sh -c 'echo $$ >frozen; kill -STOP $$'
away perl -MPOSIX -e 'open F, ">hopping"; print F $$; close F; while (time < $^T + 60) { exit if fork; setsid }'
away sh -c 'echo $$ >breeding; for i in $(seq 6000); do setsid sleep 5 & sleep 0.01; done'
echo $$ >pid; sleep 60`

func linuxOnly(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux lets a process keep track of all its descendants")
	}
}

// escape runs the escapees, and returns a test of whether they are all gone.
func (s *scene) escape() (gone func() bool) {
	must(s.t, syscall.Mkfifo(s.path("lifeline"), 0o600))
	lifeline, err := syscall.Open(s.path("lifeline"), syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	must(s.t, err)
	s.t.Cleanup(func() { _ = syscall.Close(lifeline) })
	s.ticket.StopGrace = 100 * time.Millisecond
	s.training(escapees)
	for _, name := range []string{"hidden", "frozen", "hopping", "breeding"} {
		s.pid(name)
	}
	gone = func() bool {
		n, err := syscall.Read(lifeline, make([]byte, 1))
		return n == 0 && err == nil
	}
	if gone() {
		s.t.Fatal("nothing holds the lifeline")
	}
	return gone
}

// watchdog waits for one other than old.
func (s *scene) watchdog(old int) (pid int) {
	eventually(s.t, "a watchdog", func() bool {
		for _, p := range process.Family(func(p process.Info) bool { return p.Parent == s.executor.Process.Pid }) {
			if words, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", p.PID)); p.PID != old && strings.HasSuffix(string(words), "\x00watchdog\x00") {
				if pid = p.PID; strings.Contains(string(words), "tony") || strings.Contains(string(words), s.executor.Path) {
					s.t.Errorf("killing the executor by name would kill %q too", words)
				}
			}
		}
		return pid > 0
	})
	return pid
}

func TestNoProcessLivesIntoTheNextEpoch(t *testing.T) {
	linuxOnly(t)
	s := newScene(t)
	gone := s.escape()
	s.master.order(api.Order{Epoch: 1})
	if s.master.hears(1, api.Registered); !gone() {
		t.Error("something is left")
	}
}

func TestNoProcessOutlivesAKilledExecutor(t *testing.T) {
	linuxOnly(t)
	for name, before := range map[string]func(*scene){
		"with its process group": func(*scene) {},
		"after its watchdog": func(s *scene) {
			first := s.watchdog(0)
			must(s.t, syscall.Kill(first, syscall.SIGKILL))
			s.watchdog(first)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			gone := s.escape()
			before(s)
			must(t, syscall.Kill(-s.executor.Process.Pid, syscall.SIGKILL))
			eventually(t, "all are gone", gone)
		})
	}
}

func TestTheKernelEndsARanksGroupWhenNobodyElseCan(t *testing.T) {
	linuxOnly(t)
	s := newScene(t)
	child := s.training(`trap '' TERM IO HUP; sleep 60 19<&- & echo $! >pid; wait`)
	must(t, s.executor.Process.Signal(syscall.SIGSTOP), syscall.Kill(s.watchdog(0), syscall.SIGKILL), s.executor.Process.Kill())
	eventually(t, "the command's child is gone", func() bool { return !alive(child) })
}

func TestASweepRefusesWhatCouldMatchStrangers(t *testing.T) {
	marker := fmt.Sprint(markerPrefix, uint64(minTag))
	for _, arguments := range [][]string{{}, {"NO_SUCH=VARIABLE"}, {markerPrefix + "12345"}, {markerPrefix}, {marker, "-7"}, {marker, "x"}} {
		if _, _, err := ParseSweep(arguments); err == nil {
			t.Errorf("%q is taken", arguments)
		}
	}
}
