//go:build frameworks

package e2e

import (
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"tony/e2e/lab"
)

// noCloud keeps each framework from looking for a metadata server. For Ray that takes a file in HOME.
var noCloud = []string{"NO_GCE_CHECK=true", "TPU_SKIP_MDS_QUERY=1", "JAX_PLATFORMS=cpu", "HF_HUB_OFFLINE=1"}

// isolated refuses to go on outside the network namespace that make test-frameworks creates.
func isolated(t *testing.T) {
	t.Helper()
	interfaces, err := net.Interfaces()
	check(t, err)
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			t.Fatalf("the interface %s is up; run make test-frameworks", i.Name)
		}
	}
}

// example submits one of the examples. args holds more flags, then -- and the command.
func (u user) example(name string, args ...string) *command {
	return u.isolatedJob("../examples/"+name, args...)
}

func (u user) isolatedJob(source string, args ...string) *command {
	isolated(u.t)
	u.extraTime = 10 * time.Minute
	flags := []string{"--src_dir", source, "--container_env", "HOME=" + writeFiles(u.t, "ray_bootstrap_config.yaml", "{}")}
	if path := source + "/tony.xml"; exists(path)() {
		flags = append(flags, "--conf_file", path)
	}
	for _, pair := range noCloud {
		flags = append(flags, "--container_env", pair)
	}
	return u.start("submit", append(flags, args...)...)
}

// ranksAgree checks that every rank of one collective ran, and that all ended with the same weights from different data.
func ranksAgree(size int) func(*command) {
	return func(c *command) {
		c.user.t.Helper()
		trains(c)
		for rank := range size {
			c.prints(fmt.Sprintf(`^\[worker:%d\] rank %d of %d$`, rank/(size/2), rank, size))
		}
		if n := strings.Count(c.stdout.String(), "] weights "+c.prints(`\] weights (.+)`)+"\n"); n != size {
			c.fail("%d ranks have the first one's weights", n)
		}
	}
}

func parameterServerLearns(c *command) {
	c.user.t.Helper()
	lossFalls(c, "chief:0")
	c.prints(`the weights are on /job:ps/`)
	if miss, _ := strconv.ParseFloat(c.prints(`^\[evaluator:0\] largest error ([\d.]+)$`), 64); miss > 0.1 {
		c.fail("the evaluator did not get the trained weights")
	}
	c.user.expect(c.id(), "SUCCEEDED: chief:0 SUCCEEDED, worker:0 FINISHED, worker:1 FINISHED, evaluator:0 SUCCEEDED, ps:0 FINISHED")
}

func TestFrameworksTrainLocally(t *testing.T) {
	for _, c := range []struct {
		name, tool, example, args string
		check                     func(*command)
	}{
		{"tensorflow", "tensorflow", "tensorflow-multiworker", "--workers 2 -- python train.py", ranksAgree(2)},
		{"parameter servers", "tensorflow", "tensorflow-ps", "--shell_env TF_GRPC_REUSE_PORT=true -- python train.py --checkpoints " + t.TempDir(), parameterServerLearns},
		{"parameter servers, sharing", "tensorflow", "tensorflow-ps", "--gpus 1 --conf tony.chief.gpus=1 --conf tony.ps.colocate-with=chief --conf tony.evaluator.colocate-with=chief" +
			" --shell_env TF_GRPC_REUSE_PORT=true -- python train.py --checkpoints " + t.TempDir(), parameterServerLearns},
		{"pytorch, sharing", "pytorch", "pytorch-sharing", "-- python train.py --checkpoints " + t.TempDir(), sharesItsGPUs},
		{"pytorch", "pytorch", "pytorch-ddp", "--workers 2 --processes 2 --framework pytorch -- python train.py", ranksAgree(4)},
		{"torchrun", "pytorch", "pytorch-ddp", "--workers 2 --processes 2 --framework torchrun -- torchrun train.py", ranksAgree(4)},
		{"horovod", "horovod", "horovod", "--workers 2 --framework horovod -- python train.py", ranksAgree(2)},
		{"horovod with processes", "horovod", "horovod", "--workers 2 --processes 2 --framework horovod -- python train.py", ranksAgree(4)},
		{"horovod twice", "horovod", "horovod", "--workers 2 --framework horovod -- sh " + writeFiles(t, "twice", "set -e; python train.py; sleep $((8 - 8*TASK_INDEX)); python train.py") + "/twice", func(c *command) {
			if strings.Count(c.exits(0).stdout.String(), "rank 1 of 2") != 2 {
				c.fail("the ranks did not meet twice")
			}
		}},
		{"mxnet", "mxnet", "mxnet", "-- python train.py", func(c *command) {
			trains(c)
			c.prints("rank 0 of 2")
			c.prints("rank 1 of 2")
		}},
		{"lightning", "lightning", "lightning", "--workers 2 --processes 2 --framework lightning -- python train.py", ranksAgree(4)},
		{"accelerate", "lightning", "accelerate", "--workers 2 --processes 2 --framework accelerate -- python train.py", ranksAgree(4)},
		{"huggingface", "huggingface", "huggingface", "--workers 2 --framework pytorch --resources " + tool(t, "huggingface") + "/minilm -- python train.py --model minilm", ranksAgree(2)},
		{"jax", "jax", "jax", "--workers 2 --framework jax -- python train.py", ranksAgree(2)},
		{"xgboost", "xgboost", "xgboost", "--workers 2 --framework xgboost -- python train.py", ranksAgree(2)},
		{"ray", "ray", "ray", "--workers 2 --framework ray -- python train.py", func(c *command) {
			lossFalls(c, "worker:0")
			c.prints("2 shards on 2 nodes")
		}},
		{"ray, with a share", "ray", "ray", "--workers 2 --gpus 1 --conf tony.worker.gpu-memory-share=0.5 --framework ray -- python train.py", func(c *command) { lossFalls(c, "worker:0") }},
		{"standalone", "jax", "standalone", "--workers 1 --framework standalone -- python train.py", func(c *command) { lossFalls(c, "worker:0") }},
	} {
		t.Run(c.name, func(t *testing.T) {
			// The interpreter is one that the nodes already have.
			args := append([]string{"--container_env", "PATH=" + tool(t, c.tool) + "/env/bin:$PATH"}, strings.Fields(c.args)...)
			job := localUser(t).example(c.example, args...)
			c.check(job)
			leavesNothing(t, job.id())
		})
	}
}

func TestFrameworksResumeToTheSameWeights(t *testing.T) {
	dir := t.TempDir()
	train := func(workers, args string) *command {
		return localUser(t).example("pytorch-resume", "--workers", workers, "--framework", "pytorch", "--conf", "tony.task.stop-grace-period=1m",
			"--executes", "echo pid $$; exec "+tool(t, "pytorch")+"/env/bin/python train.py --steps 300 --checkpoint "+dir+args)
	}
	whole := train("1", "/whole.pt")
	lossFalls(whole, "worker:0")

	// One rank's signal stops them all.
	stopped := train("3", "/resumed.pt --pause 1")
	stopped.prints("step 1 loss")
	check(t, syscall.Kill(stopped.pid(`worker:2\] pid (\d+)`), syscall.SIGTERM))
	step := stopped.exits(255).prints(`saved step (\d+),`)

	resumed := train("2", "/resumed.pt").exits(0)
	resumed.prints("rank 1 of 2 starts after step " + step + "$")
	resumed.prints(whole.prints(`saved step 300, weights \w+$`))
}

func TestFrameworksServeTensorBoard(t *testing.T) {
	gate := t.TempDir() + "/seen"
	job := localUser(t).example("standalone", "--workers", "1", "--sidecar_tensorboard_log_dir", "logs",
		"--conf", "tony.python-exec-path="+tool(t, "tensorflow")+"/env/bin/python", "--executes", "until [ -e "+gate+" ]; do sleep 0.2; done")
	// Another loopback address shows that it listens on more than localhost.
	url := "http://127.0.0.2:" + job.await(&job.stderr, `TensorBoard: http://127.0.0.1:(\d+)/`) + "/data/environment"
	var answer struct {
		DataLocation string `json:"data_location"`
	}
	eventually(t, "TensorBoard answers", func() bool { return lab.GetJSON(t.Context(), url, &answer) == nil })
	check(t, os.WriteFile(gate, nil, 0o644))
	if job.exits(0); answer.DataLocation != "logs" {
		t.Errorf("it shows %q", answer.DataLocation)
	}
}

func TestFrameworksTrainOnYARN(t *testing.T) {
	isolated(t)
	t.Run("pytorch under torchrun, from conda-pack", func(t *testing.T) {
		ranksAgree(4)(yarnUser(t).example("pytorch-ddp", "--workers", "2", "--processes", "2", "--memory", "8g", "--framework", "torchrun",
			"--python_venv", tool(t, "pytorch")+"/pytorch.tar.gz", "--output", "torch", "--", "torchrun", "train.py"))
	})
	t.Run("pytorch, sharing", func(t *testing.T) {
		sharesItsGPUs(yarnUser(t).example("pytorch-sharing", "--memory", "4g", "--conf", "tony.evaluator.memory=4g", "--", tool(t, "pytorch")+"/env/bin/python", "train.py"))
	})
	t.Run("tensorflow, with TonY's flags", func(t *testing.T) {
		u := yarnUser(t)
		python := []string{"-python_binary_path", tool(t, "tensorflow") + "/env/bin/python", "-executes", "train.py", "-conf", "tony.worker.memory=8g"}
		ranksAgree(2)(u.example("tensorflow-multiworker", append(python, "-conf", "tony.worker.instances=2", "-conf", "tony.application.output=tf")...))
		u.run(0, "fs", "ls", "tf/worker-0").prints("weights.npy")
		parameterServerLearns(u.example("tensorflow-ps", append(python, "-task_params", "--checkpoints checkpoints",
			"-conf", "tony.chief.memory=8g", "-conf", "tony.ps.memory=8g", "-conf", "tony.evaluator.memory=8g")...))
	})
	t.Run("horovod", func(t *testing.T) {
		job := yarnUser(t).example("horovod", "--workers", "2", "--memory", "8g", "--framework", "horovod", "--conf", "tony.worker.placement-spec=notin,node,worker",
			"--", tool(t, "horovod")+"/env/bin/python", "train.py")
		ranksAgree(2)(job)
	})
	t.Run("xgboost, from a PEX file", func(t *testing.T) {
		ranksAgree(2)(yarnUser(t).example("xgboost", "--workers", "2", "--memory", "4g", "--framework", "xgboost", "--python_venv", tool(t, "pex")+"/xgboost.pex",
			"--container_env", "PATH="+tool(t, "python")+"/bin:$PATH", "--output", "xgboost", "--executes", "venv/bin/numpy-config --version && venv/bin/python train.py"))
	})
}
