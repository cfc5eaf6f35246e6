package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"tony/history"
	"tony/internal/api"
	"tony/internal/checkpoint"
	"tony/internal/store"
	"tony/internal/watch"
)

// The states of a job that has started. Before that it has one of YARN's: NEW, NEW_SAVING,
// SUBMITTED or ACCEPTED.
const (
	Running   = api.StateRunning
	Succeeded = api.StateSucceeded
	Failed    = api.StateFailed
	Killed    = api.StateKilled
)

// Status describes a job. Its JSON form is what the commands print.
type Status struct {
	ID       string    `json:"id"`
	Name     string    `json:"name"`
	User     string    `json:"user"`
	Queue    string    `json:"queue"`
	State    string    `json:"state"`
	Started  time.Time `json:"started"`
	Finished time.Time `json:"finished,omitzero"`
	// Diagnostics says why the job is waiting, or why it ended as it did.
	Diagnostics string `json:"diagnostics,omitempty"`
	// History is the URI of the job's history folder.
	History string `json:"history,omitempty"`
	// Page is the address of the master's live page, while the job runs. A local job's holds a secret.
	Page string `json:"page,omitempty"`
	// Portal is the address of the job's page in the history portal, if tony.portal.url names one.
	Portal string `json:"portal,omitempty"`

	// Only Job.Status fills the rest, which comes from the history.
	Tasks    []history.Task    `json:"tasks,omitzero"`
	Failure  *history.Failure  `json:"failure,omitempty"`
	Restarts []history.Restart `json:"restarts,omitempty"`
	// Replacements lists the application masters after the first, and Resizes the sizes that elastic roles have run at.
	Replacements []history.Replacement `json:"replacements,omitempty"`
	Resizes      []history.Resize      `json:"resizes,omitempty"`
	// Elastic has each elastic role that has begun to run, while the job does.
	Elastic []ElasticRole `json:"elastic,omitempty"`
	// Training is the share of the held time that went on training so far.
	Training *history.Training `json:"training,omitempty"`
	// GPUTime is what has become of the GPU-hours so far, if there are any.
	GPUTime *history.GPUTime `json:"gpuTime,omitempty"`
	// IdleGPUs is set while the job is warned that it does not use GPUs that it holds.
	IdleGPUs  *history.IdleGPUs  `json:"idleGPUs,omitempty"`
	GiveBacks []history.GiveBack `json:"giveBacks,omitempty"`
	// BorrowedFrom is the id of the job in whose containers this one runs.
	BorrowedFrom string `json:"borrowedFrom,omitempty"`
	// Sharing has the roles that are colocated or opportunistic, or that lend memory.
	Sharing []history.Role `json:"sharing,omitempty"`
	// Paused names the guests that are making way for their hosts. Only Job.Status fills it, and only for the job's owner.
	Paused []string `json:"paused,omitempty"`
	// Waiting is set while something other than its own work holds the job up.
	Waiting *Waiting `json:"waiting,omitempty"`
	// Usage is set once a job that was measured has ended.
	Usage *Usage `json:"usage,omitempty"`
	// Timings is left for a caller to fill from [Job.Timings].
	Timings []Timing `json:"timings,omitempty"`
	// Warning says why Tasks is empty, if the history could not be read.
	Warning string `json:"warning,omitempty"`

	// master is the address of the master's control port, while there is one.
	master string
	// attempt numbers that master, or the one that is awaited, if the cluster says.
	attempt int
	// holdsContainer says that the scheduler has granted it one, which at first is the master's.
	holdsContainer bool
	// futurePage is Page, which YARN knows before the master has started.
	futurePage string
	// concluded says that the master itself gave the result, having tidied up.
	concluded bool
}

// ElasticRole sets the number of tasks that a role runs with against the number that it should have.
type ElasticRole struct {
	Role         string `json:"role"`
	Instances    int    `json:"instances"`
	MinInstances int    `json:"minInstances"`
	// Target is 0 if it is unknown, as it is to all but the job's owner.
	Target int `json:"target,omitempty"`
}

// Ended reports whether the state is final.
func (s Status) Ended() bool { return s.State == Succeeded || s.State == Failed || s.State == Killed }

// Culprit names the task that failed first, as role:index, or is empty if no one task is to blame.
func (s Status) Culprit() string {
	if s.Failure != nil {
		return s.Failure.Task
	}
	// Without the history there is still the summary that the master gave YARN.
	_, rest, _ := strings.Cut(s.Diagnostics, "\n  task:")
	if task, _, found := strings.Cut(strings.TrimSpace(rest), " failed first"); found {
		return task
	}
	return ""
}

// Status asks the cluster for the job's state, and adds its tasks if the history can be reached.
// A job that the cluster has forgotten is described from the history alone. If the job waits for
// containers, the cluster's figures are searched for the cause.
func (j *Job) Status(ctx context.Context) (Status, error) {
	s, err := j.Glance(ctx)
	if err == nil && s.Waiting != nil && len(s.Waiting.Needs) > 0 {
		j.cluster.manager.explainWait(ctx, s)
	}
	if err == nil {
		s.Paused = j.pausedGuests(ctx, s)
	}
	return s, err
}

// pausedGuests asks the master, since pauses come and go too fast for history.
func (j *Job) pausedGuests(ctx context.Context, s Status) (names []string) {
	yields := func(r history.Role) bool { return r.Opportunistic && r.ColocateWith != "" }
	if s.State != Running || (s.BorrowedFrom == "" && !slices.ContainsFunc(s.Sharing, yields)) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, surveyLimit)
	defer cancel()
	tasks, _ := j.liveTasks(ctx, s) // a master that is out of reach is no reason to withhold the rest
	for _, task := range tasks {
		if task.Paused {
			names = append(names, task.Task.String())
		}
	}
	slices.Sort(names)
	return names
}

// Glance is Status without that search, and so is cheap enough to repeat.
func (j *Job) Glance(ctx context.Context) (Status, error) {
	return watch.Abandonable(ctx, func() (Status, error) {
		s, _, err := j.describe(ctx)
		return s, err
	}, nil)
}

// Complete adds what the history says to the status that Wait or Watch returned. If ctx ends first, it adds nothing.
func (j *Job) Complete(ctx context.Context, ended Status) Status {
	complete, err := watch.Abandonable(ctx, func() (Status, error) {
		dir, recorded, err := j.readHistory(ended)
		return j.withHistory(ended, dir, &recorded, err), nil
	}, nil)
	if err != nil {
		return ended
	}
	return complete
}

// describe also returns what the history says, which is empty if it has nothing or cannot be read.
func (j *Job) describe(ctx context.Context) (Status, history.Job, error) {
	s, reportErr := j.cluster.manager.report(ctx, j.id)
	forgotten := errors.Is(reportErr, ErrUnknownJob)
	if reportErr != nil && !forgotten {
		return Status{}, history.Job{}, reportErr
	}
	dir, recorded, err := j.readHistory(s)
	if forgotten && err != nil {
		return Status{}, history.Job{}, reportErr
	}
	if forgotten {
		s = Status{ID: j.id, Name: recorded.Name, Queue: recorded.Queue, User: recorded.User, State: recorded.State, Started: recorded.Started, Finished: recorded.Finished}
		s.Diagnostics = api.Result{Reason: recorded.Reason, Failure: recorded.Failure}.Summary()
		if !s.Ended() {
			s.State, s.Diagnostics = Failed, "the job has no result, and the cluster no longer knows it"
		}
	}
	s = j.withHistory(s, dir, &recorded, err)
	if s.Ended() {
		return s, recorded, nil
	}
	switch s.Elastic = j.elasticRoles(recorded); {
	case s.State != Running:
		if s.Waiting = waitingForMaster(s, j.heldPlan()); recorded.Master.Container != "" {
			s.Waiting.Summary = "waiting for the application master to come back, or for YARN to start another; tasks that were running go on"
		}
	case err == nil && recorded.State == Running:
		if s.Waiting = (progress{recorded, j.heldPlan()}).withLaunchesRetried().waiting(s.Queue); s.Waiting != nil {
			s.Diagnostics = s.Waiting.Summary
		}
	}
	return s, recorded, nil
}

// elasticRoles takes the targets from the master's saved state, as tony scale leaves no trace in history until it has an effect.
func (j *Job) elasticRoles(recorded history.Job) (roles []ElasticRole) {
	if len(recorded.Resizes) == 0 {
		return nil
	}
	sizes := map[string]int{}
	for _, r := range recorded.Resizes {
		sizes[r.Role] = r.Instances
	}
	targets, known := sizes, true // a local job gets all that it asks for
	if j.cluster.hadoop != nil {
		targets, known = j.savedTargets()
	}
	for _, role := range recorded.Roles {
		if size, runs := sizes[role.Name]; runs {
			elastic := ElasticRole{Role: role.Name, Instances: size, MinInstances: role.MinInstances}
			if known {
				elastic.Target = cmp.Or(targets[role.Name], role.Instances)
			}
			roles = append(roles, elastic)
		}
	}
	return roles
}

func (j *Job) savedTargets() (targets map[string]int, known bool) {
	dir, err := j.cluster.inStaging(jobsDir, j.id)
	if err != nil {
		return nil, false
	}
	saved, _, err := (&checkpoint.Reader{Dir: dir}).Read()
	return saved.Targets, err == nil
}

// withHistory adds the outcome of readHistory to a status.
func (j *Job) withHistory(s Status, dir store.Path, recorded *history.Job, err error) Status {
	switch {
	case err == nil:
		s.History = dir.URI()
	case s.User != j.cluster.identity.User:
		s.Warning = fmt.Sprintf("the tasks are unknown, as the job is %s's, and its history is not where you can read it", s.User)
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, history.ErrNoHistory):
		recorded.Tasks = j.plannedTasks()
	default:
		s.Warning = fmt.Sprintf("the tasks are unknown, as the history cannot be read: %v", err)
	}
	if s.Ended() {
		if recorded.Finished.IsZero() {
			recorded.End(s.State, cmp.Or(s.Finished, recorded.LastRecord)) // the master did not live to say so
		}
		s.Usage = usageOf(*recorded, j.cluster.hadoop == nil)
	}
	s.Tasks, s.Failure, s.Restarts = append([]history.Task{}, recorded.Tasks...), recorded.Failure, recorded.Restarts
	s.Replacements, s.Resizes, s.Training = recorded.Replacements, recorded.Resizes, recorded.Training(time.Now())
	s.GPUTime, s.GiveBacks, s.BorrowedFrom, s.Sharing = gpuTimeOf(*recorded, j.cluster.hadoop == nil), recorded.GiveBacks, recorded.BorrowedFrom, recorded.Sharing()
	if !s.Ended() {
		s.IdleGPUs = recorded.IdleGPUs
	}
	s.Portal = j.portalLink()
	return s
}

// plannedTasks lists the tasks of a job whose master has written nothing yet.
func (j *Job) plannedTasks() (tasks []history.Task) {
	plan, err := j.loadPlan()
	if err != nil {
		return nil
	}
	for _, role := range plan.Job.Roles {
		for index := range role.Instances {
			tasks = append(tasks, history.Task{Role: role.Name, Index: index, Status: api.StateNew})
		}
	}
	return tasks
}
