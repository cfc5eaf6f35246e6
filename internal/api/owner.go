package api

// Routes that the job's owner calls.
const (
	RouteFeed = "GET /v1/feed"  // ?after=NEXT, answered by Feed
	RouteKill = "POST /v1/kill" // Kill
)

// Kill asks the master to stop the tasks, with their grace period, and end the job.
type Kill struct {
	Reason string
}

// Feed is what happened after the position that the watcher named.
type Feed struct {
	Items []FeedItem
	// Next is the position to name in the next request, which acknowledges these items.
	Next int64
	// Result is set when the job has ended, and these items are its last.
	Result *Result
}

// FeedItem is either a note on the job's progress or a piece of a task's output.
type FeedItem struct {
	Note   string `json:",omitempty"`
	Task   string `json:",omitempty"`
	Stream Stream `json:",omitempty"`
	Data   []byte `json:",omitempty"`
}
