package api

import (
	"time"

	"tony/conf"
)

// TicketAlias names the Ticket among the secrets of a container's credentials.
const TicketAlias = "tony.ticket"

// Access is what it takes to call a master.
type Access struct {
	Address string
	// Pin is the master's public key.
	Pin   []byte
	Token string
}

// Ticket tells an executor what it is for.
type Ticket struct {
	Access
	Epoch int
	Task  TaskID
	// ContainerEnv is expanded on the node.
	ContainerEnv []string
	// Classpath lists where to look for Hadoop's jars, with the node's variables in it.
	Classpath []string
	// Bundle is a tar.gz of the configuration files for the working directory. They travel here
	// because a node would start a download for them, for every job.
	Bundle []byte
	// Storage is for tony fs, and for the upload to Output, which is a URI or empty.
	Storage  Storage
	Output   string
	Network  conf.Network
	Sampling conf.Sampling
	// TokensVersion numbers the Hadoop tokens that came with the ticket.
	TokensVersion int
	// Succession is zero for a job whose master cannot be replaced, as a local job's cannot.
	Succession Succession
	// WatchHangs asks for Report.Activity, and for commands whose stacks can be had.
	WatchHangs bool
	// GPUs counts the devices that the task may use. AssignGPUs has the executor choose them where it
	// can see more; a lodger is not asked to, since it has those that its host chose.
	GPUs       int
	AssignGPUs bool
	// HideGPUs marks a task without GPUs in a job that has some, which it must leave to the others.
	HideGPUs bool
	// VisibleGPUs is the CUDA_VISIBLE_DEVICES of tony.execution.envs, which orders bring too late for choosing.
	VisibleGPUs *string `json:",omitempty"`
	// Lending is what the container has for lodgers.
	Lending Lending

	FirstContactTimeout time.Duration
	ExecutionTimeout    time.Duration
	HeartbeatInterval   time.Duration
	HeartbeatDeadline   time.Duration
	StopGrace           time.Duration
}

// Succession tells an executor how to outlast its master.
type Succession struct {
	// Folder is the URI of the job's folder, where each master saves its Checkpoint.
	Folder string
	// Master numbers the one that wrote the ticket, from 1.
	Master int
	// LookInterval is the pause between two looks at Folder. It grows with the job, to spare the NameNode.
	LookInterval time.Duration
	// Limit is how long an executor goes on without any master.
	Limit time.Duration
}

// StorageVariable names the file in which a task's tony fs finds the job's Storage.
const StorageVariable = "TONY_STORAGE"

// Storage is how a job reaches files.
type Storage struct {
	User string
	// Hadoop is nil for a local job.
	Hadoop *conf.Hadoop
	// Origin is where a local job was submitted. Relative paths start there, as on a cluster they do in the home.
	Origin string `json:",omitempty"`
}
