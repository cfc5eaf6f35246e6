package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"tony/history"
	"tony/internal/api"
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
	Tasks   []history.Task   `json:"tasks,omitzero"`
	Failure *history.Failure `json:"failure,omitempty"`
	// Warning says why Tasks is empty, if the history could not be read.
	Warning string `json:"warning,omitempty"`

	// master is the address of the master's control port, while there is one.
	master string
	// concluded says that the master itself gave the result, having tidied up.
	concluded bool
}

// Ended reports whether the state is final.
func (s Status) Ended() bool { return s.State == Succeeded || s.State == Failed || s.State == Killed }

// Status asks the cluster for the job's state, and adds its tasks if the history can be reached.
// A job that the cluster has forgotten is described from the history alone.
func (j *Job) Status(ctx context.Context) (Status, error) {
	s, _, err := j.describe(ctx)
	return s, err
}

// describe also returns what the history says, which is empty if it has nothing or cannot be read.
func (j *Job) describe(ctx context.Context) (Status, history.Job, error) {
	s, reportErr := j.cluster.manager.report(ctx, j.id)
	forgotten := errors.Is(reportErr, ErrUnknownJob)
	if reportErr != nil && !forgotten {
		return Status{}, history.Job{}, reportErr
	}
	dir, recorded, err := j.readHistory(s)
	switch {
	case err != nil && forgotten:
		return Status{}, history.Job{}, reportErr
	case forgotten:
		s = Status{ID: j.id, Name: recorded.Name, Queue: recorded.Queue, User: recorded.User, State: recorded.State, Started: recorded.Started, Finished: recorded.Finished}
		s.Diagnostics = api.Result{Reason: recorded.Reason, Failure: recorded.Failure}.Summary()
		if !s.Ended() {
			s.State, s.Diagnostics = Failed, "the job has no result, and the cluster no longer knows it"
		}
	case err != nil && s.User != j.cluster.identity.User:
		s.Warning = fmt.Sprintf("the tasks are unknown, as the job is %s's, and its history is not where you can read it", s.User)
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, history.ErrNoHistory):
		recorded.Tasks = j.plannedTasks()
	case err != nil:
		s.Warning = fmt.Sprintf("the tasks are unknown, as the history cannot be read: %v", err)
	}
	if err == nil {
		s.History = dir.URI()
	}
	if s.Ended() && recorded.State == Running {
		recorded.End(s.State, cmp.Or(s.Finished, recorded.LastRecord)) // the master did not live to say so
	}
	s.Tasks, s.Failure, s.Portal = append([]history.Task{}, recorded.Tasks...), recorded.Failure, j.portalLink()
	unplaced := 0
	for i, task := range s.Tasks {
		if s.Ended() && !task.Ended() {
			s.Tasks[i].Status = api.StateFinished
		} else if task.Status == api.StateNew {
			unplaced++
		}
	}
	if s.State == Running && unplaced > 0 {
		s.Diagnostics = fmt.Sprintf("waiting for %d of %d containers from queue %s", unplaced, len(s.Tasks), s.Queue)
	}
	return s, recorded, nil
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
