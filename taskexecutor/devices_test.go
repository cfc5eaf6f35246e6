package taskexecutor

import (
	"os"
	"strings"
	"testing"

	"tony/conf"
	"tony/internal/api"
	"tony/internal/nvidia"
	"tony/internal/nvidia/nvidiatest"
	"tony/internal/process"
)

// withGPUs makes the scene a cluster's container with one GPU, on a node that has more.
func (s *scene) withGPUs(count int) (*nvidiatest.Tool, []nvidia.Device) {
	tool, err := nvidiatest.Install(s.t.TempDir(), count)
	must(s.t, err)
	devices, err := nvidia.List(s.t.Context(), tool.Dir)
	must(s.t, err)
	s.ticket.GPUs, s.ticket.AssignGPUs, s.ticket.Sampling = 1, true, conf.Sampling{GPUs: true, GPUTool: tool.Dir}
	s.ticket.Storage.Hadoop = &conf.Hadoop{}
	return tool, devices
}

const showsGPUs = `echo -n "${CUDA_VISIBLE_DEVICES-all}" >seen; echo $$ >pid; exec sleep 600`

func TestAContainerWaitsForTheGPUsOfOneThatIsDying(t *testing.T) {
	s := newScene(t)
	tool, devices := s.withGPUs(2)
	staying, err := nvidia.Take(devices, 1)
	defer staying.Release()
	dying, dyingErr := nvidia.Take(devices, 1)
	must(t, err, dyingErr)
	s.start()
	eventually(t, "a second look at the devices", func() bool { return len(tool.Calls()) > 4 })
	dying.Release()
	s.master.runs(api.Order{}, showsGPUs)
	if s.pid("pid"); s.read("seen") != tool.UUID(1) || s.master.hears(0, api.Running).Note != "" {
		t.Errorf("the task sees %s", s.read("seen"))
	}
}

func TestAContainerWithFewerGPUsThanItsGrantSaysSo(t *testing.T) {
	s := newScene(t)
	s.withGPUs(1)
	s.ticket.GPUs = 2
	s.training(showsGPUs)
	if note := s.master.hears(0, api.Running).Note; s.read("seen") != "all" || !strings.Contains(note, "was granted 2 GPUs, and sees 1") {
		t.Errorf("the task sees %s, and says %q", s.read("seen"), note)
	}
}

func TestAJobCannotHideItsGPUsFromTheSite(t *testing.T) {
	s := newScene(t)
	tool, _ := s.withGPUs(2)
	s.ticket.ContainerEnv, s.ticket.Sampling.Binding, s.ticket.Sampling.Interval = []string{"CUDA_VISIBLE_DEVICES="}, true, patience
	must(t, tool.Set(nvidiatest.Load{Device: 0, MemoryMB: 2048}))
	s.training(showsGPUs)
	gpus := s.master.awaits("a sample", func(r api.Report) bool { return r.Reading != nil }).Reading.Sample.GPUs
	if s.read("seen") != "" || len(gpus) != 1 || gpus[0].Index != 1 {
		t.Errorf("the task sees %q, and the sample has %+v", s.read("seen"), gpus)
	}
}

func TestOnlyWholeDevicesAreAssigned(t *testing.T) {
	all := []nvidia.Device{{UUID: "GPU-a", MIG: true}, {UUID: "N/A"}, {UUID: "GPU-c"}}
	for granted, unclaimable := range map[int]bool{1: false, 2: true, 3: true} {
		e := &executor{ticket: api.Ticket{GPUs: granted}}
		if want := e.wantedDevices(all); want.unclaimable != unclaimable || len(want.pool) != 1 || want.seen != 3 {
			t.Errorf("for %d GPUs, got %+v", granted, want)
		}
	}
}

func TestALodgerCannotNameOtherDevicesThanItsHosts(t *testing.T) {
	t.Setenv("CONTAINER_ID", api.LodgerID("container_1_0001_01_000002", "guest"))
	e := &executor{workdir: workdir{base: environment{nvidia.VisibleVariable: "GPU-a,GPU-b", gpuCountVariable: "2"}}}
	e.assignDevices()
	for own, want := range map[string]string{"0": "GPU-a,GPU-b", "": "", "-1": "-1"} {
		env := e.workdir.environment(api.Process{Env: []string{nvidia.VisibleVariable + "=" + own}})
		if env[nvidia.VisibleVariable] != want || env[gpuListVariable] != "0,1" {
			t.Errorf("%q became %v", own, env)
		}
	}
}

func TestATaskThatSharesAGPUIsChargedItsOwnMemory(t *testing.T) {
	const foreign = 1<<22 + 1 // above any id that Linux gives
	self, parent := os.Getpid(), os.Getppid()
	for name, c := range map[string]struct {
		processes []nvidia.Process
		want      int64
	}{
		"beside another":       {[]nvidia.Process{{PID: self, MemoryBytes: 10}, {PID: parent, MemoryBytes: 50}}, 10},
		"before it has begun":  {[]nvidia.Process{{PID: parent, MemoryBytes: 50}}, 0},
		"without figures":      {[]nvidia.Process{{PID: self, MemoryBytes: api.Unmeasured}}, 60},
		"in another namespace": {[]nvidia.Process{{PID: foreign, MemoryBytes: 50}}, 60},
		"without a list":       {nil, 60},
	} {
		device := nvidia.Device{GPU: api.GPU{MemoryBytes: 60, MemoryTotalBytes: 100, MemoryPercent: 60}, Processes: c.processes}
		if got := ownPart(device, []process.Info{{PID: self}}); got.MemoryBytes != c.want || got.MemoryPercent != float64(c.want) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
