//go:build device

package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"tony/client"
	"tony/internal/process"
)

// These tests need an NVIDIA GPU that nothing else uses, and a python3 with CUDA builds of PyTorch, JAX and CuPy.
// They take turns, since each wants the whole device.

var libraries = []string{"torch", "jax", "cupy"}

// card is the machine's first GPU, as told by a query that tony does not make.
type card struct {
	uuid, name string
	memoryMB   int
}

func firstCard(t testing.TB) card {
	t.Helper()
	row, err := exec.Command("nvidia-smi", "-i", "0", "--query-gpu=uuid,name,memory.total", "--format=csv,noheader,nounits").Output()
	cells := strings.Split(strings.TrimSpace(string(row)), ", ")
	if err != nil || len(cells) != 3 {
		t.Fatalf("these tests need an NVIDIA GPU, and nvidia-smi gives %q, %v", row, err)
	}
	memoryMB, _ := strconv.Atoi(cells[2])
	return card{cells[0], cells[1], memoryMB}
}

// deviceVariables keep the machine's own, which may say where CUDA is, and make one GPU the pool.
func deviceVariables(t testing.TB, gpu card) []string {
	return append(os.Environ(), "TONY_HOME="+t.TempDir(), "CUDA_VISIBLE_DEVICES="+gpu.uuid, "NO_GCE_CHECK=true", "TPU_SKIP_MDS_QUERY=1")
}

func deviceUser(t *testing.T) (user, card) {
	gpu := firstCard(t)
	return user{t: t, env: deviceVariables(t, gpu), flags: []string{"--local"}}, gpu
}

func (u user) onGPU(args ...string) *command {
	return u.start("submit", append([]string{"--workers", "1", "--gpus", "1", "--memory", "8g"}, args...)...)
}

// orders is the folder that obey.py reads.
type orders struct {
	t   *testing.T
	dir string
}

func (o orders) give(role, state string, memoryMB int) {
	draft := filepath.Join(o.dir, "draft")
	check(o.t, os.WriteFile(draft, fmt.Append(nil, state, " ", memoryMB), 0o644))
	check(o.t, os.Rename(draft, filepath.Join(o.dir, role)))
}

func (o orders) obeyedBy(u user, args ...string) *command {
	return u.onGPU(append(args, "--src_dir", "testdata/device", "--", "python3", "obey.py", o.dir)...)
}

// awaitGPU waits for the sample of a task's one GPU to be as wanted.
func (u user) awaitGPU(id, task, what string, wanted func(client.GPU) bool) (gpu client.GPU) {
	u.t.Helper()
	defer func() { u.t.Logf("%s is at %+v", task, gpu) }()
	eventually(u.t, what, func() bool {
		var load client.Load
		check(u.t, json.Unmarshal([]byte(u.run(0, "top", id, task, "--json").stdout.String()), &load))
		if now := load.Tasks[0].Now; now != nil && len(now.GPUs) == 1 {
			gpu = now.GPUs[0]
		}
		return gpu.Name != "" && wanted(gpu)
	})
	return gpu
}

// hasTaken allows for CUDA's context, and for what obey.py multiplies.
func hasTaken(gpu client.GPU, memoryMB int) bool {
	return gpu.MemoryBytes>>20 >= int64(memoryMB) && gpu.MemoryBytes>>20 < int64(memoryMB)+1536
}

func TestDeviceFiguresAreTrue(t *testing.T) {
	u, gpu := deviceUser(t)
	o := orders{t, t.TempDir()}
	o.give("worker", "busy", 4096)
	job := o.obeyedBy(u, "--conf", "tony.task.metrics-interval-ms=1000")
	id := job.id()
	job.prints(`has 1 ` + gpu.uuid + ` ` + regexp.QuoteMeta(gpu.name) + `$`)
	seen := u.awaitGPU(id, "worker:0", "top shows the work", func(g client.GPU) bool { return g.Utilization >= 90 && hasTaken(g, 4096) })
	if seen.Name != gpu.name || seen.MemoryTotalBytes != int64(gpu.memoryMB)<<20 || seen.BAR1Percent < 0 ||
		math.Abs(seen.MemoryPercent-100*float64(seen.MemoryBytes)/float64(seen.MemoryTotalBytes)) > 1 {
		t.Errorf("top shows %+v of %+v", seen, gpu)
	}
	t.Log("\n", &u.run(0, "top", id).stdout)
	inventory := u.run(0, "gpus")
	inventory.prints(`^0 +` + regexp.QuoteMeta(gpu.name) + ` +used +(9\d|100)% .* ` + id + ` worker:0$`)
	t.Log("\n", &inventory.stdout)
	u.onGPU("--", "true").exits(0).says(`shares GPU 0 with another task, since too few are free`)

	o.give("worker", "idle", 1024)
	u.awaitGPU(id, "worker:0", "top shows the rest", func(g client.GPU) bool { return g.Utilization == 0 && hasTaken(g, 1024) })
	u.run(0, "kill", id)
	s := u.status(id)
	if used := s.Tasks[0].Usage; used.GPUUtilization.Max < 90 || used.GPUMemory.Max < seen.MemoryPercent || used.GPUGaps > 0 {
		t.Errorf("history has %+v", used)
	}
	if hours := s.Usage.Roles[0].GPUTime; hours.Used <= 0 || hours.Idle <= 0 || hours.Unmeasured > 0 {
		t.Errorf("the hours are %+v", hours)
	}
	t.Log(u.portal().shows("/api/v1/usage", `"usedHours": ?0\.0*[1-9]`))
	if next := u.onGPU("--", "true").exits(0); strings.Contains(next.stderr.String(), "warning") {
		next.fail("the GPU was not given back")
	}
}

func TestDeviceTrainsTheExamples(t *testing.T) {
	u, _ := deviceUser(t)
	for name, c := range map[string]struct {
		args  []string
		shows string
	}{
		"pytorch":  {[]string{"--framework", "pytorch", "--src_dir", "../examples/pytorch-ddp", "--", "python3", "train.py"}, `NCCL version`},
		"torchrun": {[]string{"--framework", "torchrun", "--src_dir", "../examples/pytorch-ddp", "--", "torchrun", "train.py"}, `NCCL version`},
		"jax":      {[]string{"--framework", "jax", "--shell_env", "JAX_PLATFORMS=cuda", "--src_dir", "../examples/jax", "--", "python3", "train.py"}, `rank 0 of 1`},
		"sharing": {[]string{"--conf_file", "../examples/pytorch-sharing/tony.xml", "--src_dir", "../examples/pytorch-sharing", "--", "python3", "train.py", "--checkpoints", "file://" + t.TempDir()},
			`evaluator:0\] on cuda:0, with a GPU memory share of 0\.2$(?s:.*)checkpoint 200 scores 0\.0`},
	} {
		t.Run(name, func(t *testing.T) {
			u.t = t
			job := u.with("NCCL_DEBUG=VERSION").onGPU(c.args...).exits(0)
			job.prints(c.shows)
			first, _ := strconv.ParseFloat(job.prints(`step 0 loss (\S+)`), 64)
			last, _ := strconv.ParseFloat(job.prints(`(?s:.*)step \d+ loss (\S+)`), 64)
			if last >= first/5 {
				job.fail("the loss did not fall")
			}
		})
	}
}

func TestDeviceIsHiddenFromARoleWithoutGPUs(t *testing.T) {
	for _, library := range libraries {
		t.Run(library, func(t *testing.T) {
			u, _ := deviceUser(t)
			job := u.onGPU("--src_dir", "testdata/device", "--conf", "tony.reader.instances=1", "--conf", "tony.reader.command=python3 fill.py "+library,
				"--conf", "tony.application.stop-on-failure-jobtypes=reader", "--", "sleep", "60").exits(255)
			job.prints(`took 0 MiB`)
			if library != "jax" { // it falls back on the CPU, and then knows no such backend
				job.says(`it found no GPU`, `ask for GPUs, with tony.reader.gpus`)
			}
		})
	}
}

func TestDeviceMemoryIsHeldToAShare(t *testing.T) {
	for _, library := range libraries {
		t.Run(library, func(t *testing.T) {
			u, gpu := deviceUser(t)
			job := u.onGPU("--conf", "tony.worker.gpu-memory-share=0.25", "--src_dir", "testdata/device", "--", "python3", "fill.py", library).exits(255)
			took, _ := strconv.Atoi(job.prints(`took (\d+) MiB`))
			if t.Logf("it took %d MiB of %d", took, gpu.memoryMB); took > gpu.memoryMB/4 || took < gpu.memoryMB/4-1024 {
				t.Error("that is not a quarter")
			}
			job.says(`it ran out of GPU memory`, `raise tony.worker.gpu-memory-share`)
		})
	}
}

func TestDeviceMemoryRunsOut(t *testing.T) {
	for _, library := range libraries {
		t.Run(library, func(t *testing.T) {
			u, _ := deviceUser(t)
			u.onGPU("--src_dir", "testdata/device", "--", "python3", "fill.py", library).exits(255).says(`it ran out of GPU memory`, `try: +use smaller batches`)
		})
	}
}

func TestDeviceThatIsIdleEndsItsJob(t *testing.T) {
	u, _ := deviceUser(t)
	o := orders{t, t.TempDir()}
	o.give("worker", "busy", 1024)
	job := o.obeyedBy(u, "--conf", "tony.task.metrics-interval-ms=1000", "--conf", "tony.idle-gpus.warn-after=4s", "--conf", "tony.idle-gpus.stop-after=12s")
	job.prints(`is busy`)
	time.Sleep(14 * time.Second)
	if job.running.Err() != nil {
		job.fail("a busy job was stopped")
	}
	before := len(job.stderr.String()) // it may have been warned while PyTorch loaded
	o.give("worker", "idle", 1024)
	job.exits(255).says(`stopped because its GPU was idle \(under 5% busy\) for 12s`)
	if !strings.Contains(job.stderr.String()[before:], "warning: the job's GPU has been idle") {
		job.fail("no warning came first")
	}
}

// The interval is the default one, since a device's figures lag by up to a second.
func TestDeviceGuestMakesWay(t *testing.T) {
	const interval = 5 * time.Second
	u, gpu := deviceUser(t)
	o := orders{t, t.TempDir()}
	o.give("worker", "busy", 1024)
	o.give("guest", "busy", 4096)
	job := o.obeyedBy(u, "--conf", "tony.guest.instances=1", "--conf", "tony.guest.colocate-with=worker", "--conf", "tony.guest.class=opportunistic")
	job.prints(`worker:0\] is busy`)
	u.awaitGPU(job.id(), "worker:0", "the owner is seen at work", func(g client.GPU) bool { return g.Utilization >= 90 })
	o.give("worker", "idle", 1024)
	guest := job.pid(`guest:0\] process (\d+)`)
	stopped := func() bool {
		found := process.Family(func(p process.Info) bool { return p.PID == guest })
		return len(found) > 0 && found[0].Stopped
	}
	// lasts tells for how long a state holds, up to a limit.
	lasts := func(limit time.Duration, state func() bool) time.Duration {
		began := time.Now()
		for state() && time.Since(began) < limit {
			time.Sleep(20 * time.Millisecond)
		}
		return time.Since(began).Round(10 * time.Millisecond)
	}
	working := func() bool { return !stopped() }

	u.awaitGPU(job.id(), "guest:0", "top shows the guest's own memory", func(g client.GPU) bool { return g.Utilization >= 90 && hasTaken(g, 4096) })
	u.awaitGPU(job.id(), "worker:0", "top shows the owner's own memory", func(g client.GPU) bool { return g.Utilization >= 90 && hasTaken(g, 1024) })
	for _, quiet := range []time.Duration{11 * time.Second, 2500 * time.Millisecond, 4 * time.Second} {
		if worked := lasts(quiet, working); worked < quiet {
			t.Errorf("the guest was stopped after %s, for its own load", worked)
		}
		o.give("worker", "busy", 1024)
		yielded := lasts(patience, working)
		if rested := lasts(interval/2, stopped); rested < interval/2 {
			t.Errorf("beside a busy owner, the guest went on after %s", rested)
		}
		o.give("worker", "idle", 1024)
		t.Logf("the guest stopped %s after the owner became busy, and went on %s after it became idle", yielded, lasts(patience, stopped))
	}

	o.give("worker", "idle", gpu.memoryMB*90/100-4096)
	job.says(`guest:0 made way.*memory was 9\d% full`)
	o.give("worker", "idle", 1024)
	job.prints(`(?s)guest:0\] process.*guest:0\] process.*guest:0\] is busy`)
}
