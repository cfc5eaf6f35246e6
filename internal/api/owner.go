package api

import "time"

// Routes that the job's owner calls.
const (
	RouteFeed    = "GET /v1/feed"    // ?after=NEXT, answered by Feed
	RouteKill    = "POST /v1/kill"   // Kill
	RouteJournal = "GET /v1/journal" // ?notes=N&executors=N, answered by the Journal from there on, once there is any
	RouteScale   = "POST /v1/scale"  // Scale
	RoutePlacing = "GET /v1/placing" // answered by why pack or spread is holding the job back, or ""
	RouteTasks   = "GET /v1/tasks"   // answered by a list of LiveTask
)

// Journal is what has happened since the positions that the caller named. Unlike the feed, any
// number of callers may read it.
type Journal struct {
	// Master differs from one of a job's masters to the next, whose positions begin again.
	Master int64 `json:",omitempty"`
	Notes  []string
	// NextNote is the position to name next. A negative one asks for the latest note alone.
	NextNote int
	// Executors lists each once, when it is first heard from.
	Executors []Placement
	Result    *Result
}

// Placement says where a task was put.
type Placement struct {
	Task            TaskID
	Container, Host string
}

// LiveTask is a task that has an executor now, with its latest Reading if it has one.
type LiveTask struct {
	Placement
	Reading *Reading `json:",omitempty"`
	// Paused and Lodging are from its latest Report.
	Paused  bool     `json:",omitempty"`
	Lodging *Lodging `json:",omitempty"`
}

// Kill asks the master to stop the tasks, with their grace period, and end the job.
type Kill struct {
	Reason string
}

// Scale sets how many tasks an elastic role should have.
type Scale struct {
	Role      string
	Instances int
}

// Feed is what happened after the position that the watcher named.
type Feed struct {
	Items []FeedItem
	// Next is the position to name in the next request, which acknowledges these items. Each
	// master counts from a position of its own, and takes any other's for its beginning.
	Next int64
	// Launch is set by a job's first master, once the first commands run or the job has ended.
	Launch *LaunchTimes `json:",omitempty"`
	// Result is set when the job has ended, and these items are its last.
	Result *Result
}

// FeedItem is either a note on the job's progress or a piece of a task's output.
type FeedItem struct {
	Note   string `json:",omitempty"`
	Task   string `json:",omitempty"`
	Stream Stream `json:",omitempty"`
	Data   []byte `json:",omitempty"`
	// Container and Offset say where in which log Data begins, since a new master may send it again.
	// In a note of skipped output, they say where the output goes on.
	Container string `json:",omitempty"`
	Offset    int64  `json:",omitempty"`
}

// LaunchTimes says how long after the master's start each step of the first launch was complete, or zero for one
// that was not. Spans need no agreement between clocks.
type LaunchTimes struct {
	// Asked is when the master wanted containers, and Granted when it had the last that the first commands need.
	Asked, Granted time.Duration
	// Started is when the last executor was, Ordered when the last was told to run, and Running when it did.
	Started, Ordered, Running time.Duration
	// Now is when this was sent.
	Now time.Duration
}
