package api

import (
	"strings"
	"time"

	"tony/conf"
)

// A lodger is a container that an executor, its host, runs inside its own, as a node would: another
// executor, with a ticket, a folder and logs of its own, and the host's GPUs. A colocated task is one.
// A guest is a lodger that makes way for its host: an opportunistic task, or a borrowing job's.

// LodgerID names a lodger's container. name has lower-case letters, digits, _ and -, and is never used twice in one host.
func LodgerID(host, name string) string { return host + "-" + name }

// SplitLodgerID returns the cluster's own container for any id, and the lodger's name if it is a lodger's.
func SplitLodgerID(id string) (host, name string, lodged bool) { return strings.Cut(id, "-") }

// LodgerLog names a lodger's log file, which lies in its host's log folder, since YARN keeps no others.
func LodgerLog(name, file string) string { return name + "." + file }

// GuestGrace is the most time that a guest gets between SIGTERM and SIGKILL.
const GuestGrace = 2 * time.Second

// Lending is what a container offers to lodgers. It is zero in one that takes none.
type Lending struct {
	// Files are the host's own, which a lodger that wants the same URI need not download.
	Files []File
	// MemoryMB is for borrowing jobs, which are refused if there is none.
	MemoryMB int
	// ContainerMB is what was asked of the cluster for the whole container.
	ContainerMB int
	conf.Yielding
}

// LodgeRequest starts or kills a lodger. It is safe to repeat. A start is accepted before the lodger's
// files are in place, and a kill once its processes are gone; either is then answered with the Lodging.
// A guest for whom there is no room just now is accepted, and ends at once with StatusEvicted.
type LodgeRequest struct {
	// ID is made by LodgerID.
	ID   string
	Kill bool `json:",omitempty"`
	// Files and Credentials are what a node would get.
	Files       []File `json:",omitempty"`
	Credentials []byte `json:",omitempty"`
	// Guest has the lodger paused and evicted as its host needs, and evicted if it uses more than MemoryMB.
	Guest    bool `json:",omitempty"`
	MemoryMB int
	// Borrowed marks another job's guest, whose MemoryMB comes out of Lending.MemoryMB.
	Borrowed bool `json:",omitempty"`
}

// Lodging is the state of a container's lodgers.
type Lodging struct {
	// Version grows with every change.
	Version int
	// Lodgers lists those that are running, and the latest of those that have ended.
	Lodgers []Lodger `json:",omitempty"`
	// FreeMB is what is left for borrowers.
	FreeMB int `json:",omitempty"`
	// Closed, unless empty, says why no guest should be started just now.
	Closed string `json:",omitempty"`
}

// Lodger is the state of one.
type Lodger struct {
	ID     string
	Paused bool `json:",omitempty"`
	// Ended says that its processes are gone. ExitStatus and Diagnostics are then as a node would give them.
	Ended       bool   `json:",omitempty"`
	ExitStatus  int    `json:",omitempty"`
	Diagnostics string `json:",omitempty"`
}
