// Package framework says what each framework expects from a launcher, as pure functions from a
// job's membership to a task's environment.
package framework

import (
	"net"
	"strconv"

	"tony/conf"
	"tony/internal/api"
)

// Member is where one task runs.
type Member struct {
	Host  string
	Ports api.Ports
}

func (m Member) address() string { return net.JoinHostPort(m.Host, strconv.Itoa(m.Ports.Task)) }

// Gang is the membership of one epoch: each role's tasks in index order. It is never changed.
type Gang map[string][]Member

// Task is one task's place in its job.
type Task struct {
	api.TaskID
	JobID string
	// MasterHost and MasterPort are the address of the master's control port.
	MasterHost string
	MasterPort int
}

// contract is one framework's needs.
type contract struct {
	env func(job conf.Job, gang Gang, task api.TaskID) []string
	// check refuses a job that the framework cannot run. It may be nil.
	check func(job conf.Job) error
}

var contracts = map[string]contract{
	conf.TensorFlow: {env: tensorFlowEnv, check: checkTensorFlow},
	conf.PyTorch:    {env: pyTorchEnv},
	conf.Standalone: {env: func(conf.Job, Gang, api.TaskID) []string { return nil }},
}

// Check refuses a job that its framework cannot run.
func Check(job conf.Job) error {
	if check := contracts[job.Framework].check; check != nil {
		return check(job)
	}
	return nil
}

// Env returns a task's NAME=VALUE pairs. Later ones win: TonY's common variables, the user's,
// then the framework's.
func Env(job conf.Job, gang Gang, task Task) []string {
	env := []string{
		"JOB_NAME=" + task.Role,
		"TASK_INDEX=" + strconv.Itoa(task.Index),
		"TASK_NUM=" + strconv.Itoa(job.TrackedCount()),
		"JOB_ID=" + task.JobID,
		"appid=" + task.JobID,
		"DISTRIBUTED_MODE=GANG",
		"SESSION_ID=0",
		"ATTEMPT_NUMBER=0",
		"AM_HOST=" + task.MasterHost,
		"AM_PORT=" + strconv.Itoa(task.MasterPort),
		"METRICS_RPC_PORT=" + strconv.Itoa(task.MasterPort),
	}
	chief := job.IsChief(task.Role, task.Index)
	if chief {
		env = append(env, "IS_CHIEF=true")
	}
	env = append(env, job.ShellEnv...)
	if chief && job.Framework != conf.Standalone {
		env = append(env, "TB_PORT="+strconv.Itoa(gang[task.Role][task.Index].Ports.TensorBoard))
	}
	return append(env, contracts[job.Framework].env(job, gang, task.TaskID)...)
}
