package api

import (
	"cmp"
	"regexp"
	"sync"
)

// Ailment is a kind of error that has a known remedy.
type Ailment int

// The ailments. Their numbers are saved with the master's state, so a new one goes last.
const (
	Unrecognised Ailment = iota
	DeviceFault
	DeviceMemoryFull
	SharedMemoryFull
	HostMemoryFull
	ProcessKilled
	StoreFull
	DiskFull
	CheckpointCut
	DriverTooOld
	NoDevice
	NoCUDABuild
	MissingLibrary
	MissingModule
	RanksNeverMet
	CollectiveTimeout
	PeerGone
	MissingModel
)

// Symptom is what a command's last words show. Name is the module, library or driver version, if they give one.
type Symptom struct {
	Ailment
	Name string
}

type sign struct {
	Ailment
	pattern *regexp.Regexp
}

// signs are tried in order, since a message such as NCCL's for a full /dev/shm has several.
var signs = sync.OnceValue(func() (all []sign) {
	add := func(a Ailment, pattern string) { all = append(all, sign{a, regexp.MustCompile(`(?im)` + pattern)}) }
	add(DeviceFault, `uncorrectable (?:ECC|NVLink) error|ECC_?uncorrectable|NVLink_?uncorrectable|f[ae]ll(?:en)? off the bus|\bGPU is lost`)
	add(DeviceMemoryFull, `(?:CUDA|HIP)(?: error:| failure(?: \d+)?)? '?out of memory|CUDA_ERROR_OUT_OF_MEMORY|cudaErrorMemoryAllocation|cudaMalloc (?:retry )?failed`+
		`|CU\w+_STATUS_\w*ALLOC(?:ATION)?_FAILED|OOM when allocating.*GPU|ResourceExhaustedError:.*failed to allocate memory|RESOURCE_EXHAUSTED: (?:Out of memory while trying|Failed) to allocate`+
		`|cupy\.cuda\.memory\.OutOfMemoryError`)
	add(SharedMemoryFull, `unable to allocate shared memory|unable to write to file </torch_|(?:out of|insufficient) shared memory|creating shared memory segment /dev/shm`+
		`|/dev/shm.*No space left|No space left.*/dev/shm`)
	add(HostMemoryFull, `^(?:[\w.]+\.)?(?:_Array|Arrow)?MemoryError\b|std::bad_alloc|DefaultCPUAllocator: (?:can't allocate|not enough) memory|\[Errno 12\]`+
		`|OOM when allocating.*allocator (?:mkl)?cpu|RESOURCE_EXHAUSTED: Out of memory allocating`)
	add(ProcessKilled, `is killed by signal: Killed|terminated with signal SIGKILL|died with <Signals.SIGKILL|failed \(exitcode: -9\)`)
	add(StoreFull, `[DN]SQuotaExceededException|The (?:DiskSpace|NameSpace) quota .*is exceeded|could only be (?:replicated|written) to 0`)
	add(DiskFull, `No space left on device|Disk quota exceeded`)
	add(CheckpointCut, `inline_container\.cc.*unexpected pos|PytorchStreamWriter failed writing`)
	add(DriverTooOld, `driver on your system is too old \(found version (\d+)|CUDA driver version is insufficient|cudaErrorInsufficientDriver`)
	add(NoDevice, `Found no NVIDIA driver|No CUDA GPUs are available|no CUDA-capable device|lib(?:cuda|nvidia-ml)\.so[\d.]*: cannot open shared`)
	add(NoCUDABuild, `Torch not compiled with CUDA`)
	add(MissingLibrary, `(lib[\w+.-]{1,80}\.so[\d.]{0,20}): cannot open shared object|(lib[\w+-]{1,80}\.so)\S* not found in the system path`)
	add(MissingModule, `No module named '?([\w.]{1,200})`)
	add(MissingModel, `We couldn't connect to '[^']{1,200}' to load|LocalEntryNotFoundError:`)
	add(RanksNeverMet, `Timed out after \d+ seconds waiting for clients|client socket has timed out|RendezvousTimeoutError`)
	add(CollectiveTimeout, `collective (?:operation )?timeout|Timed out waiting \d+ms for|failed to pass monitoredBarrier|wait timeout after \d+ms|Error: Socket Timeout|Poll timeout|Barrier timed out`)
	// A crash takes its peers down with it, and they can be quicker to exit.
	add(PeerGone, `connection ?(?:reset|closed|refused|aborted)|broken ?pipe|closed by (?:remote )?peer|socket closed|Connection was likely closed`+
		`|remote process exit|NCCL communicator was aborted|Rendezvous(?:Connection|Closed)Error|Horovod has been shut down`+
		`|Collective ops is aborted|failed to connect to all addresses|another task died|heartbeat timeout|stopped sending heartbeats`+
		`|Poll (?:error condition|hung up)|failed to send message to node|there is no socket to node`)
	return all
})

func symptomOf(words string) Symptom {
	for _, s := range signs() {
		if match := s.pattern.FindStringSubmatch(words); match != nil {
			return Symptom{s.Ailment, cmp.Or(match[1:]...)}
		}
	}
	return Symptom{}
}

// isVictims is true of what is, as a rule, another task's fault.
func (a Ailment) isVictims() bool {
	return a == RanksNeverMet || a == CollectiveTimeout || a == PeerGone
}

// Symptom reads only the error that ended the command, and no warning or caught exception before it.
func (e Exit) Symptom() Symptom { return e.lastWords().Symptom }

// LostPeer reports whether the command seems to have died of another's death, or of waiting for another.
func (e Exit) LostPeer() bool { return e.lastWords().LostPeer }

// BrokenDevice reports whether the command died of a fault in a GPU, which is the node's and not the job's.
func (e Exit) BrokenDevice() bool { return e.Code != 0 && e.Symptom().Ailment == DeviceFault }

// Raised reports whether the command ended in an error of its own, even if it was stopped before it could exit.
func (e Exit) Raised() bool {
	words := e.lastWords()
	return e.Code != 0 && words.Raised && !words.LostPeer
}

func (e Exit) lastWords() LastWords {
	if e.LastWords != nil {
		return *e.LastWords
	}
	if e.Stderr == "" {
		return LastWords{}
	}
	words, _ := ReadStderr(e.Stderr, 0)
	return words
}
