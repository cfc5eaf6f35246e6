package page

import "net/http"

// Usage is the GPU time of a period. Of Query, only Days counts.
type Usage struct {
	Portal
	Query Query
	// Users and Queues may be in any order.
	Users, Queues []Share
}

// Share is what one user's jobs, or one queue's, held.
type Share struct {
	Name     string
	Jobs     int
	GPUHours float64
}

// ServeUsage answers with GPU-hours by user and by queue.
func ServeUsage(w http.ResponseWriter, r *http.Request, usage Usage) { plain(w, http.StatusOK, usage) }
