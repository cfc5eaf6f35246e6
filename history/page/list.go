package page

import (
	"net/http"
	"time"
)

// Portal is what every page of the portal's own says about it.
type Portal struct {
	// Viewer is who is logged in, if anyone is.
	Viewer string
	// Notes head the page: that history is still being indexed, or cannot be read.
	Notes []string
}

// List is one page of the jobs that match a query, newest first.
type List struct {
	Portal
	Query Query
	Rows  []Row
	// PageSize is how many rows a full page has, and More whether another page follows.
	PageSize int
	More     bool
	// Total counts the matches on all pages. It may be left zero, if counting is slow.
	Total int
	// Users and Queues are offered as filters.
	Users, Queues []string
}

// Row is a job in a List. Whatever is not known stays zero.
type Row struct {
	ID, Name, User, Queue, Framework, State string
	Started, Finished                       time.Time
	Tasks, Restarts                         int
	GPUHours                                float64
	// Cause is one line on why the job failed, and Damage on why its history cannot be read in full.
	Cause, Damage string
}

// ServeList answers with the list of jobs.
func ServeList(w http.ResponseWriter, r *http.Request, list List) { plain(w, http.StatusOK, list) }
