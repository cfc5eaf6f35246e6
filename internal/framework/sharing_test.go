package framework

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"tony/conf"
)

// beside has two workers with a GPU each, and a role in their containers.
func beside(role string, more ...string) []string {
	return append([]string{"worker.instances=2", "worker.gpus=1", role + ".instances=2", role + ".colocate-with=worker"}, more...)
}

func TestEveryLibraryGetsTheShare(t *testing.T) {
	const growth = "TF_FORCE_GPU_ALLOW_GROWTH=true XLA_PYTHON_CLIENT_PREALLOCATE=false "
	settings := beside("judge", "judge.gpu-memory-share=29%")
	check(t, launch(t, conf.XGBoost, "judge:1", settings...)[0],
		growth+"TONY_GPU_MEMORY_SHARE=0.29 XLA_PYTHON_CLIENT_MEM_FRACTION=0.29 CUPY_GPU_MEMORY_LIMIT=29% MXNET_GPU_MEM_POOL_RESERVE=71 PYTORCH_CUDA_ALLOC_CONF=")
	check(t, launch(t, conf.PyTorch, "worker:0", append(settings, "worker.processes=2")...)[1], "TONY_GPU_MEMORY_SHARE=0.355 CUPY_GPU_MEMORY_LIMIT=35.5%")
	check(t, launch(t, conf.PyTorch, "worker:0", append(settings, "worker.processes=2", "worker.gpus=2")...)[1], "TONY_GPU_MEMORY_SHARE=0.71")
	check(t, launch(t, conf.JAX, "worker:0", "worker.instances=1", "worker.gpus=1", "worker.gpu-memory-share=1")[0], "TONY_GPU_MEMORY_SHARE=1 MXNET_GPU_MEM_POOL_RESERVE=5")

	check(t, launch(t, conf.JAX, "judge:0", append(settings, "execution.envs=XLA_CLIENT_MEM_FRACTION=0.1,TF_FORCE_GPU_ALLOW_GROWTH=false")...)[0],
		"XLA_PYTHON_CLIENT_MEM_FRACTION= TF_FORCE_GPU_ALLOW_GROWTH=false")
	for _, unlimited := range []string{"worker.lend-memory=1g", "application.borrow=application_1_0001"} {
		check(t, launch(t, conf.JAX, "worker:0", "worker.instances=1", "worker.gpus=1", unlimited)[0], growth+"TONY_GPU_MEMORY_SHARE= XLA_PYTHON_CLIENT_MEM_FRACTION=")
	}
	check(t, launch(t, conf.JAX, "worker:0", "worker.instances=1", "worker.gpus=1")[0], "TF_FORCE_GPU_ALLOW_GROWTH= XLA_PYTHON_CLIENT_PREALLOCATE= TONY_GPU_MEMORY_SHARE=")
}

func TestTheRanksOnAGPUStayWithinTheTasksShare(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		percent := rapid.IntRange(1, 100).Draw(t, "percent")
		used := map[string]float64{}
		for _, env := range launch(t, conf.JAX, "worker:0", "worker.instances=1", fmt.Sprint("worker.gpu-memory-share=", percent, "%"),
			fmt.Sprint("worker.gpus=", rapid.IntRange(1, 8).Draw(t, "gpus")), fmt.Sprint("worker.processes=", rapid.IntRange(1, 256).Draw(t, "processes"))) {
			share, _ := strconv.ParseFloat(env[ShareVariable], 64)
			for device := range strings.SplitSeq(env["JAX_LOCAL_DEVICE_IDS"], ",") {
				used[device] += share
			}
		}
		if spare := float64(percent)/100 - slices.Max(slices.Collect(maps.Values(used))); spare < -1e-9 || spare > 0.001 {
			t.Fatalf("the GPUs are used to %v", used)
		}
	})
}

func TestAColocatedRoleSeesItsHostsGPUs(t *testing.T) {
	settings := []string{"ps.instances=1", "ps.gpus=2", "worker.instances=1", "worker.colocate-with=ps"}
	check(t, launch(t, conf.JAX, "worker:0", settings...)[0], "JAX_LOCAL_DEVICE_IDS=0,1")
	check(t, launch(t, conf.Ray, "worker:0", settings...)[0], "TONY_RAY_GPUS=2")
	check(t, launch(t, conf.Accelerate, "worker:0", settings...)[0], "ACCELERATE_USE_CPU= RANK=0")
}

func TestARoleThatWorksAloneIsNoPartOfTheTraining(t *testing.T) {
	for _, framework := range slices.DeleteFunc(conf.Frameworks(), func(name string) bool { return name == conf.Standalone }) {
		base := []string{"worker.instances=2"}
		if framework == conf.MXNet {
			base = append(base, "scheduler.instances=1")
		}
		for _, kind := range []string{"judge.colocate-with=worker", "judge.class=opportunistic"} {
			settings := append(slices.Clone(base), "judge.instances=2", kind)
			without, with := launch(t, framework, "worker:1", base...)[0], launch(t, framework, "worker:1", settings...)[0]
			for _, everyTask := range []string{"TASK_NUM", "CLUSTER_SPEC"} {
				delete(without, everyTask)
				delete(with, everyTask)
			}
			if diff := cmp.Diff(without, with); diff != "" {
				t.Errorf("under %s, %s changes a worker's variables: %s", framework, kind, diff)
			}
			check(t, launch(t, framework, "judge:1", settings...)[0],
				"TASK_INDEX=1 RANK= WORLD_SIZE= MASTER_ADDR= PET_NNODES= NODE_RANK= HOROVOD_RANK= JAX_PROCESS_ID= DMLC_TASK_ID= TONY_RAY_GPUS=")
			if job, _ := load(framework, settings...); Rejoins(job, job.Role("judge")) != Anywhere {
				t.Errorf("under %s, %s cannot start again by itself", framework, kind)
			}
		}
	}
}

func TestTensorFlowsClusterWithSharing(t *testing.T) {
	check(t, launch(t, conf.TensorFlow, "worker:0", beside("ps")...)[0], `TF_CONFIG={"cluster":{"ps":["p:1","p:2"],"worker":["w:1","w:2"]},"task":{"index":0,"type":"worker"}}`)
	check(t, launch(t, conf.TensorFlow, "judge:1", beside("judge")...)[0], `TF_CONFIG={"cluster":{"judge":["j:1","j:2"],"worker":["w:1","w:2"]},"task":{"index":1,"type":"judge"}}`)
	spare := []string{"chief.instances=1", "worker.instances=2", "worker.class=opportunistic"}
	check(t, launch(t, conf.TensorFlow, "chief:0", spare...)[0], `CLUSTER_SPEC={"chief":["c:1"]} TF_CONFIG={"cluster":{"chief":["c:1"]},"task":{"index":0,"type":"chief"}}`)
	check(t, launch(t, conf.TensorFlow, "worker:1", spare...)[0], `TF_CONFIG={"cluster":{"chief":["c:1"],"worker":["w:2","w:2"]},"task":{"index":1,"type":"worker"}}`)
}

func TestWarnings(t *testing.T) {
	for _, c := range []struct {
		framework string
		settings  []string
		want      string
	}{
		{conf.PyTorch, beside("judge"), ""},
		{conf.PyTorch, beside("chief", "chief.instances=1"), "NCCL refuses"},
		{conf.PyTorch, beside("chief", "chief.instances=1", "worker.gpus=0"), ""},
		{conf.TensorFlow, beside("chief", "chief.instances=1"), ""},
		{conf.JAX, []string{"ps.instances=2", "ps.gpus=1", "worker.instances=2", "worker.colocate-with=ps"}, ""},
		{conf.JAX, []string{"ps.instances=2", "ps.gpus=1", "worker.instances=3", "worker.colocate-with=ps"}, "NCCL refuses"},
		{conf.PyTorch, beside("judge", "judge.command=PYTHONPATH=src python a.py"), "write PYTHONPATH=$PYTHONPATH:src"},
		{conf.PyTorch, beside("judge", "judge.command=PYTHONPATH=src:$PYTHONPATH python a.py"), ""},
		{conf.PyTorch, []string{"worker.instances=1", "worker.command=PYTHONPATH=src python a.py"}, ""},
		{conf.Ray, []string{"worker.instances=2", "worker.input=/data"}, "only worker:0 runs the command"},
		{conf.Ray, []string{"worker.instances=1", "worker.min-instances=1", "worker.input=/data"}, "only worker:0 runs the command"},
		{conf.Ray, []string{"head.instances=1", "worker.instances=1", "worker.input=/data"}, "only head:0 runs the command"},
		{conf.Ray, []string{"head.instances=1", "worker.instances=2", "head.input=/data"}, ""},
		{conf.Ray, []string{"worker.instances=1", "worker.input=/data"}, ""},
		{conf.PyTorch, []string{"worker.instances=2", "worker.input=/data"}, ""},
		{conf.PyTorch, beside("judge", "judge.class=opportunistic", "judge.input=/data"), "may end with some of tony.judge.input unread"},
	} {
		job, err := load(c.framework, c.settings...)
		if got := strings.Join(Warnings(job), "\n"); err != nil || !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s with %s: got %q, %v", c.framework, c.settings, got, err)
		}
	}
}
