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

	TaskReset      RecordKind = "TASK_RESET"      // one task is NEW again, and the others go on
	RoleResized    RecordKind = "ROLE_RESIZED"    // Task.Role runs with Task.Index tasks in this epoch; any others only stand by
	MasterReplaced RecordKind = "MASTER_REPLACED" // Host and Container are the new master's
	// GangReturned gives back Task.Index containers of a partial gang, whose tasks are NEW again. It asks again by Since.
	GangReturned RecordKind = "GANG_RETURNED"
	// GangAsked says that it asked again before then, because the cluster had room.
	GangAsked RecordKind = "GANG_ASKED"
)

// RestartCause says why commands were started again. The values are stored, and tasks see them.
type RestartCause string

// The causes. tony.am.retry-count pays for the first two, and tony.application.fault-retries for the next two.
const (
	ByFailure    RestartCause = "failure"
	ByHang       RestartCause = "hang"
	ByFault      RestartCause = "fault"
	ByPreemption RestartCause = "preemption"
	ByResize     RestartCause = "resize"
	ByLostPort   RestartCause = "port"
	ByEviction   RestartCause = "eviction"
)

// Record is one step in a job's history. A checkpoint has one for each finished task, so what most lack is left out there.
type Record struct {
	Time time.Time
	Kind RecordKind
	// Epoch counts the job's restarts so far, of the gang or of one task.
	Epoch     int
	Task      TaskID
	Host      string
	Container string
	// Status is the task's or the job's final one.
	Status   string
	ExitCode int
	Reason   string   `json:",omitzero"`
	Failure  *Failure `json:",omitzero"`
	// Usage is of a task that has ended, if it was measured.
	Usage *Usage `json:",omitzero"`
	// PausedFor is how long a guest that has ended made way for its host.
	PausedFor time.Duration `json:",omitzero"`

	// Cause and Since are of a reset, and Since also of a job that ended in a hang. It is when training stopped, which can be long before anyone knew.
	Cause RestartCause `json:",omitzero"`
	Since time.Time    `json:",omitzero"`
	// Stage, if set, is where a GangReset resumes: tasks of lower stages that have succeeded keep that result.
	Stage *int `json:",omitzero"`
	// Master numbers the one that a MasterReplaced tells of.
	Master int `json:",omitzero"`
}

// The kinds of record that tell how a running job uses its GPUs.
const (
	// GPUsGauged gives, in Usage, how busy the running tasks of Task.Role have kept their GPUs so far.
	GPUsGauged RecordKind = "GPUS_GAUGED"
	// GPUsIdle warns that Task.Index GPUs have been idle from Since on, and Reason names their tasks. A count of 0 withdraws it.
	GPUsIdle RecordKind = "GPUS_IDLE"
)
