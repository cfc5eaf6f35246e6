package framework

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"tony"
	"tony/conf"
	"tony/internal/api"
)

// load reads settings under "tony.".
func load(framework string, settings ...string) (conf.Job, error) {
	request := conf.Request{Executes: "train"}
	for _, s := range append(settings, "application.framework="+framework) {
		key, value, _ := strings.Cut(s, "=")
		request.Settings = append(request.Settings, conf.Property{Name: "tony." + key, Value: value})
	}
	job, err := conf.Load(nil, request)
	if err == nil {
		err = Check(job)
	}
	return job, err
}

type variables = map[string]string

// launch returns the variables of a task's processes, in a job whose hosts are named after roles.
func launch(t interface{ Fatal(...any) }, framework, task string, settings ...string) (all []variables) {
	job, err := load(framework, settings...)
	if err != nil {
		t.Fatal(err)
	}
	var id api.TaskID
	_, _ = fmt.Sscanf(strings.Replace(task, ":", " ", 1), "%s %d", &id.Role, &id.Index)
	gang := Gang{}
	for _, r := range job.Roles {
		for i := 0; i < r.Instances && r.Stage <= job.Role(id.Role).Stage; i++ {
			gang[r.Name] = append(gang[r.Name], Member{r.Name[:1], api.Ports{Task: i + 1, TensorBoard: 6006}})
		}
	}
	start := Start{Self: gang[id.Role][id.Index], Gang: gang}
	maps.DeleteFunc(gang, func(role string, _ []Member) bool { return job.Role(role).Opportunistic })
	for _, p := range Processes(job, Task{TaskID: id, Start: start, JobID: "application_1_0001", MasterHost: "am", MasterPort: 9, RendezvousPort: 8, Token: "t"}) {
		env := variables{}
		for _, pair := range append(p.Defaults, p.Env...) {
			name, value, _ := strings.Cut(pair, "=")
			env[name] = value
		}
		all = append(all, env)
	}
	return all
}

// check takes NAME=VALUE words. An empty value stands for a variable that is not set.
func check(t *testing.T, env variables, words string) {
	t.Helper()
	for word := range strings.FieldsSeq(words) {
		if name, want, _ := strings.Cut(word, "="); env[name] != want {
			t.Errorf("%s is %q, want %q", name, env[name], want)
		}
	}
}

func one(t *testing.T, processes []variables) variables {
	t.Helper()
	if len(processes) != 1 {
		t.Fatalf("%d processes", len(processes))
	}
	return processes[0]
}

var (
	everyRole = []string{"chief.instances=1", "worker.instances=2", "evaluator.instances=1", "ps.instances=1", "tensorboard.instances=1"}
	twoByTwo  = []string{"worker.instances=2", "worker.processes=2", "worker.vcores=8"}
)

func TestCommonVariables(t *testing.T) {
	want := variables{
		"JOB_NAME": "chief", "TASK_INDEX": "0", "TASK_NUM": "1", "IS_CHIEF": "true", "JOB_ID": "mine", "appid": "application_1_0001",
		"DISTRIBUTED_MODE": "GANG", "SESSION_ID": "0", "ATTEMPT_NUMBER": "0", "AM_HOST": "am", "AM_PORT": "9", "METRICS_RPC_PORT": "9",
	}
	if diff := cmp.Diff(want, one(t, launch(t, conf.Standalone, "chief:0", "chief.instances=1", "execution.envs=JOB_ID=mine"))); diff != "" {
		t.Error(diff)
	}
	check(t, launch(t, conf.TensorFlow, "chief:0", everyRole...)[0], "TB_PORT=6006 TASK_NUM=4")
	check(t, launch(t, conf.TensorFlow, "worker:0", everyRole...)[0], "TB_PORT= IS_CHIEF=")
	board := []string{"worker.instances=1", "application.tensorboard-log-dir=logs"}
	check(t, launch(t, conf.TensorFlow, "worker:0", board...)[0], "TB_PORT= TB_LOG_DIR=logs")
	check(t, launch(t, conf.TensorFlow, "tensorboard:0", board...)[0], "TB_PORT=6006 TB_LOG_DIR=logs")
	check(t, launch(t, conf.PyTorch, "am:0")[0], "PREPROCESSING_JOB=true TB_PORT=6006 JOB_NAME= RANK=")
}

func TestTensorFlow(t *testing.T) {
	check(t, launch(t, conf.TensorFlow, "worker:1", everyRole...)[0], `
		CLUSTER_SPEC={"chief":["c:1"],"evaluator":["e:1"],"ps":["p:1"],"tensorboard":["t:1"],"worker":["w:1","w:2"]}
		TF_CONFIG={"cluster":{"chief":["c:1"],"ps":["p:1"],"worker":["w:1","w:2"]},"task":{"index":1,"type":"worker"}}`)
	check(t, launch(t, conf.TensorFlow, "evaluator:0", everyRole...)[0],
		`TF_CONFIG={"cluster":{"chief":["c:1"],"evaluator":["e:1"],"ps":["p:1"],"worker":["w:1","w:2"]},"task":{"index":0,"type":"evaluator"}}`)
	check(t, launch(t, conf.TensorFlow, "etl:0", "etl.instances=1", "worker.instances=1", "application.prepare-stage=etl")[0], `CLUSTER_SPEC={"etl":["e:1"],"worker":[]}`)
	check(t, launch(t, conf.TensorFlow, "worker:0", "worker.instances=1", "application.distributed-mode=fcfs")[0], "TF_CONFIG= CLUSTER_SPEC= DISTRIBUTED_MODE=FCFS")
}

func TestPyTorch(t *testing.T) {
	check(t, launch(t, conf.PyTorch, "worker:1", append(everyRole, "execution.envs=RANK=mine,MASTER_PORT=5")...)[0],
		"MASTER_ADDR=c MASTER_PORT=5 INIT_METHOD=tcp://c:1 RANK=2 WORLD_SIZE=4 WORLD=4 LOCAL_RANK=0 LOCAL_WORLD_SIZE=1 PET_NODE_RANK=2 TF_CONFIG= OMP_NUM_THREADS=")
	check(t, launch(t, conf.PyTorch, "evaluator:0", everyRole...)[0], "RANK=3")
	check(t, launch(t, conf.PyTorch, "ps:0", everyRole...)[0], "RANK= LOCAL_RANK= MASTER_ADDR=c")
	check(t, launch(t, conf.PyTorch, "worker:0", twoByTwo...)[1], "RANK=1 LOCAL_RANK=1 LOCAL_WORLD_SIZE=2 WORLD_SIZE=4 OMP_NUM_THREADS=4 IS_CHIEF= TB_PORT=")
	staged := []string{"etl.instances=3", "worker.instances=2", "application.prepare-stage=etl"}
	check(t, launch(t, conf.PyTorch, "etl:2", staged...)[0], "RANK=2 WORLD=3 MASTER_ADDR=e")
	check(t, launch(t, conf.PyTorch, "worker:1", staged...)[0], "RANK=1 WORLD=2 MASTER_ADDR=w")
}

func TestTorchrun(t *testing.T) {
	const node = "PET_NNODES=2 PET_NODE_RANK=1 PET_NPROC_PER_NODE=2 PET_MASTER_ADDR=w PET_MASTER_PORT=1 OMP_NUM_THREADS=4"
	check(t, one(t, launch(t, conf.Torchrun, "worker:1", twoByTwo...)), node+" RANK= LOCAL_RANK=")
	check(t, one(t, launch(t, conf.PyTorch, "worker:1", append(twoByTwo, "worker.command=venv/bin/torchrun a.py")...)), node+" RANK=1 WORLD=2")
	check(t, one(t, launch(t, conf.PyTorch, "worker:1", "worker.instances=2", "worker.command=torchrun --standalone a.py")), "PET_NNODES=")
}

func TestTorchrunIsRecognisedOnlyAsAProgram(t *testing.T) {
	for text, want := range map[string]bool{
		"cd a&&torchrun x": true, "python -m torch.distributed.run x": true, "bash -ec 'torchrun x'": true, "python venv/bin/torchrun x": true,
		"python x --name torchrun": false, "python x --out=runs/torchrun": false, "python my_torchrun": false,
	} {
		if callsTorchrun(conf.Role{Command: conf.Command{Shell: text}}) != want {
			t.Errorf("%s is misread", text)
		}
	}
}

func TestEveryFrameworkCopesWithOnlyASidecar(t *testing.T) {
	for _, framework := range conf.Frameworks() {
		check(t, launch(t, framework, "tensorboard:0", "application.tensorboard-log-dir=logs")[0], "TB_PORT=6006 RAY_ADDRESS= MASTER_ADDR=")
	}
}

func TestLightning(t *testing.T) {
	check(t, one(t, launch(t, conf.Lightning, "worker:1", twoByTwo...)), "MASTER_ADDR=w MASTER_PORT=1 NODE_RANK=1 PL_TRAINER_NUM_NODES=2 PL_TRAINER_DEVICES=2 LOCAL_RANK= RANK=")
}

func TestAccelerate(t *testing.T) {
	check(t, launch(t, conf.Accelerate, "worker:1", twoByTwo...)[1], "RANK=3 WORLD_SIZE=4 LOCAL_RANK=1 ACCELERATE_USE_CPU=true")
	check(t, launch(t, conf.Accelerate, "worker:0", "worker.instances=1", "worker.gpus=3", "worker.processes=GPUs")[2], "LOCAL_RANK=2 ACCELERATE_USE_CPU=")
}

func TestJAX(t *testing.T) {
	check(t, launch(t, conf.JAX, "worker:1", append(twoByTwo, "worker.gpus=4")...)[1], "JAX_COORDINATOR_ADDRESS=w:1 JAX_PROCESS_ID=3 JAX_NUM_PROCESSES=4 OMPI_COMM_WORLD_RANK=3 JAX_LOCAL_DEVICE_IDS=2,3")
	check(t, launch(t, conf.JAX, "worker:0", "worker.instances=1", "worker.gpus=2")[0], "JAX_LOCAL_DEVICE_IDS=0,1")
}

func TestXGBoost(t *testing.T) {
	check(t, launch(t, conf.XGBoost, "worker:1", twoByTwo...)[0], "DMLC_TRACKER_URI=w DMLC_TRACKER_PORT=1 DMLC_TASK_ID=2 DMLC_NUM_WORKER=4")
}

func TestMXNet(t *testing.T) {
	check(t, launch(t, conf.MXNet, "server:0", append(twoByTwo, "scheduler.instances=1", "server.instances=3")...)[0],
		"DMLC_ROLE=server DMLC_PS_ROOT_URI=s DMLC_PS_ROOT_PORT=1 DMLC_NUM_SERVER=3 DMLC_NUM_WORKER=4 DMLC_LOCAL=0 TASK_NUM=6 CLUSTER_SPEC= DMLC_NODE_HOST=")
	check(t, launch(t, conf.MXNet, "etl:0", "etl.instances=1", "scheduler.instances=1", "application.prepare-stage=etl")[0], "DMLC_PS_ROOT_URI=")
}

func TestRay(t *testing.T) {
	check(t, launch(t, conf.Ray, "worker:0", "head.instances=1", "worker.instances=2", "worker.gpus=2")[0], "RAY_ADDRESS=h:1 RAY_AUTH_TOKEN=t TONY_RAY_GPUS=2 TONY_RAY_NODES=3 IS_CHIEF=")
}

func TestHorovod(t *testing.T) {
	check(t, launch(t, conf.Horovod, "worker:1", "chief.instances=1", "worker.instances=2", "tensorboard.instances=1")[0], `
		HOROVOD_RANK=2 HOROVOD_SIZE=3 HOROVOD_LOCAL_RANK=1 HOROVOD_LOCAL_SIZE=2 HOROVOD_CROSS_RANK=0 HOROVOD_CROSS_SIZE=1 HOROVOD_HOSTNAME=w
		HOROVOD_GLOO_RENDEZVOUS_ADDR=am HOROVOD_GLOO_RENDEZVOUS_PORT=8 HOROVOD_CONTROLLER=gloo HOROVOD_CPU_OPERATIONS=gloo HOROVOD_GLOO_TIMEOUT_SECONDS=2000`)
	check(t, launch(t, conf.Horovod, "worker:1", twoByTwo...)[0], "HOROVOD_RANK=2 HOROVOD_LOCAL_RANK=0 HOROVOD_LOCAL_SIZE=2 HOROVOD_CROSS_RANK=1 HOROVOD_CROSS_SIZE=2")
	check(t, launch(t, conf.Horovod, "worker:1", "worker.instances=2", "worker.gpus=1")[0], "HOROVOD_LOCAL_RANK=0 HOROVOD_CROSS_RANK=1")
	check(t, launch(t, conf.Horovod, "worker:1", "worker.instances=2", "worker.gpus=1", "task.assign-gpus=false")[0], "HOROVOD_LOCAL_RANK=1 HOROVOD_CROSS_RANK=0")
	check(t, launch(t, conf.Horovod, "worker:0", "worker.instances=1")[0],
		`CLUSTER_SPEC={"amHost":"am","port":"8","sameHostTaskIndexList":[0],"slotInfos":[{"hostname":"w","rank":0,"localRank":0,"crossRank":0,"size":1,"localSize":1,"crossSize":1}]}`)
}

func TestEveryRankIsTakenOnceAndTheChiefHasTheFirst(t *testing.T) {
	names := map[string]string{conf.PyTorch: "RANK", conf.Horovod: "HOROVOD_RANK", conf.JAX: "JAX_PROCESS_ID", conf.XGBoost: "DMLC_TASK_ID"}
	rapid.Check(t, func(t *rapid.T) {
		framework := rapid.SampledFrom([]string{conf.PyTorch, conf.Horovod, conf.JAX, conf.XGBoost}).Draw(t, "framework")
		var settings, tasks []string
		for _, role := range []string{"chief", "worker", "evaluator", "ps", "tensorboard"} {
			n := rapid.IntRange(1, 3).Draw(t, role)
			settings = append(settings, fmt.Sprint(role, ".instances=", n), fmt.Sprint(role, ".processes=", rapid.IntRange(1, 3).Draw(t, "processes")))
			for i := range n {
				tasks = append(tasks, fmt.Sprint(role, ":", i))
			}
		}
		next := 0
		for _, task := range tasks {
			for _, env := range launch(t, framework, task, settings...) {
				want := fmt.Sprint(next)
				if next++; env["JOB_NAME"] == "ps" || env["JOB_NAME"] == "tensorboard" {
					want = ""
				}
				if got := env[names[framework]]; got != want {
					t.Fatalf("%s has rank %q, want %q", task, got, want)
				}
			}
		}
	})
}

func TestContradictionsAreRefused(t *testing.T) {
	for _, c := range []struct{ framework, settings, want string }{
		{conf.TensorFlow, "worker.instances=4000", "Linux refuses"},
		{conf.TensorFlow, "worker.processes=2", "one process in each container"},
		{conf.Horovod, "application.distributed-mode=FCFS", "GANG"},
		{conf.Horovod, "driver.instances=1", "needs no driver"},
		{conf.MXNet, "server.instances=1", "exactly one scheduler"},
		{conf.MXNet, "scheduler.instances=1|application.prepare-stage=worker", "before its scheduler"},
		{conf.MXNet, "scheduler.instances=1|server.instances=1|server.class=opportunistic", "cannot be opportunistic"},
		{conf.Torchrun, "worker.command=python train.py", "write torchrun train.py"},
		{conf.Lightning, "chief.instances=1|worker.processes=2", "equal"},
		{conf.Accelerate, "worker.command=accelerate launch train.py", "train alone"},
		{conf.Ray, "worker.instances=0|node.instances=2", "named head"},
	} {
		if _, err := load(c.framework, strings.Split("worker.instances=2|"+c.settings, "|")...); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s with %s: got %v", c.framework, c.settings, err)
		}
	}
}

func TestEveryFrameworkHasAContractAndIsDescribed(t *testing.T) {
	_, description, _ := strings.Cut(tony.DefaultXML, "<name>tony.application.framework</name>")
	description, _, _ = strings.Cut(description, "</property>")
	for _, name := range conf.Frameworks() {
		if _, found := contracts[name]; !found {
			t.Errorf("%s has no contract; give it a file here, such as jax.go", name)
		}
		if !strings.Contains(description, name) {
			t.Errorf("tony-default.xml does not list %s under tony.application.framework", name)
		}
	}
}
