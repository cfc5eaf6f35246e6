package api

import (
	"fmt"
	"time"

	"tony/conf"
)

// Routes that executors call.
const (
	RouteReport = "POST /v1/report" // Report, answered by Receipt
	RouteOrder  = "GET /v1/order"   // ?after=VERSION&called=ID, answered by Orders with news or, after Hold, none
	RouteOutput = "POST /v1/output" // Output, answered by Receipt
)

// Hold is the longest that the master keeps a request waiting for news.
const Hold = 30 * time.Second

// DrainLimit is how long an executor that is leaving goes on forwarding output.
const DrainLimit = 10 * time.Second

// TaskID names a task.
type TaskID struct {
	Role  string
	Index int
}

func (t TaskID) String() string { return fmt.Sprintf("%s:%d", t.Role, t.Index) }

// Action is what an executor should be doing. Within an epoch it only moves forward.
type Action int

// The actions, in order.
const (
	Prepare Action = iota // run nothing, and hold ports
	Run
	Stop  // run nothing, and stay for a possible new epoch
	Leave // run nothing, forward the last output, and exit
)

// Order is the one current instruction for a container. A new epoch replaces the command of the
// last one, in the same container.
type Order struct {
	// Epoch is a fence, not a count: it only grows, in leaps, and stays below MaxEpoch.
	Epoch  int
	Action Action
	// Task is whom the container serves in this epoch, which changes when an elastic role closes its
	// ranks. Restarts counts the job's when the epoch began. The action Leave has neither.
	Task     TaskID
	Restarts int `json:",omitempty"`
	// KeepPorts asks for the last epoch's ports again, since tasks that go on running know them.
	KeepPorts bool `json:",omitempty"`
	// Stacks, with the action Stop, asks where the command is stuck.
	Stacks bool `json:",omitempty"`
	// Processes is set with the action Run.
	Processes []Process `json:",omitempty"`
	// ElasticSize, with the action Run, counts the tasks that an elastic role has in this epoch.
	ElasticSize int `json:",omitempty"`
}

// Orders is all that the master wants of an executor.
type Orders struct {
	Order
	Calls []Call `json:",omitempty"`
}

// Process is one of a task's ranks.
type Process struct {
	Command conf.Command
	// Wrapper, if set, is run with the command as its last arguments.
	Wrapper []string `json:",omitempty"`
	// Defaults and Env are NAME=VALUE pairs, weaker and stronger than the ticket's ContainerEnv.
	Defaults, Env []string
	// Resolve names variables that hold a host, which the node replaces by its IP address.
	Resolve []string `json:",omitempty"`
}

// MaxEpoch is later than any master's.
const MaxEpoch = 1 << 58

// Version grows with every change of order.
func (o Order) Version() int { return o.Epoch*(int(Leave)+1) + int(o.Action) }

// Phase is how far an executor has come. Within an epoch it only moves forward.
type Phase int

// The phases, in order.
const (
	Preparing Phase = iota
	Registered
	Running
	Exited // the command and all its descendants are gone
	Left
)

// Report is an executor's whole state. It is the heartbeat too, and is safe to resend.
type Report struct {
	Epoch int
	// Task is whom the executor serves in Epoch. A new master has no other way to know.
	Task  TaskID
	Phase Phase
	Ports Ports
	// Age is the executor's, until the master has heard that a command runs.
	Age time.Duration `json:",omitempty"`
	// Activity changes whenever the command has written output or touched its progress file.
	Activity int64 `json:",omitempty"`
	// Exit is set from phase Exited on.
	Exit *Exit `json:",omitempty"`
	// Interrupted says that someone other than the master signalled the executor. Only the cluster knows why.
	Interrupted bool `json:",omitempty"`
	// Saving says that the task's results are being uploaded, which is worth waiting for.
	Saving bool `json:",omitempty"`
	// Note tells the job's owner what became of them. Each new one is passed on once.
	Note string `json:",omitempty"`
	// TokensVersion numbers the Hadoop tokens that the task has.
	TokensVersion int `json:",omitempty"`
	// Reading is the latest of this epoch. It is left out once the master has it.
	Reading *Reading `json:",omitempty"`
	// Unsent counts the bytes of output that were never forwarded, in phase Left.
	Unsent int64 `json:",omitempty"`
	// Paused says that the command is a guest's, and is making way for its host.
	Paused bool `json:",omitempty"`
	// PausedFor sums this epoch's pauses. The executor adds the one that began at PausedSince as it sends.
	PausedFor   time.Duration `json:",omitempty"`
	PausedSince time.Time     `json:"-"`
	// Lodging is set in a container that has, has had, or would take lodgers. It outlasts epochs.
	Lodging *Lodging `json:",omitempty"`
}

// Reading is a sample, and the sum of all so far.
type Reading struct {
	Sample Sample
	Usage  Usage
}

// Ports are held for a task until its command starts.
type Ports struct {
	Task        int
	TensorBoard int
	// Address is where they are reached, if not at the container's host.
	Address string `json:",omitempty"`
}

// Exit describes the end of a command.
type Exit struct {
	// Code is as a shell gives it: 128 plus the number of a fatal signal. It is NoCode if nothing ran.
	Code int
	// Stopped says that the command was told to stop before it ended.
	Stopped bool
	// TimedOut says that it was stopped at the ticket's ExecutionTimeout.
	TimedOut bool `json:",omitempty"`
	// LocalRank is the process that Code and Stderr are of, if the task has several.
	LocalRank *int `json:",omitempty"`
	// ModelParams is what a preprocessing command printed for the other tasks.
	ModelParams *string `json:",omitempty"`
	// SaveError says why the results of a command that had not failed could not be uploaded.
	SaveError string `json:",omitempty"`
	// PortLost says that another program took one of the task's ports.
	PortLost bool
	// FolderLost says that the command failed, and that the node had removed the container's folder.
	FolderLost bool `json:",omitempty"`
	// Error says why the command could not start.
	Error string
	// Remedy is set if the command itself is not what is wrong.
	Remedy string `json:",omitempty"`
	Stderr string
	// LastWords is set by the master, before it cuts Stderr short.
	LastWords *LastWords `json:"-"`
	Usage     *Usage     `json:",omitempty"`
	// Stack is the main thread's in each Python process, innermost call last, if the order asked for it.
	Stack string `json:",omitempty"`
}

// NoCode stands for the exit code of a command that did not run to its end under our eyes.
const NoCode = -1

// Receipt answers a Report or an Output.
type Receipt struct {
	// Watched asks for output. In answer to an Output, false means that it was not taken.
	Watched bool
	// Tokens is a Hadoop token file, sent if the report's is out of date.
	Tokens        []byte `json:",omitempty"`
	TokensVersion int    `json:",omitempty"`
}

// Stream is one of a command's two outputs.
type Stream int

// The streams.
const (
	Stdout Stream = iota
	Stderr
)

// Output is a piece of a command's output. The offset makes it safe to resend.
type Output struct {
	Stream Stream
	Offset int64
	Data   []byte
}
