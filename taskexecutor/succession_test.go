package taskexecutor

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"tony/internal/api"
)

const noAnswer = "has had no answer from the application master"

func (s *scene) onShortLease() *scene {
	s.ticket.HeartbeatDeadline = deadline
	return s
}

func (m *fakeMaster) isCalledBack() {
	m.t.Helper()
	m.orders.Update(func(o *api.Orders) { o.Calls = []api.Call{{ID: 1}} })
	eventually(m.t, "an answer to the first call", func() bool { id, _ := m.answered.Get(); return id == "1" })
}

func TestACommandOutlastsItsMasters(t *testing.T) {
	s := newScene(t).onShortLease()
	s.ticket.Sampling.Interval = time.Hour // so there is only the first reading
	pid := s.training(`echo $$ >pid; until [ -e speak ]; do sleep 0.05; done; echo hello; sleep 600`)
	first := s.master
	first.isCalledBack()
	first.awaits("a reading", func(r api.Report) bool { return r.Reading != nil })
	first.frozen.Set(true)
	create(t, s.folder, "master-v1-1-1.json") // as if in the middle of a save
	s.outlastsDeadline()

	second := s.succeed(api.Checkpoint{Master: 2})
	if r := second.hears(0, api.Running); r.Task != worker(2) || r.Ports.Task == 0 || r.Reading == nil {
		t.Errorf("the new master is told only %+v", r)
	}
	first.order(api.Order{Epoch: 1, Action: api.Leave})
	first.frozen.Set(false)
	second.isCalledBack()
	create(t, s.dir, "speak")
	eventually(t, "output at the new master", func() bool { output, _ := second.output.Get(); return output == "hello\n" })

	second.die()
	third := s.succeed(api.Checkpoint{Master: 3})
	if third.hears(0, api.Running); !alive(pid) {
		t.Error("the command has ended")
	}
}

func TestTheFolderIsLeftAloneWhileTheMasterAnswers(t *testing.T) {
	s := newScene(t)
	must(t, os.RemoveAll(s.folder))
	pid := s.training(stubborn)
	eventually(t, "ten reports", func() bool { all, _ := s.master.reports.Get(); return len(all) > 10 })
	if !alive(pid) {
		t.Fatal("the command has ended")
	}
	s.master.die()
	if s.givesUp("the job's folder is gone"); alive(pid) {
		t.Error("the command outlives its job")
	}
}

func TestACommandDiesWithItsLease(t *testing.T) {
	for name, c := range map[string]struct {
		arrange func(*scene)
		says    string
	}{
		"no folder":      {func(s *scene) { s.ticket.Succession = api.Succession{} }, "for 1.5s"},
		"no NodeManager": {func(s *scene) { _ = s.node.Close() }, "the NodeManager is gone too"},
		"the limit":      {func(s *scene) { s.ticket.Succession.Limit = 2 * time.Second }, "for 2s"},
		"a folder that hangs": {func(s *scene) {
			must(s.t, syscall.Mkfifo(filepath.Join(s.folder, "master-v1-1-1.json"), 0o600))
		}, "for 1.5s"},
		"a damaged folder": {func(s *scene) { create(s.t, s.folder, "master-v1-1-7.json") }, "damaged"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t).onShortLease()
			c.arrange(s)
			pid := s.training(stubborn)
			s.master.frozen.Set(true)
			if s.givesUp(noAnswer, c.says); alive(pid) {
				t.Error("the command is alive")
			}
			s.lacks("termed", "results")
		})
	}
}

func TestAnEpochEndsWithoutAMaster(t *testing.T) {
	s := newScene(t).onShortLease()
	pid := s.training(stubborn)
	s.master.die()
	s.save(api.Checkpoint{Master: 1, Sequence: 1, Renewed: map[string]int{"worker:2": 1}})
	eventually(t, "SIGTERM", func() bool { return !absent(s.path("termed")) })
	eventually(t, "an end to an hour's grace", func() bool { return !alive(pid) })
	s.outlastsDeadline()
	s.lacks("results")

	next := s.succeed(api.Checkpoint{Master: 2, Epoch: leap})
	if r := next.hears(0, api.Exited); !r.Exit.Stopped || r.Exit.Code != 128+int(syscall.SIGKILL) || !strings.Contains(r.Note, "were not uploaded") {
		t.Errorf("the exit is %+v, with the note %q", r.Exit, r.Note)
	}
	next.runs(api.Order{Epoch: leap, Task: worker(2), Restarts: 1}, "exit 3")
	if exit := next.hears(leap, api.Exited).Exit; exit.Code != 3 {
		t.Errorf("the container is of no more use: %+v", exit)
	}
	eventually(t, "an upload", func() bool { return !absent(s.path("results/worker-2/model")) })
}

func TestAnExitIsKeptForTheNextMaster(t *testing.T) {
	s := newScene(t)
	pid := s.training(`echo $$ >pid; until [ -e end ]; do sleep 0.05; done; echo oops >&2; exit 7`)
	s.master.die()
	create(t, s.dir, "end")
	eventually(t, "the command's end", func() bool { return !alive(pid) })
	if exit := s.succeed(api.Checkpoint{Master: 2}).hears(0, api.Exited).Exit; exit.Code != 7 || exit.Stopped || !strings.Contains(exit.Stderr, "oops") {
		t.Errorf("the exit is %+v", exit)
	}
}

func TestALateAnswerRevivesNothing(t *testing.T) {
	s := newScene(t).onShortLease()
	pid := s.training(stubborn)
	must(t, s.executor.Process.Signal(syscall.SIGSTOP))
	time.Sleep(deadline)
	must(t, s.executor.Process.Signal(syscall.SIGCONT))
	if s.givesUp(noAnswer); alive(pid) {
		t.Error("the command is alive")
	}
}

func TestAFrozenExecutorsCommandDiesWithItsLeaseToo(t *testing.T) {
	linuxOnly(t)
	s := newScene(t).onShortLease()
	pid := s.training(stubborn)
	must(t, s.executor.Process.Signal(syscall.SIGSTOP))
	eventually(t, "the command's end", func() bool { return !alive(pid) })
}

func TestTheFirstContact(t *testing.T) {
	t.Run("has its own limit, though the folder can be read", func(t *testing.T) {
		s := newScene(t)
		s.ticket.FirstContactTimeout = time.Second
		s.save(api.Checkpoint{Master: 1, Sequence: 1, Address: s.master.address()})
		s.master.die()
		if s.start().givesUp(noAnswer, "for 1s", "firewall"); s.looks.Load() == 0 {
			t.Error("it never looked")
		}
	})
	t.Run("may be with a later master, in a later epoch", func(t *testing.T) {
		s := newScene(t).onShortLease()
		s.master.die()
		s.start().outlastsDeadline()
		next := s.succeed(api.Checkpoint{Master: 2, Epoch: leap})
		next.runs(api.Order{Epoch: leap, Task: worker(1), Restarts: 4}, "exit 3")
		if r := next.hears(leap, api.Exited); r.Task != worker(1) || r.Exit.Code != 3 || s.read("logs/"+api.StderrLog) != "" {
			t.Errorf("%s ends with %+v", r.Task, r.Exit)
		}
	})
}
