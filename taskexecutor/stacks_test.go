package taskexecutor

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"pgregory.net/rapid"

	"tony/e2e/lab"
	"tony/internal/api"
)

func TestActivityFollowsOutputAndTheProgressFile(t *testing.T) {
	s := newScene(t)
	s.ticket.WatchHangs = true
	s.training(`echo $$ >pid; until [ -e step ]; do sleep 0.02; done
		while :; do if [ -e step ]; then bash step; rm step; fi; sleep 0.02; done`)
	// later returns the activity in a report that was made after this call.
	later := func() int64 {
		before, _ := s.master.reports.Get()
		eventually(t, "two more reports", func() bool { all, _ := s.master.reports.Get(); return len(all) >= len(before)+2 })
		all, _ := s.master.reports.Get()
		return all[len(all)-1].Activity
	}
	for _, step := range []string{"echo out", "echo err >&2", "touch $TONY_PROGRESS_FILE", "touch $TONY_PROGRESS_FILE", "echo 1 >$TONY_PROGRESS_FILE"} {
		before := later()
		if later() != before {
			t.Errorf("there is activity before %q", step)
		}
		must(t, os.WriteFile(s.path("next"), []byte(step), 0o644), os.Rename(s.path("next"), s.path("step")))
		eventually(t, "activity after "+step, func() bool { return absent(s.path("step")) && later() != before })
	}
}

// hanging is stuck in the way that its first argument names. Its second names a file for its id.
const hanging = `import ctypes, multiprocessing, os, signal, subprocess, sys, threading, time
def ready() -> None:
    threading.Thread(target=time.sleep, args=(600,), daemon=True).start()
    open(sys.argv[2], "w").write(str(os.getpid()))
def asleep() -> None:
    ready(); time.sleep(600)
def with_gil() -> None:
    ready(); ctypes.PyDLL(None).sleep(600)
def deaf() -> None:
    ready(); signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGABRT]); time.sleep(600)
def with_helpers() -> None:
    pool = multiprocessing.get_context("fork").Pool(2); pool.map(time.sleep, [0.1, 0.1], 1); asleep()
def launcher() -> None:
    subprocess.run([sys.executable, sys.argv[0], "asleep", sys.argv[2]])
globals()[sys.argv[1]]()
`

const (
	inMain    = `File "hang.py", line 15, in <module>` + "\n"
	inAsleep  = inMain + `File "hang.py", line 6, in asleep`
	inWithGIL = inMain + `File "hang.py", line 8, in with_gil`
)

// hang starts a rank for each script, and waits until each has written the file that $ID names.
func (s *scene) hang(scripts ...string) (pids []int) {
	s.ticket.WatchHangs = true
	must(s.t, os.WriteFile(s.path("hang.py"), []byte(hanging), 0o644))
	name := func(rank int) string { return "id" + strings.Repeat("+", rank) }
	for i := range scripts {
		scripts[i] = "ulimit -c unlimited; ID=" + name(i) + "; echo last words >&2; " + scripts[i]
	}
	s.start().master.runs(api.Order{}, scripts...)
	for i := range scripts {
		pids = append(pids, s.pid(name(i)))
	}
	return pids
}

func (s *scene) showsStack(want string) {
	s.t.Helper()
	s.master.order(api.Order{Action: api.Stop, Stacks: true})
	if exit := s.master.hears(0, api.Exited).Exit; exit.Stack != want || !exit.Stopped || exit.Stderr != "last words\n" {
		s.t.Errorf("the exit is %+v, want the stack\n%s", exit, want)
	}
	if cores, _ := filepath.Glob(s.path("core*")); len(cores) > 0 {
		s.t.Error("there is a core file")
	}
}

func TestStacksOfPythonProcesses(t *testing.T) {
	linuxOnly(t)
	for name, c := range map[string]struct {
		scripts []string
		want    string
		// dumps is how many the log has.
		dumps int
	}{
		"ranks agree, wherever their stderr goes": {[]string{
			"python3 hang.py asleep $ID", "python3 ./hang.py asleep $ID 2>&1 | cat", "python3 $PWD/hang.py asleep $ID 2>own.log", "python3 hang.py launcher $ID",
		}, inAsleep, 5},
		"one rank holds the GIL": {
			[]string{"python3 hang.py asleep $ID", "python3 hang.py with_gil $ID", "python3 hang.py asleep $ID"},
			"2 of 3 processes:\n" + inAsleep + "\n1 of 3 processes:\n" + inWithGIL, 3,
		},
		"helpers do not count":           {[]string{"python3 hang.py with_helpers $ID"}, inMain + `File "hang.py", line 12, in with_helpers` + "\n" + strings.TrimPrefix(inAsleep, inMain), 3},
		"the main thread blocks SIGABRT": {[]string{"python3 hang.py deaf $ID"}, inMain + `File "hang.py", line 10, in deaf`, 1},
		"py-spy fails":                   {[]string{"python3 hang.py asleep $ID"}, inAsleep, 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			if name == "py-spy fails" {
				must(t, os.Mkdir(s.path("bin"), 0o755), os.Symlink("/bin/false", s.path("bin/py-spy")))
				s.ticket.ContainerEnv = []string{"PATH=" + s.path("bin") + ":$PATH"}
			}
			s.hang(c.scripts...)
			time.Sleep(100 * time.Millisecond) // from writing its id to the next call
			s.showsStack(c.want)
			sections := strings.Split(s.read("logs/"+api.StderrLog), "--- tony: the job hangs; ")[1:]
			for _, section := range sections {
				if strings.Count(section, "Fatal Python error") != 1 || len(sections) != c.dumps {
					t.Fatalf("the log does not have %d dumps, each under its own heading", c.dumps)
				}
			}
		})
	}
}

func TestPySpyNeedsNoFaulthandlerAndSparesTheProcess(t *testing.T) {
	linuxOnly(t)
	s := newScene(t)
	spy, err := lab.Tool("py-spy")
	must(t, err)
	s.ticket.ContainerEnv = []string{"PYTHONFAULTHANDLER=", "PATH=$PATH:" + spy + "/bin"}
	must(t, os.WriteFile(s.path("spied.py"), []byte(`import ctypes, os, signal, sys, time
ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(os.getppid())) # PR_SET_PTRACER, for a node with Yama
signal.signal(signal.SIGTERM, lambda *_: sys.exit(open("saved", "w").close()))
class Trainer:
    def step(self) -> None:
        open(sys.argv[1], "w").write(str(os.getpid())); time.sleep(600)
Trainer().step()
`), 0o644))
	s.hang("exec python3 spied.py $ID --password hush")
	s.showsStack(`File "spied.py", line 7, in <module>` + "\n" + `File "spied.py", line 6, in step`)
	if log := s.read("logs/" + api.StderrLog); absent(s.path("saved")) || !strings.Contains(log, "Trainer.step (") || strings.Contains(log, "hush") {
		t.Error("the process had no grace period, or the log lacks the dump, or has the arguments")
	}
}

func TestASuspendedProcessStandsOut(t *testing.T) {
	linuxOnly(t)
	s := newScene(t)
	pid := s.hang("python3 hang.py asleep $ID")[0]
	time.Sleep(100 * time.Millisecond)
	must(t, syscall.Kill(pid, syscall.SIGSTOP))
	time.Sleep(100 * time.Millisecond)
	s.showsStack(inAsleep + "\n(suspended by a signal)")
}

func TestOnlyAProcessThatWouldShowItsStackIsAborted(t *testing.T) {
	s := newScene(t)
	const tidy = `import os, signal, sys, time; signal.signal(signal.SIGTERM, lambda *_: sys.exit(open("python-saved", "w").close())); open(sys.argv[1], "w").write(str(os.getpid())); time.sleep(600)`
	s.ticket.ContainerEnv = []string{"PYTHONFAULTHANDLER="}
	s.hang("exec python3 -c '"+tidy+"' $ID", `trap 'touch shell-saved; exit' TERM; echo $$ >$ID; sleep 600 & wait`)
	s.showsStack("")
	if absent(s.path("python-saved")) || absent(s.path("shell-saved")) || !strings.Contains(s.read("logs/"+api.StderrLog), "faulthandler is off") {
		t.Error("a process lost its grace period, or the log does not say why it has no stack")
	}
}

func TestAStackDoesNotTellWhereItsTaskRuns(t *testing.T) {
	for file, want := range map[string]string{
		"/work/./train.py": "train.py",
		"/work/venv/lib/python3.12/site-packages/torch/x.py":                   "torch/x.py",
		"/disk2/usercache/u/filecache/17/env.tar.gz/lib/python3.9/queue.py":    "queue.py",
		"/disk2/usercache/u/filecache/17/lib.zip/model.py":                     "lib.zip/model.py",
		"/disk1/appcache/application_1_2/container_e3_1_2_01_000007/a/main.py": "a/main.py",
		"/opt/app/main.py": "/opt/app/main.py",
		"<frozen runpy>":   "<frozen runpy>",
	} {
		if got := summarise([]stack{{frames: []frame{{file, "1", "f"}}}}, nil, "/work"); got != `File "`+want+`", line 1, in f` {
			t.Errorf("%s gives %s", file, got)
		}
	}
}

func TestTheRankThatOthersWaitForComesLast(t *testing.T) {
	waiting := stack{frames: []frame{{"torch/distributed/c10d.py", "1", "all_reduce"}}}
	loading := stack{frames: []frame{{"data.py", "2", "load"}}}
	if got := describe([]stack{loading, waiting, loading}); !strings.HasSuffix(got, "2 of 3 processes:\nFile \"data.py\", line 2, in load") {
		t.Error(got)
	}
}

func TestAnyDumpGivesAShortStack(t *testing.T) {
	pieces := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{
		"\n", "\nThread 1 (idle): \"MainThread\"\n", "Thread 0x1 " + abortHeading + "\n", "...\n",
		strings.Repeat("  File \"a.py\", line 3 in f\n", 9), strings.Repeat("    f (a.py:3)\n", 9),
	}))
	rapid.Check(t, func(t *rapid.T) {
		var stacks []stack
		for _, dump := range rapid.SliceOfN(rapid.SliceOf(pieces), 0, 6).Draw(t, "dumps") {
			text := strings.Join(dump, "")
			stacks = append(stacks, stack{frames: abortedFrames(text)}, stack{frames: spiedFrames(withoutCommandLine(text))})
		}
		if summary := summarise(stacks, nil, "/work"); strings.Count(summary, "\n") >= maxStacks*(maxFrames+1) {
			t.Fatal(summary)
		}
	})
}
