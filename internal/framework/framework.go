// Package framework says what each framework expects from a launcher, as pure functions from a
// job's membership to the processes of one task.
package framework

import (
	"errors"
	"fmt"
	"net"
	"slices"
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

// TensorBoardURL is where the task serves TensorBoard, if it does.
func (m Member) TensorBoardURL() string {
	return "http://" + net.JoinHostPort(m.Host, strconv.Itoa(m.Ports.TensorBoard)) + "/"
}

// Gang holds each role's tasks in index order, as far as they are known when a task starts: every
// task up to its stage or, under FCFS, only its [Leader]. It is never changed.
type Gang map[string][]Member

// Start is what is known when a task is told to run.
type Start struct {
	Self Member
	Gang Gang
	// Attempt counts the restarts of commands so far, and Cause says what led to the latest.
	Attempt int
	Cause   api.RestartCause
	// ModelParams is what preprocessing printed, or nil.
	ModelParams *string
}

// Task is one task's place in its job.
type Task struct {
	api.TaskID
	Start
	JobID string
	// MasterHost and MasterPort are the address of the master's control port.
	MasterHost string
	MasterPort int
	// RendezvousPort is the master's port for a framework that [NeedsRendezvous].
	RendezvousPort int
	// Token is a secret that the job's tasks share.
	Token string
	Memo  *Memo
}

// contract is one framework's needs. Any function may be nil.
type contract struct {
	// fill adds the framework's variables to one process, and may replace its command.
	fill func(s seat, p *api.Process)
	// leader names the role whose first task the others of a stage connect to, or none.
	leader func(job conf.Job, stage conf.Stage) string
	// launches reports that a role's command starts the container's ranks itself.
	launches func(role conf.Role) bool
	// oneProcess says that the framework knows one address for each task, and so one process.
	oneProcess bool
	// check refuses a job that the framework cannot run.
	check func(job conf.Job) error
	// singleRoles are those of which it allows one task, and which so cannot be elastic.
	singleRoles []string
	// rejoins says how a tracked role's tasks can start again alone. Without it, they [Never] can.
	rejoins func(job conf.Job, role conf.Role) Rejoin
	// leaderOnly says that of the training stage's ranks only the first runs the user's command.
	leaderOnly bool
	// usesNCCL says that its ranks meet over NCCL when they have GPUs.
	usesNCCL bool
}

func always(conf.Role) bool { return true }

// contracts is filled by each framework's own file.
var contracts = map[string]contract{conf.Standalone: {}}

// Check refuses a job that its framework cannot run.
func Check(job conf.Job) error {
	c := contracts[job.Framework]
	if at := slices.IndexFunc(job.Roles, func(r conf.Role) bool { return r.Processes > 1 }); at >= 0 && c.oneProcess {
		return fmt.Errorf("%s runs one process in each container, and tony.%s.processes asks for %d; raise the instances instead, or choose another --framework",
			job.Framework, job.Roles[at].Name, job.Roles[at].Processes)
	}
	if err := checkElastic(job); err != nil {
		return err
	}
	if c.check == nil || job.SingleNode {
		return nil
	}
	return c.check(job)
}

// Warnings says where a job is likely not to do what its user means.
func Warnings(job conf.Job) []string { return append(doubtSharing(job), doubtInput(job)...) }

// Leader names the role whose first task must have registered before any other of a stage can
// start, even under FCFS. It returns "" if there is none.
func Leader(job conf.Job, stage conf.Stage) string {
	if leader := contracts[job.Framework].leader; leader != nil {
		return leader(job, stage)
	}
	return ""
}

// Processes returns what a task starts: one process, or one for each rank in its container.
func Processes(job conf.Job, task Task) []api.Process {
	for _, role := range job.Roles {
		if members := task.Gang[role.Name]; role.IsElastic() && len(members) > 0 {
			job = job.Resized(role.Name, len(members))
		}
	}
	role, c := job.Role(task.Role), contracts[job.Framework]
	if role.Name == conf.MasterRole {
		return []api.Process{masterProcess(job, role, task)}
	}
	processes := make([]api.Process, role.Processes)
	if c.launches != nil && c.launches(role) {
		processes = processes[:1]
	}
	for local := range processes {
		s := seat{job: job, role: role, Task: task, local: local}
		processes[local] = commonProcess(s, len(processes))
		if c.fill != nil {
			c.fill(s, &processes[local])
		}
	}
	return processes
}

// pairs turns alternating names and values into NAME=VALUE.
func pairs(items ...any) (env []string) {
	for pair := range slices.Chunk(items, 2) {
		env = append(env, fmt.Sprint(pair[0], "=", pair[1]))
	}
	return env
}

func needsGang(job conf.Job) error {
	if job.FCFS {
		return errors.New(job.Framework + " needs every task's address before any starts; set tony.application.distributed-mode to GANG")
	}
	return nil
}
