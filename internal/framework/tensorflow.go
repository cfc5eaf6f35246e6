package framework

import (
	"encoding/json"
	"fmt"
	"slices"

	"tony/conf"
	"tony/internal/api"
)

func init() {
	contracts[conf.TensorFlow] = contract{
		fill: fillTensorFlow, check: checkTensorFlow, oneProcess: true,
		singleRoles: []string{"chief", "master", "evaluator"}, rejoins: rejoinsTensorFlow,
	}
}

// Linux refuses a variable over 128 KiB, and TF_CONFIG spends about 40 bytes on each task.
const maxTensorFlowTasks = 3300

func checkTensorFlow(job conf.Job) error {
	if n := job.TaskCount(); n > maxTensorFlowTasks && !job.FCFS {
		return fmt.Errorf("TF_CONFIG can list about %d tasks before Linux refuses it, and the job has %d; use fewer, larger tasks or another framework", maxTensorFlowTasks, n)
	}
	return nil
}

func rejoinsTensorFlow(job conf.Job, role conf.Role) Rejoin {
	switch {
	case job.FCFS || role.Name == "evaluator":
		return Anywhere // no other task is told of it
	case job.Role("ps").Instances > 0 && role.Name != "ps":
		return AtItsAddress
	}
	return Never
}

func fillTensorFlow(s seat, p *api.Process) {
	if s.job.FCFS {
		return
	}
	cluster := map[string][]string{}
	for _, role := range s.job.Roles {
		if role.Opportunistic {
			continue
		}
		cluster[role.Name] = []string{} // a later stage's roles stay empty
		for _, member := range s.Gang[role.Name] {
			cluster[role.Name] = append(cluster[role.Name], member.address())
		}
	}
	if s.role.Opportunistic { // TensorFlow needs an address for every index, and the role's other tasks may have none
		cluster[s.Role] = slices.Repeat([]string{s.Self.address()}, max(s.role.Instances, s.Index+1))
	}
	delete(cluster, conf.MasterRole)
	spec, _ := json.Marshal(cluster) // strings and numbers always encode

	delete(cluster, "tensorboard")
	// Training hangs if the others can see the evaluator, and fails on a name that TensorFlow does not know. Each must still find itself.
	for _, role := range s.job.Roles {
		if role.Name != s.Role && (role.Name == "evaluator" || worksAlone(s.job, role)) {
			delete(cluster, role.Name)
		}
	}
	config, _ := json.Marshal(map[string]any{"cluster": cluster, "task": map[string]any{"type": s.Role, "index": s.Index}})
	p.Env = append(p.Env, "CLUSTER_SPEC="+string(spec), "TF_CONFIG="+string(config))
}
