// Package history writes and reads job history in TonY's folder layout and Avro schema. What that
// schema cannot hold goes in a side file. docs/history.md describes both.
package history

import (
	"cmp"
	"errors"
	"io/fs"
	"time"

	"tony/internal/api"
)

// Failure explains why a task, or a job as a whole, failed.
type Failure = api.Failure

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
}

// Ended reports whether the task's status is final.
func (t Task) Ended() bool {
	return t.Status == api.StateSucceeded || t.Status == api.StateFailed || t.Status == api.StateFinished
}

// Read folds one job's folder, written by tony or by any version of TonY, into its status. The
// job may still be running.
func Read(dir fs.FS) (Job, error) {
	job, err := readOnce(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return readOnce(dir) // the job's end renames the file
	}
	return job, err
}

func readOnce(dir fs.FS) (Job, error) {
	path, name, err := newestEventFile(dir)
	if err != nil {
		return Job{}, err
	}
	f := folder{
		job:      Job{ID: name.id, User: name.user, State: cmp.Or(name.state, api.StateRunning), Started: name.started, Finished: name.finished},
		position: map[api.TaskID]int{},
	}
	err = readRecords(dir, detailsFile, f.applyDetail)
	if errors.Is(err, fs.ErrNotExist) {
		err = readRecords(dir, path, f.applyEvent)
	}
	return f.job, err
}

// folder accumulates a Job.
type folder struct {
	job      Job
	position map[api.TaskID]int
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
