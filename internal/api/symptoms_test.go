package api

import (
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"pgregory.net/rapid"
)

func provoked(t *testing.T) map[string]string {
	archive, err := txtar.ParseFile("testdata/stderr.txtar")
	if err != nil {
		t.Fatal(err)
	}
	texts := map[string]string{}
	for _, file := range archive.Files {
		texts[file.Name] = string(file.Data)
	}
	return texts
}

func TestWhatRealFrameworksPrint(t *testing.T) {
	wants := map[string]struct {
		Symptom
		// shown is in the last of twenty lines.
		shown string
	}{
		"python-memory":                     {Symptom{Ailment: HostMemoryFull}, "MemoryError"},
		"numpy-memory":                      {Symptom{Ailment: HostMemoryFull}, "Unable to allocate"},
		"torch-allocator":                   {Symptom{Ailment: HostMemoryFull}, "DefaultCPUAllocator"},
		"torch-allocator-with-native-stack": {Symptom{Ailment: HostMemoryFull}, "DefaultCPUAllocator"},
		"torch-bad-alloc":                   {Symptom{Ailment: HostMemoryFull}, "bad_alloc"},
		"torchrun-child-memory":             {Symptom{Ailment: HostMemoryFull}, "[rank1]: RuntimeError"},
		"tensorflow-memory":                 {Symptom{Ailment: HostMemoryFull}, "OOM when allocating"},
		"jax-memory":                        {Symptom{Ailment: HostMemoryFull}, "JAX has removed"},
		"torch-loader-killed":               {Symptom{Ailment: ProcessKilled}, "exited unexpectedly"},
		"torch-shm":                         {Symptom{Ailment: SharedMemoryFull}, "shared memory"},
		"torch-save-full":                   {Symptom{Ailment: CheckpointCut}, "unexpected pos"},
		"python-disk-full":                  {Symptom{Ailment: DiskFull}, "Errno 28"},
		"python-library":                    {Symptom{MissingLibrary, "libcudnn.so.9"}, "cannot open"},
		"python-module":                     {Symptom{MissingModule, "transformers"}, "No module"},
		"python-m":                          {Symptom{MissingModule, "deepspeed"}, "No module"},
		"transformers-no-model":             {Symptom{Ailment: MissingModel}, "offline mode"},
		"torch-cpu-build":                   {Symptom{Ailment: NoCUDABuild}, "not compiled"},
		"torchrun-child-silent":             {Symptom{}, "exitcode: 3"},
		"torch-store-alone":                 {Symptom{Ailment: RanksNeverMet}, "1/2 clients"},
		"torch-no-store":                    {Symptom{Ailment: RanksNeverMet}, "DistNetworkError"},
		"gloo-peer-stuck":                   {Symptom{Ailment: CollectiveTimeout}, "Timed out"},
		"gloo-monitored-barrier":            {Symptom{Ailment: CollectiveTimeout}, "Timed out"},
		"gloo-peer-died":                    {Symptom{Ailment: PeerGone}, "reset by peer"},
		"horovod-peer-died":                 {Symptom{Ailment: PeerGone}, "HorovodAllreduce"},
		"jax-peer-died":                     {Symptom{Ailment: PeerGone}, ""},
		"tensorflow-peer-died":              {Symptom{Ailment: PeerGone}, "CollectiveReduce"},
		"xgboost-peer-died":                 {Symptom{Ailment: PeerGone}, "Poll error"},
	}
	texts := provoked(t)
	if len(texts) != len(wants) {
		t.Errorf("there are %d samples for %d cases", len(texts), len(wants))
	}
	for name, stderr := range texts {
		exit, want := Exit{Code: 1, Stderr: stderr}, wants[name]
		if victim := want.isVictims(); exit.Symptom() != want.Symptom || exit.LostPeer() != victim || (exit.Raised() == victim && name != "python-m") {
			t.Errorf("%s: got %v from %+v", name, exit.Symptom(), exit.lastWords())
		}
		_, shown := ReadStderr(stderr, 20)
		if lines := strings.Split(shown, "\n"); len(lines) > 20 || !strings.Contains(lines[len(lines)-1], want.shown) || (exit.lastWords().Raised && !strings.Contains(shown, `File "`)) {
			t.Errorf("%s shows:\n%s", name, shown)
		}
	}
}

func traceback(message string) string {
	return "Traceback (most recent call last):\n  File \"train.py\", line 1, in <module>\n    step()\n" + message + "\n"
}

// These need a GPU or a cluster. They follow the libraries' sources, and public reports of them.
func TestMessagesThatWereNotProvoked(t *testing.T) {
	const advice = "\nCUDA kernel errors might be asynchronously reported at some other API call.\nFor debugging consider passing CUDA_LAUNCH_BLOCKING=1"
	const frames = "\nException raised from checkTimeout at ProcessGroupNCCL.cpp:632 (most recent call first):\nframe #0: c10::Error::Error() + 0x96\n"
	for message, want := range map[string]Symptom{
		"torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB":                                          {Ailment: DeviceMemoryFull},
		"RuntimeError: CUDA error: out of memory" + advice:                                                                {Ailment: DeviceMemoryFull},
		"RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`":                        {Ailment: DeviceMemoryFull},
		"cupy.cuda.memory.OutOfMemoryError: Out of memory allocating 1,024 bytes (allocated so far: 0 bytes).":            {Ailment: DeviceMemoryFull},
		"RuntimeError: cuDNN error: CUDNN_STATUS_ALLOC_FAILED":                                                            {Ailment: DeviceMemoryFull},
		"jax.errors.JaxRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate 16.00GiB.":                {Ailment: DeviceMemoryFull},
		"errors_impl.ResourceExhaustedError: Graph execution error:\n\nOOM when allocating tensor by allocator GPU_0_bfc": {Ailment: DeviceMemoryFull},
		"RuntimeError: CUDA error: uncorrectable ECC error encountered" + advice:                                          {Ailment: DeviceFault},
		"RuntimeError: CUDA error: uncorrectable NVLink error detected during the execution":                              {Ailment: DeviceFault},
		"RuntimeError: GPU has fallen off the bus":                                                                        {Ailment: DeviceFault},
		"RuntimeError: CUDA error: device-side assert triggered" + advice:                                                 {},
		"RuntimeError: The NVIDIA driver on your system is too old (found version 11080). Please update":                  {DriverTooOld, "11080"},
		"ImportError: libcuda.so.1: cannot open shared object file: No such file or directory":                            {Ailment: NoDevice},
		"OSError: The DiskSpace quota of /user/alice is exceeded: quota = 1024 B":                                         {Ailment: StoreFull},
		"OSError: [Errno 122] Disk quota exceeded":                                                                        {Ailment: DiskFull},

		"torch.distributed.DistBackendError: NCCL error\nLast error:\nError while creating shared memory segment /dev/shm/nccl-a (size 9), error: No space left on device (28)": {Ailment: SharedMemoryFull},
		"torch.distributed.DistBackendError: NCCL error in: NCCLUtils.cpp:77, remote process exited or there was a network error\nLast error:\nsocketProgress":                  {Ailment: PeerGone},
		"terminate called after throwing an instance of 'c10::DistBackendError'\n  what():  Watchdog caught collective operation timeout" + strings.Repeat(frames, 30):          {Ailment: CollectiveTimeout},
	} {
		if exit := (Exit{Code: 1, Stderr: traceback(message)}); exit.Symptom() != want || exit.BrokenDevice() != (want.Ailment == DeviceFault) {
			t.Errorf("got %v from %s", exit.Symptom(), message)
		}
	}
}

func TestOnlyTheErrorThatEndedTheCommandCounts(t *testing.T) {
	const handling = "\nDuring handling of the above exception, another exception occurred:\n\n"
	memory, reset, own := traceback("MemoryError"), traceback("RuntimeError: Connection reset by peer"), traceback("ValueError: bad label")
	ranked := func(text string) string {
		return "[rank0]: " + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n[rank0]: ") + "\n"
	}
	for name, c := range map[string]struct {
		stderr string
		want   Ailment
	}{
		"a caught exception, then another":         {memory + own, Unrecognised},
		"a caught exception, then a message":       {memory + "the loss is NaN\n", Unrecognised},
		"a caught exception, then a rank's":        {memory + ranked(reset), PeerGone},
		"a caught reset":                           {reset + own, Unrecognised},
		"a warning":                                {"UserWarning: libcudnn.so.9: cannot open shared object file\n", Unrecognised},
		"a warning, then an exception":             {"W0000 CUDA_ERROR_OUT_OF_MEMORY\n" + own, Unrecognised},
		"a fallback that fails":                    {traceback("ModuleNotFoundError: No module named 'apex'") + handling + own, Unrecognised},
		"an exception of a name without Error":     {memory + traceback("KeyboardInterrupt"), Unrecognised},
		"a barrier in a finally clause":            {own + handling + reset, Unrecognised},
		"a crash after a reset":                    {reset + handling + own, PeerGone},
		"an abort on the way out":                  {own + "F1226 client.h:80] another task died\n", Unrecognised},
		"an abort that says nothing":               {memory + "terminate called without an active exception\n", HostMemoryFull},
		"a destructor's exception":                 {memory + "Exception ignored in: <function f>\n" + reset, HostMemoryFull},
		"chatter on the way out":                   {memory + strings.Repeat("wandb: syncing\n", 40) + " 5%|#  | 1/20\ntraining failed\n", HostMemoryFull},
		"a script that ran the real one":           {memory + traceback("subprocess.CalledProcessError: Command 'x' returned non-zero exit status 1."), HostMemoryFull},
		"a tool's last line":                       {"cp: error writing 'x': No space left on device\n", DiskFull},
		"a tool's earlier line":                    {"cp: error writing 'x': No space left on device\nbad flag\n", Unrecognised},
		"a data loader whose worker's socket went": {reset + handling + traceback("RuntimeError: DataLoader worker (pid 1) is killed by signal: Killed."), ProcessKilled},
	} {
		if exit := (Exit{Code: 1, Stderr: c.stderr}); exit.Symptom().Ailment != c.want || exit.LostPeer() != c.want.isVictims() {
			t.Errorf("%s: got %v from %+v", name, exit.Symptom(), exit.lastWords())
		}
	}
	stopped := traceback("torch.distributed.elastic.multiprocessing.api.SignalException: Process 1 got signal: 15")
	if (Exit{Code: 1, Stderr: stopped}).Raised() {
		t.Error("a torchrun that was told to stop counts as having crashed")
	}
}

func TestAnyStderrIsShownAsSomeOfItsOwnLines(t *testing.T) {
	pieces := []string{"", " ", "\r", "[rank1]: ", "terminate called ", "ImportError: ", "Exception ignored"}
	texts := provoked(t)
	for _, name := range []string{"torchrun-child-memory", "torch-loader-killed", "torch-save-full"} {
		pieces = append(pieces, strings.Split(texts[name], "\n")...)
	}
	rapid.Check(t, func(t *rapid.T) {
		stderr, n := strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "lines"), "\n"), rapid.IntRange(0, 8).Draw(t, "n")
		words, shown := ReadStderr(stderr, n)
		if all, _ := ReadStderr(stderr, 1000); all != words || strings.Count(shown, "\n") >= max(1, n) || (n == 0 && shown != "") {
			t.Fatalf("%+v, and %q", words, shown)
		}
		for line := range strings.SplitSeq(shown, "\n") {
			if !strings.Contains(stderr, line) {
				t.Fatalf("%q is made up", line)
			}
		}
	})
}

func TestAMessageOfSeveralLines(t *testing.T) {
	const raised = "Traceback (most recent call last):\n  File \"train.py\", line 1, in <module>\n"
	marked := "[rank0]: " + strings.ReplaceAll(raised, "\n", "\n[rank0]: ") + "ValueError: bad label\n[rank0]: Use one of these\n"
	if !(Exit{Code: 1, Stderr: marked}).Raised() {
		t.Error("the second line of a rank's error was taken for later output")
	}
	unmarked := raised + "OSError: We couldn't connect to 'https://huggingface.co' to load the files\nCheck your internet connection\n"
	if got := (Exit{Code: 1, Stderr: unmarked}).Symptom(); got.Ailment != MissingModel {
		t.Errorf("got %v", got)
	}
}
