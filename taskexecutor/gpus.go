package taskexecutor

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"syscall"
	"time"

	"tony/conf"
	"tony/internal/api"
	"tony/internal/nvidia"
	"tony/internal/process"
)

// The first two are TonY's.
const (
	gpuToolLimit   = 10 * time.Second
	maxGPUFailures = 10
	maxGPUReport   = 4 << 20
)

// gpuTool asks nvidia-smi. A node without it has no GPU figures, and nothing else goes wrong.
type gpuTool struct {
	family *family
	reader *nvidia.Reader
	env    environment
	// configured is the value of tony.gpu-exec-path.
	configured string
	limit      time.Duration
}

// gpuTool may be called once the devices are assigned.
func (e *executor) gpuTool() gpuTool { return e.gpuToolIn(e.workdir.environment(api.Process{})) }

// gpuToolIn leaves the job's variables out where the site acts on the figures.
func (e *executor) gpuToolIn(env environment) gpuTool {
	if e.ticket.Sampling.Binding {
		env = maps.Clone(e.workdir.base)
	}
	return gpuTool{e.family, &e.devices.reader, env, e.ticket.Sampling.GPUTool, gpuToolLimit}
}

// all returns the devices that the container may open.
func (g gpuTool) all(ctx context.Context) ([]nvidia.Device, error) {
	return g.reader.Read(func(args []string) ([]byte, error) { return g.run(ctx, args) })
}

// devices returns those that the task sees, with every process on them.
func (g gpuTool) devices(ctx context.Context) ([]nvidia.Device, error) {
	devices, err := g.all(ctx)
	if value, limited := g.env[nvidia.VisibleVariable]; limited {
		devices = nvidia.Visible(devices, value)
	}
	return devices, err
}

// loads returns how busy each process keeps the devices. It fails where pmon is not supported.
func (g gpuTool) loads(ctx context.Context, devices []nvidia.Device) ([]nvidia.Load, error) {
	table, err := g.run(ctx, nvidia.PmonArgs(devices))
	if err != nil {
		return nil, err
	}
	return nvidia.ParsePmon(table)
}

func (g gpuTool) run(ctx context.Context, args []string) ([]byte, error) {
	program, err := nvidia.Find(g.configured, g.env["PATH"])
	if err != nil {
		return nil, err
	}
	return g.family.ask(ctx, g.limit, g.env, maxGPUReport, append([]string{program}, args...)...)
}

// gpuSampler gives the meter its GPU figures, until the tool has failed too often.
type gpuSampler struct {
	tool    gpuTool
	enabled bool
	// housed says that the task is a lodger, or may have some.
	housed bool
	// failures counts those in a row.
	failures int
}

func (e *executor) newGPUSampler(env environment) *gpuSampler {
	housed := isLodger() || e.ticket.Lending.Yielding != (conf.Yielding{})
	return &gpuSampler{tool: e.gpuToolIn(env), enabled: e.ticket.Sampling.GPUs, housed: housed}
}

func (s *gpuSampler) sample(ctx context.Context) (gpus []api.GPU) {
	if !s.enabled || s.failures >= maxGPUFailures {
		return nil
	}
	devices, err := s.tool.devices(ctx)
	if err == nil {
		s.failures = 0
	} else if s.failures++; s.failures == 1 && ctx.Err() == nil {
		slog.Warn("cannot sample the GPUs; see tony.gpu-exec-path", "error", err)
	}
	own := sync.OnceValue(s.tool.family.commandProcesses)
	for _, d := range devices {
		if s.housed || nvidia.Claims(d) > 1 {
			d.GPU = ownPart(d, own())
		}
		gpus = append(gpus, d.GPU)
	}
	return gpus
}

// commandProcesses leaves out lodgers and tools, which have sessions of their own.
func (f *family) commandProcesses() []process.Info {
	f.mu.Lock()
	sessions := sessionsOf(f.current)
	f.mu.Unlock()
	return f.inSessions(sessions)
}

// ownPart counts only the memory of some processes, unless the driver gives no figures by process,
// or names them by the ids of another namespace.
func ownPart(d nvidia.Device, own []process.Info) api.GPU {
	var bytes int64
	known := false
	for _, p := range d.Processes {
		if slices.ContainsFunc(own, func(o process.Info) bool { return o.PID == p.PID }) {
			if p.MemoryBytes < 0 {
				return d.GPU
			}
			bytes += p.MemoryBytes
		}
		known = known || (p.MemoryBytes >= 0 && !errors.Is(syscall.Kill(p.PID, 0), syscall.ESRCH))
	}
	if known && d.MemoryTotalBytes > 0 {
		d.MemoryBytes, d.MemoryPercent = bytes, 100*float64(bytes)/float64(d.MemoryTotalBytes)
	}
	return d.GPU
}
