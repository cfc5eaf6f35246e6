package appmaster

import (
	"fmt"
	"html"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"tony/conf"
	"tony/internal/api"
)

// maxLogLines bounds what the web port remembers of the job's progress.
const maxLogLines = 2000

// web is the read-only port behind the application's tracking URL.
type web struct {
	plan api.Plan

	mu  sync.Mutex
	log []string
}

// addLine takes text that has no secret left in it.
func (w *web) addLine(text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.log = append(w.log[max(0, len(w.log)+1-maxLogLines):], time.Now().Format(api.TimeFormat)+" "+text+"\n")
}

func (w *web) serve(listener net.Listener) (shutDown func()) {
	server := &http.Server{Handler: w.routes(), ReadHeaderTimeout: 30 * time.Second, WriteTimeout: time.Minute, IdleTimeout: time.Minute, MaxHeaderBytes: 16 << 10}
	go func() { _ = server.Serve(listener) }() // it ends when closed
	return func() { _ = server.Close() }
}

func (w *web) routes() http.Handler {
	mux, viewers := http.NewServeMux(), newViewers(w.plan.Hadoop, w.plan.User, w.plan.Job.Viewers)
	page := func(route, contentType string, private bool, content func() string) {
		mux.HandleFunc("GET "+route, func(out http.ResponseWriter, r *http.Request) {
			if err := viewers.check(r, private); err != nil {
				http.Error(out, err.Error(), http.StatusForbidden)
				return
			}
			out.Header().Set("Content-Type", contentType+"; charset=utf-8")
			out.Header().Set("X-Content-Type-Options", "nosniff")
			out.Header().Set("Content-Security-Policy", "default-src 'none'")
			out.Header().Set("Cache-Control", "no-store")
			_, _ = out.Write([]byte(content())) // the viewer may have gone
		})
	}
	page("/{$}", "text/html", false, w.index)
	page("/log", "text/plain", true, func() string {
		w.mu.Lock()
		defer w.mu.Unlock()
		return strings.Join(w.log, "")
	})
	page("/config", "text/plain", true, func() string { return string(conf.MarshalXML(w.plan.Job.Properties)) })
	return mux
}

// index shows nothing that YARN's own list does not. The proxy rewrites no link, and adds no final slash.
func (w *web) index() string {
	return fmt.Sprintf(`<!DOCTYPE html>
<title>%[1]s</title>
<h1>%[1]s</h1>
<p>A tony job of %[2]s. <code>tony status %[1]s</code> lists its tasks.</p>
<ul><li><a href="log">Log</a></li><li><a href="config">Configuration</a></li></ul>
`, html.EscapeString(w.plan.ID), html.EscapeString(w.plan.User))
}
