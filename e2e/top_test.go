package e2e

import (
	"encoding/json"
	"os"
	"testing"

	"tony/client"
	"tony/history"
)

// twoGPUs stands in for nvidia-smi, since the test cluster's GPUs are only counted.
const twoGPUs = `#!/bin/sh
[ "$*" = "-x -q" ] || exit 2
gpu() { echo "<gpu><product_name>Test GPU</product_name><utilization><gpu_util>$1 %</gpu_util></utilization>
<fb_memory_usage><total>1024 MiB</total><used>$2 MiB</used><free>$((1024 - $2)) MiB</free></fb_memory_usage>
<bar1_memory_usage><used>1 MiB</used><free>9 MiB</free></bar1_memory_usage></gpu>"; }
echo "<nvidia_smi_log>$(gpu 90 768)$(gpu 30 256)</nvidia_smi_log>"`

func TestUseOfResourcesIsShownAndKept(t *testing.T) {
	everywhere(t, func(t *testing.T, u user) {
		g, tools := newGate(t), writeFiles(t, "nvidia-smi", twoGPUs)
		check(t, os.Chmod(tools+"/nvidia-smi", 0o755))
		// The peak at the end falls between samples.
		const script = `import os, sys
held = b"x" * (100 << 20)
while not os.path.exists(sys.argv[1]): pass
more = b"x" * (200 << 20)
os._exit(0)`
		job := u.start("submit", "--workers", "1", "--gpus", "2", "--memory", "4g", "--conf", "tony.ps.instances=1", "--conf", "tony.ps.command=exec sleep 600",
			"--conf", "tony.gpu-exec-path="+tools, "--conf", "tony.task.metrics-interval-ms=300", "--", "python3", "-c", script, string(g))
		id := job.id()
		job.says("running 2 tasks")
		var load client.Load
		eventually(t, "the worker is seen to be busy", func() bool {
			check(t, json.Unmarshal([]byte(u.run(0, "top", id, "--json").stdout.String()), &load))
			now := load.Tasks[0].Now
			return now != nil && now.MemoryBytes > 100<<20 && now.CPU > 0 && load.Tasks[1].Now != nil
		})
		if ps := load.Tasks[1].Now; len(ps.GPUs) > 0 || ps.MemoryBytes > 60<<20 {
			t.Errorf("the idle task, which has no GPU, shows %+v", ps)
		}
		u.run(0, "top", id, "worker").prints(`^worker:0 +RUNNING .* 1\d\dm / 4g .* 0 +90% +768m / 1.0g +\S+ +Test GPU\n +1 +30% .*\n\z`)
		g.open(t)
		job.exits(0).says(`worker .*4`)

		s := u.status(id)
		used := s.Tasks[0].Usage
		if used.MemoryBytes.Max < 300<<20 || used.CPU.Avg <= 0 || used.CPU.Avg > 1.1 ||
			used.GPUUtilization != (history.Figure{Max: 90, Avg: 60}) || used.GPUMemory != (history.Figure{Max: 75, Avg: 50}) || used.GPUBAR1.Max != 10 {
			t.Errorf("got %+v", used)
		}
		u.run(0, "top", id).prints(`^worker:0 +SUCCEEDED .* all +60% +peak 75% `)
		if len(u.flags) == 0 {
			if series, err := history.ReadSeries(hdfs(t, s.History)); err != nil || len(series) != 2 {
				t.Errorf("%d series, %v", len(series), err)
			}
		}
	})
}
