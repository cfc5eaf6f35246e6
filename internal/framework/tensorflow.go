package framework

import (
	"encoding/json"
	"fmt"

	"tony/conf"
	"tony/internal/api"
)

// Linux refuses a variable over 128 KiB, and TF_CONFIG spends about 40 bytes on each task.
const maxTensorFlowTasks = 3300

func checkTensorFlow(job conf.Job) error {
	if n := job.TaskCount(); n > maxTensorFlowTasks {
		return fmt.Errorf("TF_CONFIG can list about %d tasks before Linux refuses it, and the job has %d; use fewer, larger tasks or another framework", maxTensorFlowTasks, n)
	}
	return nil
}

func tensorFlowEnv(_ conf.Job, gang Gang, task api.TaskID) []string {
	cluster := map[string][]string{}
	for role, members := range gang {
		for _, member := range members {
			cluster[role] = append(cluster[role], member.address())
		}
	}
	spec, _ := json.Marshal(cluster) // strings and numbers always encode

	delete(cluster, "tensorboard")
	// Training hangs if the others can see the evaluator, which must still find itself.
	if task.Role != "evaluator" {
		delete(cluster, "evaluator")
	}
	config, _ := json.Marshal(map[string]any{"cluster": cluster, "task": map[string]any{"type": task.Role, "index": task.Index}})
	return []string{"CLUSTER_SPEC=" + string(spec), "TF_CONFIG=" + string(config)}
}
