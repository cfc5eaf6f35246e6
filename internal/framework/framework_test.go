package framework

import (
	"maps"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tony/conf"
	"tony/internal/api"
)

// environment returns one task's variables in a job whose hosts are named after roles.
func environment(framework, role string, index int) map[string]string {
	job := conf.Job{Framework: framework, ShellEnv: []string{"JOB_ID=mine", "RANK=mine"}, Roles: []conf.Role{
		{Name: "chief", Instances: 1, Kind: conf.Tracked},
		{Name: "worker", Instances: 2, Kind: conf.Tracked},
		{Name: "evaluator", Instances: 1, Kind: conf.Tracked},
		{Name: "ps", Instances: 1, Kind: conf.Untracked},
		{Name: "tensorboard", Instances: 1, Kind: conf.Sidecar},
	}}
	gang := Gang{}
	for _, r := range job.Roles {
		for i := range r.Instances {
			gang[r.Name] = append(gang[r.Name], Member{r.Name[:1], api.Ports{Task: i + 1, TensorBoard: 6006}})
		}
	}
	env := map[string]string{}
	for _, pair := range Env(job, gang, Task{api.TaskID{Role: role, Index: index}, "application_1_0001", "am", 9}) {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	return env
}

func check(t *testing.T, env, want map[string]string) {
	t.Helper()
	got := maps.Clone(want)
	for name := range got {
		got[name] = env[name]
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestCommonVariables(t *testing.T) {
	want := map[string]string{
		"JOB_NAME": "chief", "TASK_INDEX": "0", "TASK_NUM": "4", "IS_CHIEF": "true", "JOB_ID": "mine", "appid": "application_1_0001", "RANK": "mine",
		"DISTRIBUTED_MODE": "GANG", "SESSION_ID": "0", "ATTEMPT_NUMBER": "0", "AM_HOST": "am", "AM_PORT": "9", "METRICS_RPC_PORT": "9",
	}
	if diff := cmp.Diff(want, environment(conf.Standalone, "chief", 0)); diff != "" {
		t.Error(diff)
	}
	check(t, environment(conf.TensorFlow, "chief", 0), map[string]string{"TB_PORT": "6006"})
	check(t, environment(conf.TensorFlow, "worker", 0), map[string]string{"TB_PORT": "", "IS_CHIEF": ""})
}

func TestTensorFlow(t *testing.T) {
	check(t, environment(conf.TensorFlow, "worker", 1), map[string]string{
		"CLUSTER_SPEC": `{"chief":["c:1"],"evaluator":["e:1"],"ps":["p:1"],"tensorboard":["t:1"],"worker":["w:1","w:2"]}`,
		"TF_CONFIG":    `{"cluster":{"chief":["c:1"],"ps":["p:1"],"worker":["w:1","w:2"]},"task":{"index":1,"type":"worker"}}`,
	})
	check(t, environment(conf.TensorFlow, "evaluator", 0), map[string]string{
		"TF_CONFIG": `{"cluster":{"chief":["c:1"],"evaluator":["e:1"],"ps":["p:1"],"worker":["w:1","w:2"]},"task":{"index":0,"type":"evaluator"}}`,
	})
	if Check(conf.Job{Framework: conf.TensorFlow, Roles: []conf.Role{{Instances: 4000}}}) == nil {
		t.Error("a TF_CONFIG that Linux would refuse was accepted")
	}
}

func TestPyTorchRanksAreUniqueAcrossRoles(t *testing.T) {
	check(t, environment(conf.PyTorch, "worker", 1), map[string]string{
		"MASTER_ADDR": "c", "MASTER_PORT": "1", "INIT_METHOD": "tcp://c:1", "RANK": "2", "WORLD_SIZE": "4", "WORLD": "4",
		"LOCAL_RANK": "0", "LOCAL_WORLD_SIZE": "1", "TF_CONFIG": "",
	})
	check(t, environment(conf.PyTorch, "chief", 0), map[string]string{"RANK": "0"})
	check(t, environment(conf.PyTorch, "evaluator", 0), map[string]string{"RANK": "3"})
	check(t, environment(conf.PyTorch, "ps", 0), map[string]string{"LOCAL_RANK": "", "MASTER_ADDR": "c"})
}
