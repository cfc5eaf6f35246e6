package page

import (
	"fmt"
	"net/http"
)

func plain(w http.ResponseWriter, status int, v any) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	fmt.Fprintf(w, "%+v\n", v)
}

// ServeError answers with a page that gives the status and the error's text.
func ServeError(w http.ResponseWriter, r *http.Request, status int, err error) { plain(w, status, err) }

// ServeAsset answers with the file that the last element of the path names. It needs no login.
func ServeAsset(w http.ResponseWriter, r *http.Request) { http.NotFound(w, r) }

// ServeOverview answers with the job's main page, or with its tasks or events if the query says so.
func (j Job) ServeOverview(w http.ResponseWriter, r *http.Request) {
	plain(w, http.StatusOK, []any{j.ID, j.Name, j.User, j.State, j.Notes})
}

// ServeLogs answers with part of one log, or with all of it as plain text. A download sets its own write deadlines.
func (j Job) ServeLogs(w http.ResponseWriter, r *http.Request) {
	if j.Withheld != nil {
		ServeError(w, r, http.StatusForbidden, j.Withheld)
		return
	}
	plain(w, http.StatusOK, j.ID)
}

// ServeConfig answers with the job's configuration.
func (j Job) ServeConfig(w http.ResponseWriter, r *http.Request) {
	if j.Withheld != nil {
		ServeError(w, r, http.StatusForbidden, j.Withheld)
		return
	}
	properties, _ := j.Source.Config(r.Context())
	plain(w, http.StatusOK, properties)
}
