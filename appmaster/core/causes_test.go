package core

import (
	"strings"
	"testing"

	"tony/conf"
	"tony/internal/api"
)

func TestRemediesNameWhatIsWrong(t *testing.T) {
	role := conf.Role{Name: "worker", Processes: 4, Size: conf.Size{MemoryMB: 2048, GPUs: 2}}
	for _, c := range []struct {
		code         int
		stderr, want string
	}{
		{1, "MemoryError", "code 1: it ran out of host memory | raise tony.worker.memory above 2g"},
		{134, "terminate called after throwing an instance of 'std::bad_alloc'", "SIGABRT (exit code 134): it ran out of host memory"},
		{139, "MemoryError", "SIGSEGV (exit code 139) | look for a mismatch"},
		{1, "RuntimeError: CUDA out of memory.", "GPU memory | 4 processes share 2 GPUs"},
		{127, "a.out: error while loading shared libraries: libcudart.so.12: cannot open shared object file", "the CUDA library libcudart.so.12 is missing"},
		{1, "ImportError: libcurl.so.4: cannot open shared object file", ": the library libcurl.so.4 is missing"},
		{1, "RuntimeError: The NVIDIA driver on your system is too old (found version 11080).", "supports up to CUDA 11.8"},
		{1, "ModuleNotFoundError: No module named 'yaml'", "no module yaml | install it in an environment"},
		{1, "RuntimeError: Timed out waiting 9ms for recv operation to complete", "| set tony.application.hang-timeout"},
		{1, "OSError: We couldn't connect to 'https://huggingface.co' to load the files", "out of reach | download it with hf download"},
		{1, "ValueError: bad label", "code 1 | " + readStderr},
	} {
		why := commandFailure(api.Exit{Code: c.code, Stderr: c.stderr}, conf.Job{}, role)
		if got := why.cause + " | " + why.remedy; !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s", c.stderr, got)
		}
	}
}

func TestACommandThatWasSlowToExitStillHasItsCause(t *testing.T) {
	why := raisedThenStopped(api.Exit{Code: 143, Stopped: true, Stderr: "MemoryError"}, conf.Job{}, conf.Role{Name: "worker"})
	if !strings.HasSuffix(why.cause, "exiting: it ran out of host memory") {
		t.Error(why)
	}
}

func TestATaskThatFillsItsShareOfAGPUIsToldOfTheShare(t *testing.T) {
	why := commandFailure(api.Exit{Code: 1, Stderr: "RuntimeError: CUDA out of memory."}, conf.Job{}, conf.Role{Name: "eval", GPUShare: 0.25})
	if !strings.HasPrefix(why.remedy, "raise tony.eval.gpu-memory-share above 0.25; or use smaller") {
		t.Error(why)
	}
}

func TestAnExecutorThatEndsByItselfIsQuoted(t *testing.T) {
	const launch = "[2026-01-05 09:00:00.000]Exception from container-launch.\nContainer id: c\nExit code: 1\n\nLast 4096 bytes of stderr :\n2026/01/05 08:59:00 INFO started the command\n"
	for _, c := range []struct {
		status     int
		log, after string
	}{
		{1, "tony: node7 has had no answer for 25s\n\n", "(status 1): node7 has had no answer for 25s"},
		{2, "fatal error: runtime: out of memory\n\ngoroutine 1:\n", "(status 2): fatal error: runtime: out of memory"},
		{2, "panic: close of closed channel\n", "(status 2): panic: close of closed channel"},
		{1, "", "(status 1): Exception from container-launch."},
		{api.StatusMemory, "tony: of no account\n", "-104): Exception from container-launch."},
	} {
		if why := containerFailure(Completed{ExitStatus: c.status, Diagnostics: launch + c.log}, conf.Role{}); !strings.HasSuffix(why.cause, c.after) {
			t.Errorf("%q: got %s", c.log, why.cause)
		}
	}
}
