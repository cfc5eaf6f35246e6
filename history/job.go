package history

import (
	"time"

	"tony/internal/api"
)

type (
	// Failure explains why a task, or a job as a whole, failed.
	Failure = api.Failure
	// Usage sums up what one run of a task used.
	Usage = api.Usage
	// Figure is one quantity of a Usage.
	Figure = api.Figure
)

// Job is what a history folder says of its job.
type Job struct {
	ID   string
	User string
	// State is RUNNING, SUCCEEDED, FAILED or KILLED. A job whose master died unseen stays RUNNING.
	State   string
	Started time.Time
	// Finished is zero while the job runs.
	Finished time.Time
	Tasks    []Task
	// Reason names the rule that ended the job, and Failure its first failure. Both may be zero.
	Reason  string
	Failure *Failure

	Name, Queue, Framework string
	Roles                  []Role
	// Master is the application master's own run, and Runs are the tasks', in the order of their placing.
	// If the master was replaced, its run spans them all, and has the host and container of the last.
	Master   Run
	Runs     []Run
	Restarts []Restart
	// Replacements lists the masters after the first, and Resizes each size that an elastic role has run at.
	Replacements []Replacement
	Resizes      []Resize
	// GiveBacks lists each time that a partial gang was given back.
	GiveBacks []GiveBack
	// BorrowedFrom is the id of the job in whose containers the tasks ran, or empty.
	BorrowedFrom string
	// Gauges has, by role, the latest word on how busy its running tasks keep their GPUs.
	Gauges map[string]Gauge
	// IdleGPUs is set while the master warns of GPUs that are held and not used.
	IdleGPUs *IdleGPUs
	// Timed says that runs tell when their commands began, as TonY's do not.
	Timed bool
	// LastRecord is the time of the last thing recorded.
	LastRecord time.Time
	// OmittedRuns counts those for which Runs had no room, the earliest first. The next three are their parts of GPUHours, GPUTime and Training.
	OmittedRuns     int
	OmittedGPUHours float64
	OmittedGPUTime  GPUTime
	OmittedTraining Training
	// Damage says why something is missing even though [Read] returned no error.
	Damage error
}

// Role is what a job asked for, for each of a group of tasks.
type Role struct {
	Name      string `json:"name"`
	Instances int    `json:"instances"`
	MemoryMB  int    `json:"memoryMB"`
	VCores    int    `json:"vcores"`
	GPUs      int    `json:"gpus"`
	// Stage orders the roles: one asks for containers only when those of lower stages are done.
	Stage int `json:"stage"`
	// MinInstances is positive if the role is elastic. Instances is then its first target.
	MinInstances int  `json:"minInstances,omitempty"`
	Sidecar      bool `json:"sidecar,omitempty"`
	// ColocateWith names the role whose containers, and GPUs, this one uses.
	ColocateWith  string `json:"colocateWith,omitempty"`
	Opportunistic bool   `json:"opportunistic,omitempty"`
	// LendMB is what each container has beside MemoryMB, for borrowing jobs.
	LendMB int `json:"lendMB,omitempty"`
}

// Task is the last that is known of one task.
type Task struct {
	Role  string `json:"role"`
	Index int    `json:"index"`
	// Status is NEW (no container), READY (waiting for the others), RUNNING, SUCCEEDED, FAILED,
	// or FINISHED (stopped because the job ended).
	Status    string `json:"status"`
	Host      string `json:"host,omitempty"`
	Container string `json:"container,omitempty"`
	// ExitCode is the command's own, or 128 plus the number of the signal that ended it.
	ExitCode *int `json:"exitCode,omitempty"`
	// Usage is set once a task that was measured has ended.
	Usage *Usage `json:"usage,omitempty"`
}

// Name gives the task as role:index.
func (t Task) Name() string { return api.TaskID{Role: t.Role, Index: t.Index}.String() }

// Ended reports whether the task's status is final.
func (t Task) Ended() bool {
	return t.Status == api.StateSucceeded || t.Status == api.StateFailed || t.Status == api.StateFinished
}

// Run is one stay of a task in a container. A restart begins another, often in the same container.
type Run struct {
	Task
	Epoch int `json:"epoch"`
	// GPUs counts those that it held. A borrowing task holds none, and a colocated one only from
	// Inherited on, which is when the task that it shared a container with ended before it.
	GPUs      int       `json:"gpus"`
	Inherited time.Time `json:"inherited,omitzero"`
	// Placed is when it got its container, and Started when its command began. TonY recorded only the first.
	Placed   time.Time `json:"placed"`
	Started  time.Time `json:"started,omitzero"`
	Finished time.Time `json:"finished,omitzero"`
	Failure  *Failure  `json:"failure,omitempty"`
	// Stalled is when training stopped, if the command was only ended later, as after a hang.
	Stalled time.Time `json:"stalled,omitzero"`
	// PausedSeconds is how long a guest made way for its host. It is known once the run has ended.
	PausedSeconds float64 `json:"pausedSeconds,omitempty"`
	// Reused is when the next run in the same container was placed. The job held it until then.
	Reused time.Time `json:"reused,omitzero"`
}

// Restart is the beginning of a new epoch, with what ended the last.
type Restart struct {
	Time    time.Time `json:"time"`
	Epoch   int       `json:"epoch"`
	Reason  string    `json:"reason,omitempty"`
	Failure *Failure  `json:"failure,omitempty"`
	// Cause is failure, hang, fault, preemption, resize, port or eviction, or is empty if it was not recorded.
	Cause string `json:"cause,omitempty"`
	// Task, as role:index, is set if only that one was restarted.
	Task string `json:"task,omitempty"`
	// Since is when training stopped, if that was recorded. LostSeconds runs from then until commands ran
	// again, or else to the next restart's Since or the job's end. It is nil until one of those has come.
	Since       time.Time `json:"since,omitzero"`
	LostSeconds *float64  `json:"lostSeconds,omitempty"`
}

// Replacement is an application master that took over from one that had died.
type Replacement struct {
	Time time.Time `json:"time"`
	// Attempt is YARN's number for it. The first master's is 1.
	Attempt   int    `json:"attempt"`
	Host      string `json:"host"`
	Container string `json:"container"`
	// The former master's are empty if it recorded nothing.
	FormerHost      string `json:"formerHost,omitempty"`
	FormerContainer string `json:"formerContainer,omitempty"`
}

// Resize says how many tasks an elastic role runs with from some time on.
type Resize struct {
	Time      time.Time `json:"time"`
	Epoch     int       `json:"epoch"`
	Role      string    `json:"role"`
	Instances int       `json:"instances"`
}

// GiveBack is the return of a partial gang, so that another job could complete its own.
type GiveBack struct {
	Time       time.Time `json:"time"`
	Containers int       `json:"containers"`
	// Until is when the job asked again or, if it has not, the latest that it meant to.
	Until time.Time `json:"until"`
}

// Role returns the role with the given name, or the zero Role.
func (j Job) Role(name string) Role {
	for _, role := range j.Roles {
		if role.Name == name {
			return role
		}
	}
	return Role{}
}

// FormerMasters gives the place and the end of each master that was replaced, if its place is known.
func (j Job) FormerMasters() (runs []Run) {
	began := j.Started
	for _, r := range j.Replacements {
		if r.FormerContainer != "" {
			runs = append(runs, Run{Task: Task{Status: api.StateFailed, Host: r.FormerHost, Container: r.FormerContainer}, Placed: began, Started: began, Finished: r.Time})
		}
		began = r.Time
	}
	return runs
}

// End gives the job a result, and stops whatever its master did not live to see stop.
func (j *Job) End(state string, finished time.Time) {
	j.State, j.Finished, j.IdleGPUs = state, finished, nil
	for i := range j.Runs {
		j.Runs[i].end(api.StateFinished, finished)
	}
	j.Master.end(state, finished)
	for i := range j.Restarts {
		j.Restarts[i].settle(finished)
	}
	for i, task := range j.Tasks {
		if !task.Ended() {
			j.Tasks[i].Status = api.StateFinished
		}
	}
}

func (r *Run) end(status string, at time.Time) {
	if r.Finished.IsZero() {
		r.Status, r.Finished = status, at
	}
}

func (r *Restart) settle(at time.Time) {
	if r.LostSeconds == nil && !r.Since.IsZero() {
		r.LostSeconds = new(max(0, at.Sub(r.Since).Seconds()))
	}
}
