package history

import (
	"fmt"
	"time"

	"tony/conf"
	"tony/internal/api"
)

const (
	// maxTasks is the most that a job may have. It and maxRuns keep a file from claiming all memory.
	maxTasks = 100_000
	maxRuns  = 100_000
	// leastForgotten is how many runs it must free to be worth a walk through them all.
	leastForgotten = 1000
	// These are about what each takes in memory.
	taskBytes, runBytes, restartBytes = 200, 200, 200
)

var errTooManyTasks = fmt.Errorf("it names more than %d tasks, and the rest are left out", maxTasks)

// folder accumulates a Job. No record costs more than the records since the last like it.
type folder struct {
	job    Job
	ration *ration
	// roles is nil until the job is described.
	roles map[string]Role
	// position finds a task in Tasks.
	position map[api.TaskID]int
	// current has each task that has been touched since its last reset, by position, with its run or noRun.
	current map[int]int
	// kept has, by stage, the tasks whose success has outlasted a reset.
	kept map[conf.Stage][]int
	// latest has each container's last run.
	latest map[string]int
	// waiting has the tasks placed since the gang last started.
	waiting []int
	// sizes has each elastic role's, once it has run.
	sizes map[string]int
	// unsettled has the restarts after which no command has run yet, by task or under wholeGang.
	unsettled map[int]int
	// ended says that the master's last record has been seen.
	ended bool
}

const noRun, wholeGang = -1, -1

func newFolder(id, user string, started time.Time) *folder {
	master := Run{Task: Task{Status: api.StateRunning}, Placed: started, Started: started}
	return &folder{
		job:    Job{ID: id, User: user, State: api.StateRunning, Started: started, LastRecord: started, Master: master},
		ration: &ration{}, position: map[api.TaskID]int{}, current: map[int]int{}, kept: map[conf.Stage][]int{},
		latest: map[string]int{}, sizes: map[string]int{}, unsettled: map[int]int{},
	}
}

// plannedFolder is for the records of a job's own master.
func plannedFolder(plan api.Plan, started time.Time) *folder {
	f := newFolder(plan.ID, plan.User, started)
	f.describe(describe(plan.Job), true)
	f.job.Timed = true
	return f
}

// describe heeds only its first call, and lists the tasks if asked to.
func (f *folder) describe(d description, withTasks bool) {
	if f.roles != nil {
		return
	}
	f.job.Name, f.job.Queue, f.job.Framework, f.job.Roles, f.job.Master.GPUs = d.name, d.queue, d.framework, d.roles, d.masterGPUs
	f.job.BorrowedFrom, f.roles = d.borrowedFrom, map[string]Role{}
	for _, role := range d.roles {
		if _, again := f.roles[role.Name]; again {
			continue
		}
		f.roles[role.Name] = role
		for index := 0; withTasks && index < role.Instances; index++ {
			if _, ok := f.find(api.TaskID{Role: role.Name, Index: index}); !ok {
				break
			}
		}
	}
}

// find adds a task that is new, if there is room.
func (f *folder) find(id api.TaskID) (at int, ok bool) {
	if at, known := f.position[id]; known {
		return at, true
	}
	if at = len(f.job.Tasks); at == maxTasks {
		f.job.Damage = errTooManyTasks
		return 0, false
	}
	if f.ration.take(taskBytes) != nil {
		return 0, false
	}
	f.position[id] = at
	f.job.Tasks = append(f.job.Tasks, Task{Role: id.Role, Index: id.Index, Status: api.StateNew})
	return at, true
}

// run returns the task's run of this epoch or, if it has had no container, one that is kept nowhere.
func (f *folder) run(task int) *Run {
	if at, touched := f.current[task]; touched && at != noRun {
		return &f.job.Runs[at]
	}
	f.current[task] = noRun
	return &Run{}
}

func (f *folder) apply(r api.Record) {
	if r.Time.After(f.job.LastRecord) {
		f.job.LastRecord = r.Time
	}
	f.applyToGPUs(r)
	switch master := &f.job.Master; r.Kind {
	case api.JobStarted:
		master.Host, master.Container = r.Host, r.Container
	case api.MasterReplaced:
		_ = f.ration.take(restartBytes) // a refusal ends the read
		f.job.Replacements = append(f.job.Replacements, Replacement{r.Time, r.Master, r.Host, r.Container, master.Host, master.Container})
		master.Host, master.Container = r.Host, r.Container
		f.endBackOff(r.Time) // a new master knows of none
	case api.TaskPlaced, api.TaskRunning, api.TaskEnded, api.TaskReset:
		if at, ok := f.find(r.Task); ok {
			f.applyToTask(at, r)
		}
	case api.GangStarted:
		for _, at := range f.waiting {
			if task := f.job.Tasks[at]; task.Status == api.StateReady && !f.standsBy(task) {
				f.start(at, r.Time)
			}
		}
		f.waiting = nil
	case api.GangReset:
		f.restartGang(r)
	case api.GangReturned:
		f.giveBack(r)
	case api.GangAsked:
		f.endBackOff(r.Time)
	case api.RoleResized:
		f.resize(r)
	case api.JobEnded:
		f.job.Reason, f.job.Failure, f.ended = r.Reason, r.Failure, true
		for at := range f.current {
			f.run(at).stall(r.Since)
		}
	}
}

func (f *folder) applyToTask(at int, r api.Record) {
	task, run := &f.job.Tasks[at], f.run(at)
	switch r.Kind {
	case api.TaskPlaced:
		run.end(api.StateFinished, r.Time) // no node would start its last container
		if before, known := f.latest[r.Container]; known {
			f.job.Runs[before].end(api.StateFinished, r.Time)
			f.job.Runs[before].Reused = r.Time
		}
		*task = Task{Role: task.Role, Index: task.Index, Status: api.StateReady, Host: r.Host, Container: r.Container}
		f.current[at] = noRun // so that its last run can make room
		f.current[at] = f.addRun(Run{Task: *task, Epoch: r.Epoch, GPUs: f.job.HeldBy(f.roles[task.Role]), Placed: r.Time})
		f.waiting = append(f.waiting, at)
	case api.TaskRunning:
		f.start(at, r.Time)
	case api.TaskEnded:
		if task.Ended() && r.Container == "" {
			return // the job ended before it got another container
		}
		if task.Status, task.Usage = r.Status, r.Usage; r.ExitCode != api.NoCode {
			task.ExitCode = new(r.ExitCode)
		}
		run.Task, run.Finished, run.Failure, run.PausedSeconds = *task, r.Time, r.Failure, max(0, r.PausedFor.Seconds())
	case api.TaskReset:
		f.restartTask(at, r)
	}
}

func (f *folder) addRun(run Run) int {
	if len(f.job.Runs) == maxRuns && maxRuns-len(f.current) >= leastForgotten {
		f.forgetRuns(run.Placed)
	}
	if len(f.job.Runs) == maxRuns || f.ration.take(runBytes) != nil {
		f.job.OmittedRuns++
		return noRun
	}
	if run.Container != "" { // TonY's oldest events name none
		f.latest[run.Container] = len(f.job.Runs)
	}
	f.job.Runs = append(f.job.Runs, run)
	return len(f.job.Runs) - 1
}

// forgetRuns keeps only each task's current run.
func (f *folder) forgetRuns(now time.Time) {
	owners, all, byGPU := map[int]int{}, f.job.Runs, f.job.trainsOnGPUs()
	for task, at := range f.current {
		owners[at] = task
	}
	f.job.Runs, f.latest = all[:0], map[string]int{}
	for at, run := range all {
		task, current := owners[at]
		if !current {
			f.job.OmittedRuns++
			f.job.OmittedGPUHours += run.GPUHours(now)
			f.job.OmittedGPUTime.Add(f.job.GPUTimeOf(run, now))
			f.job.OmittedTraining.add(run, f.roles[run.Role], byGPU, now)
			continue
		}
		if f.current[task] = len(f.job.Runs); run.Container != "" {
			f.latest[run.Container] = len(f.job.Runs)
		}
		f.job.Runs = append(f.job.Runs, run)
	}
}

func (f *folder) start(at int, now time.Time) {
	task, run := &f.job.Tasks[at], f.run(at)
	task.Status, run.Status, run.Started = api.StateRunning, api.StateRunning, now
	if f.settle(at, now); !f.roles[task.Role].Sidecar {
		f.settle(wholeGang, now)
	}
}

// result is the job as it stands. The folder takes no record after it.
func (f *folder) result() Job {
	if len(f.sizes) > 0 {
		f.job.Tasks = f.elasticTasks()
	}
	return f.job
}
