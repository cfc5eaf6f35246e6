package api

import "time"

// RecordKind says what a Record tells of. The values are stored in history, so they never change.
type RecordKind string

// The kinds of record.
const (
	JobStarted  RecordKind = "JOB_STARTED"  // Host and Container are the master's
	TaskPlaced  RecordKind = "TASK_PLACED"  // a task got a container
	GangStarted RecordKind = "GANG_STARTED" // every task that was waiting in its container was told to run
	TaskRunning RecordKind = "TASK_RUNNING" // one task was, under FCFS
	TaskEnded   RecordKind = "TASK_ENDED"
	GangReset   RecordKind = "GANG_RESET" // a new epoch began, and every task is NEW again
	JobEnded    RecordKind = "JOB_ENDED"
)

// Record is one step in a job's history.
type Record struct {
	Time      time.Time
	Kind      RecordKind
	Epoch     int
	Task      TaskID
	Host      string
	Container string
	// Status is the task's or the job's final one.
	Status   string
	ExitCode int
	Reason   string
	Failure  *Failure
	// Usage is of a task that has ended, if it was measured.
	Usage *Usage
}
