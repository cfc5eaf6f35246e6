package taskexecutor

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"tony/internal/api"
)

func TestAContainerTakesAnotherName(t *testing.T) {
	s := newScene(t).start()
	// It stands by in the first epoch, so the log begins with no marker.
	if r := s.master.hears(0, api.Registered); r.Task != worker(2) {
		t.Errorf("it registers as %s", r.Task)
	}
	for i, task := range []api.TaskID{worker(2), worker(2), worker(1)} {
		s.master.runs(api.Order{Epoch: leap + i, Task: task, Restarts: i + 1}, fmt.Sprintf("echo run %d | tee $TONY_OUTPUT_DIR/model >&2", i))
		if r := s.master.hears(leap+i, api.Exited); r.Task != task || r.Exit.Code != 0 {
			t.Errorf("%s ends with %+v", r.Task, r.Exit)
		}
	}
	const want = "run 0\n\n--- tony: restart 2 ---\nrun 1\n\n--- tony: restart 3, as worker:1 (above is worker:2) ---\nrun 2\n"
	if got := s.read("logs/" + api.StderrLog); got != want {
		t.Errorf("the log is %q", got)
	}
	// An epoch that runs nothing has no results, whatever the folder still holds.
	s.master.order(api.Order{Epoch: 2 * leap, Task: worker(0), Action: api.Stop})
	if r := s.master.hears(2*leap, api.Exited); r.Task != worker(0) || !r.Exit.Stopped {
		t.Errorf("%s ends with %+v", r.Task, r.Exit)
	}
	if got := s.read("results/worker-2/model") + s.read("results/worker-1/model") + s.read("results/worker-0/model"); got != "run 1\nrun 2\n" {
		t.Errorf("the results are %q", got)
	}
	s.master.order(api.Order{Action: api.Leave, Epoch: 3 * leap})
	if r := s.master.hears(2*leap, api.Left); r.Task != worker(0) {
		t.Errorf("it leaves as %s", r.Task)
	}
}

func TestANewEpochWaitsForTheOldCommand(t *testing.T) {
	s := newScene(t)
	pid := s.training(`trap 'sleep 0.2; touch saved; exit' TERM; echo $$ >pid; while :; do sleep 0.05; done`)
	s.master.order(api.Order{Epoch: leap, Task: worker(0)})
	r := s.master.awaits("the new epoch", func(r api.Report) bool { return r.Epoch == leap })
	if alive(pid) || absent(s.path("saved")) || r.Task != worker(0) || r.Exit != nil {
		t.Errorf("the old command is alive (%t), or had no grace, or shows in %+v", alive(pid), r)
	}
}

func TestAFailureTellsOfAFolderThatIsGone(t *testing.T) {
	s := newScene(t).start()
	// The results' folder brings the path back before each later command.
	for epoch, c := range []struct {
		script string
		lost   bool
	}{{"false", false}, {`mv "$PWD" "$PWD.deleted"; false`, true}, {"false", true}, {"true", false}} {
		s.master.runs(api.Order{Epoch: epoch}, c.script)
		if exit := s.master.hears(epoch, api.Exited).Exit; exit.FolderLost != c.lost {
			t.Errorf("epoch %d ends with %+v", epoch, exit)
		}
	}
}

func TestPortsAreKeptOrSaidToBeLost(t *testing.T) {
	s := newScene(t).start()
	first := s.master.runs(api.Order{}, "true")
	s.master.hears(0, api.Exited)
	// As a server does that dies with a connection open, this leaves one in TIME_WAIT.
	address := fmt.Sprint("127.0.0.1:", first.Ports.Task)
	listener, err := net.Listen("tcp", address)
	must(t, err)
	peer, err := net.Dial("tcp", address)
	must(t, err)
	conn, err := listener.Accept()
	must(t, err)
	must(t, conn.Close(), peer.Close(), listener.Close())

	if again := s.master.runs(api.Order{Epoch: 1, KeepPorts: true}, "true"); again.Ports != first.Ports {
		t.Errorf("%+v became %+v", first.Ports, again.Ports)
	}
	s.master.hears(1, api.Exited)
	thief, err := net.Listen("tcp", address)
	must(t, err)
	defer thief.Close()
	s.master.order(api.Order{Epoch: 2, KeepPorts: true})
	if exit := s.master.hears(2, api.Exited).Exit; !exit.PortLost || !strings.Contains(exit.Error, fmt.Sprint(first.Ports.Task)) {
		t.Errorf("the exit is %+v", exit)
	}
	if fresh := s.master.runs(api.Order{Epoch: 3}, "true"); fresh.Ports.Task == first.Ports.Task {
		t.Error("the lost port is offered again")
	}
}
