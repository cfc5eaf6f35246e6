package portal

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"tony/history/page"
)

const (
	// Reading a job or a log calls the cluster, so only so many requests do at once, and the rest wait a while.
	maxJobReads = 8
	maxLogReads = 16
	maxWait     = 10 * time.Second
)

// refusal is an error with its HTTP status.
type refusal struct {
	status int
	text   string
}

func (r refusal) Error() string { return r.text }

// Is lets the pages choose the same status.
func (r refusal) Is(target error) bool {
	return (target == fs.ErrNotExist && r.status == http.StatusNotFound) || (target == fs.ErrPermission && r.status == http.StatusForbidden)
}

func refuse(status int, format string, args ...any) error {
	return refusal{status, fmt.Sprintf(format, args...)}
}

// handler answers a viewer, whose name is empty if unknown, or returns an error having written nothing.
type handler func(w http.ResponseWriter, r *http.Request, viewer string) error

func (p *portal) routes() http.Handler {
	jobReads, logReads := semaphore.NewWeighted(maxJobReads), semaphore.NewWeighted(maxLogReads)
	mux := http.NewServeMux()
	for route, h := range map[string]handler{
		"/{$}":         p.serveList,
		"/usage":       p.serveUsage,
		"/jobs/{id}":   limited(jobReads, p.jobPage(page.Job.ServeOverview)),
		"/config/{id}": limited(jobReads, p.jobPage(page.Job.ServeConfig)),
		"/logs/{id}":   limited(logReads, p.onJob(serveLogs)),

		"/api/v1/jobs":                              p.apiList,
		"/api/v1/usage":                             p.apiUsage,
		"/api/v1/jobs/{id}":                         limited(jobReads, p.onJob(apiJob)),
		"/api/v1/jobs/{id}/config":                  limited(jobReads, p.onJob(apiConfig)),
		"/api/v1/jobs/{id}/series":                  limited(jobReads, p.onJob(apiSeries)),
		"/api/v1/jobs/{id}/logs":                    limited(jobReads, p.onJob(apiContainers)),
		"/api/v1/jobs/{id}/logs/{container}/{file}": limited(logReads, p.onJob(apiLog)),

		"/": func(http.ResponseWriter, *http.Request, string) error {
			return refuse(http.StatusNotFound, "There is no such page.")
		},
	} {
		mux.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Cache-Control", "no-store")
			viewer, err := p.authenticate(w, r)
			if err == nil {
				err = h(w, r, viewer)
			}
			if err != nil {
				p.serveError(w, r, err)
			}
		})
	}
	mux.HandleFunc("/assets/", page.ServeAsset)
	mux.HandleFunc("/metrics", p.serveMetrics)
	mux.HandleFunc("/healthz", p.serveHealth)
	return p.front(mux)
}

// front does what all routes share.
func (p *portal) front(next http.Handler) http.Handler {
	prefix := p.config.Prefix
	return http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		began, w := time.Now(), &statusWriter{ResponseWriter: out, status: http.StatusOK}
		w.Header().Set("X-Content-Type-Options", "nosniff")
		switch {
		case r.Method != http.MethodGet && r.Method != http.MethodHead:
			w.Header().Set("Allow", "GET, HEAD")
			p.serveError(w, r, refuse(http.StatusMethodNotAllowed, "The portal changes nothing on request, and answers only GET."))
		case prefix != "" && r.URL.Path == prefix: // relative links need the slash
			w.Header().Set("Location", prefix+"/")
			w.WriteHeader(http.StatusFound)
		case prefix != "" && strings.HasPrefix(r.URL.Path, prefix+"/"):
			http.StripPrefix(prefix, next).ServeHTTP(w, r)
		default:
			next.ServeHTTP(w, r)
		}
		p.stats.responses[w.status/100].Add(1)
		p.stats.responseTime.Add(int64(time.Since(began)))
	})
}

type statusWriter struct {
	http.ResponseWriter
	status int
}

func (w *statusWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

// Unwrap lets a download move its deadline.
func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func limited(slots *semaphore.Weighted, next handler) handler {
	return func(w http.ResponseWriter, r *http.Request, viewer string) error {
		waiting, cancel := context.WithTimeout(r.Context(), maxWait)
		defer cancel()
		if slots.Acquire(waiting, 1) != nil {
			return errBusy
		}
		defer slots.Release(1)
		return next(w, r, viewer)
	}
}

// serveError keeps the text of an unforeseen error, which may name hosts and paths, for the log.
func (p *portal) serveError(w http.ResponseWriter, r *http.Request, err error) {
	known, ok := errors.AsType[refusal](err)
	if !ok {
		p.trouble(fmt.Sprintf("answer %q", r.URL.Path), err)
	}
	known = cmp.Or(known, refusal{http.StatusBadGateway, "The history cannot be read just now. The portal's log says why."})
	if errors.Is(err, errBusy) {
		w.Header().Set("Retry-After", "5")
	}
	if !strings.HasPrefix(r.URL.Path, "/api/") {
		page.ServeError(w, r, known.status, known)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(known.status)
	_ = serveJSON(w, map[string]string{"error": known.text}) // a string always can be
}

func serveJSON(w http.ResponseWriter, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return refuse(http.StatusUnprocessableEntity, "The history is damaged: it holds a time that JSON cannot carry.")
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(append(data, '\n')) // the caller may have gone
	return nil
}
