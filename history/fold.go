package history

import (
	"time"

	"tony/conf"
	"tony/internal/api"
)

// maxTasks keeps a damaged file from claiming all memory.
const maxTasks = 200_000

// description is what a job asked for.
type description struct {
	name, queue, framework string
	roles                  []Role
}

func describe(job conf.Job) description {
	return description{job.Name, job.Queue, job.Framework, RolesOf(job)}
}

// RolesOf returns what history records of a job's roles.
func RolesOf(job conf.Job) (roles []Role) {
	for _, r := range job.Roles {
		roles = append(roles, Role{r.Name, r.Instances, r.Size.MemoryMB, r.Size.VCores, r.Size.GPUs, int(r.Stage)})
	}
	return roles
}

// folder accumulates a Job.
type folder struct {
	job Job
	// position finds a task in Tasks, and current its run of this epoch in Runs.
	position, current map[api.TaskID]int
}

func newFolder(id, user string, started time.Time) *folder {
	master := Run{Task: Task{Status: api.StateRunning}, Placed: started, Started: started}
	return &folder{
		job:      Job{ID: id, User: user, State: api.StateRunning, Started: started, LastRecord: started, Master: master},
		position: map[api.TaskID]int{}, current: map[api.TaskID]int{},
	}
}

func (f *folder) describe(d description) {
	f.job.Name, f.job.Queue, f.job.Framework, f.job.Roles = d.name, d.queue, d.framework, d.roles
	for _, role := range d.roles {
		for index := range min(role.Instances, maxTasks-len(f.job.Tasks)) {
			f.task(api.TaskID{Role: role.Name, Index: index})
		}
	}
}

// task returns a pointer that is good until the next call.
func (f *folder) task(id api.TaskID) *Task {
	at, known := f.position[id]
	if !known {
		at = len(f.job.Tasks)
		f.position[id] = at
		f.job.Tasks = append(f.job.Tasks, Task{Role: id.Role, Index: id.Index, Status: api.StateNew})
	}
	return &f.job.Tasks[at]
}

// run returns the task's run of this epoch or, if it has had no container, one that is kept nowhere.
func (f *folder) run(id api.TaskID) *Run {
	if at, placed := f.current[id]; placed {
		return &f.job.Runs[at]
	}
	return &Run{}
}

func (f *folder) apply(r api.Record) {
	if r.Time.After(f.job.LastRecord) {
		f.job.LastRecord = r.Time
	}
	switch r.Kind {
	case api.JobStarted:
		f.job.Master.Host, f.job.Master.Container = r.Host, r.Container
	case api.TaskPlaced:
		f.run(r.Task).end(api.StateFinished, r.Time) // no node would start its last container
		task := f.task(r.Task)
		*task = Task{Role: task.Role, Index: task.Index, Status: api.StateReady, Host: r.Host, Container: r.Container}
		f.current[r.Task] = len(f.job.Runs)
		f.job.Runs = append(f.job.Runs, Run{Task: *task, Epoch: r.Epoch, GPUs: f.job.Role(task.Role).GPUs, Placed: r.Time})
	case api.GangStarted:
		for id := range f.current {
			if f.task(id).Status == api.StateReady {
				f.start(id, r.Time)
			}
		}
	case api.TaskRunning:
		f.start(r.Task, r.Time)
	case api.TaskEnded:
		task, run := f.task(r.Task), f.run(r.Task)
		if task.Status, task.Usage = r.Status, r.Usage; r.ExitCode != api.NoCode {
			task.ExitCode = &r.ExitCode
		}
		run.Task, run.Finished, run.Failure = *task, r.Time, r.Failure
	case api.GangReset:
		f.restart(r)
	case api.JobEnded:
		f.job.Reason, f.job.Failure = r.Reason, r.Failure
	}
}

func (f *folder) start(id api.TaskID, at time.Time) {
	run := f.run(id)
	f.task(id).Status, run.Status, run.Started = api.StateRunning, api.StateRunning, at
}

func (f *folder) restart(r api.Record) {
	f.job.Restarts = append(f.job.Restarts, Restart{r.Time, r.Epoch, r.Reason, r.Failure})
	for id := range f.current {
		f.run(id).end(api.StateFinished, r.Time)
	}
	clear(f.current)
	for i, task := range f.job.Tasks {
		f.job.Tasks[i] = Task{Role: task.Role, Index: task.Index, Status: api.StateNew}
	}
}
