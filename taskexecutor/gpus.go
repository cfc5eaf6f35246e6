package taskexecutor

import (
	"bytes"
	"context"
	"encoding/xml"
	"fmt"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"tony/conf"
	"tony/internal/api"
)

// The first two are TonY's.
const (
	gpuToolLimit   = 10 * time.Second
	maxGPUFailures = 10
	maxGPUReport   = 4 << 20
)

// gpuTool asks nvidia-smi. A node without it has no GPU figures, and nothing else goes wrong.
type gpuTool struct {
	family   *family
	env      environment
	sampling conf.Sampling
	// failures counts those in a row.
	failures int
}

func (g *gpuTool) sample(ctx context.Context) []api.GPU {
	if !g.sampling.GPUs || g.failures >= maxGPUFailures {
		return nil
	}
	report, err := g.run(ctx)
	var gpus []api.GPU
	if err == nil {
		gpus, err = parseGPUs(report, g.env)
	}
	if err == nil {
		g.failures = 0
	} else if g.failures++; g.failures == 1 && ctx.Err() == nil {
		slog.Warn("cannot sample the GPUs; see tony.gpu-exec-path", "error", err)
	}
	return gpus
}

func (g *gpuTool) find() (string, error) {
	configured := g.sampling.GPUTool
	if info, err := os.Stat(configured); err == nil && !info.IsDir() {
		return filepath.Abs(configured)
	}
	return lookPath("nvidia-smi", strings.TrimPrefix(configured+":"+g.env["PATH"], ":")+":/usr/bin:/bin:/usr/local/nvidia/bin")
}

func (g *gpuTool) run(ctx context.Context) ([]byte, error) {
	program, err := g.find()
	if err != nil {
		return nil, err
	}
	return g.family.ask(ctx, gpuToolLimit, g.env, maxGPUReport, program, "-x", "-q")
}

type gpuMemory struct {
	Total string `xml:"total"`
	Used  string `xml:"used"`
	Free  string `xml:"free"`
}

func (m gpuMemory) percent() float64 {
	used, free := quantity(m.Used), quantity(m.Free)
	if used < 0 || free < 0 || used+free == 0 {
		return api.Unmeasured
	}
	return 100 * used / (used + free)
}

// quantity reads "41 %" or "16280 MiB". Anything else, such as N/A, is unmeasured.
func quantity(text string) float64 {
	digits, _, _ := strings.Cut(strings.TrimSpace(text), " ")
	if n, err := strconv.ParseFloat(digits, 64); err == nil && n >= 0 && n < math.MaxInt32 {
		return n
	}
	return api.Unmeasured
}

// parseGPUs reads the output of nvidia-smi -x -q. That lists every device that the container may
// open, so those that the task's CUDA_VISIBLE_DEVICES hides are left out.
func parseGPUs(report []byte, env environment) (gpus []api.GPU, err error) {
	var log struct {
		XMLName xml.Name `xml:"nvidia_smi_log"`
		GPUs    []struct {
			Name        string    `xml:"product_name"`
			UUID        string    `xml:"uuid"`
			Utilization string    `xml:"utilization>gpu_util"`
			Memory      gpuMemory `xml:"fb_memory_usage"`
			BAR1        gpuMemory `xml:"bar1_memory_usage"`
		} `xml:"gpu"`
	}
	if err := xml.NewDecoder(bytes.NewReader(report)).Decode(&log); err != nil {
		return nil, fmt.Errorf("nvidia-smi printed no whole report, but %.200q", bytes.TrimSpace(report))
	}
	visible, limited := env["CUDA_VISIBLE_DEVICES"]
	for index, g := range log.GPUs {
		if limited && !slices.ContainsFunc(strings.Split(visible, ","), func(name string) bool {
			name = strings.TrimSpace(name)
			return name == strconv.Itoa(index) || (strings.HasPrefix(name, "GPU-") && strings.HasPrefix(g.UUID, name))
		}) {
			continue
		}
		gpus = append(gpus, api.GPU{
			Index: index, Name: strings.TrimSpace(g.Name), Utilization: quantity(g.Utilization),
			MemoryBytes: int64(max(0, quantity(g.Memory.Used))) << 20, MemoryTotalBytes: int64(max(0, quantity(g.Memory.Total))) << 20,
			MemoryPercent: g.Memory.percent(), BAR1Percent: g.BAR1.percent(),
		})
	}
	return gpus, nil
}
