package appmaster

import (
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"tony/conf"
	"tony/history/page"
	"tony/internal/api"
)

// serveWeb opens the read-only port behind the application's tracking URL.
func (m *master) serveWeb(listener net.Listener) (shutDown func()) {
	server := &http.Server{Handler: m.webRoutes(), ReadHeaderTimeout: 30 * time.Second, WriteTimeout: time.Minute, IdleTimeout: time.Minute, MaxHeaderBytes: 16 << 10}
	go func() { _ = server.Serve(listener) }() // it ends when closed
	return func() { _ = server.Close() }
}

// pagePath is where the web port serves. No proxy stands before a local job's, so its address is the proof.
func (m *master) pagePath() string {
	if m.plan.Hadoop == nil {
		return "/" + m.secret.PageKey() + "/"
	}
	return "/"
}

func (m *master) webRoutes() http.Handler {
	if m.plan.Hadoop != nil {
		return m.pages(newViewers(m.plan.Hadoop, m.plan.User, m.plan.Job.Viewers).check)
	}
	prefix := strings.TrimSuffix(m.pagePath(), "/")
	pages := http.StripPrefix(prefix, m.pages(func(*http.Request, bool) error { return nil }))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch path := r.URL.Path; {
		case subtle.ConstantTimeCompare([]byte(path[:min(len(path), len(prefix))]), []byte(prefix)) == 0:
			http.Error(w, "open the address that tony status --local gives", http.StatusForbidden)
		case path == prefix:
			http.Redirect(w, r, m.pagePath(), http.StatusFound)
		default:
			pages.ServeHTTP(w, r)
		}
	})
}

// pages serves those whom check lets in, and asks it again for what is private.
func (m *master) pages(check func(r *http.Request, private bool) error) http.Handler {
	mux := http.NewServeMux()
	guard := func(route string, private bool, serve http.Handler) {
		mux.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
			if err := check(r, private); err != nil {
				http.Error(w, err.Error(), http.StatusForbidden)
				return
			}
			serve.ServeHTTP(w, r)
		})
	}
	guard("GET /", false, page.Live(m.plan.ID, func(r *http.Request) page.Job { return m.livePage(check(r, true)) }))
	guard("GET /log", true, plainText(func() (text []byte) {
		a, _ := m.chronicle.Get()
		for _, n := range a.notes {
			text = fmt.Appendln(text, n.time.Format(api.TimeFormat), n.text)
		}
		return text
	}))
	guard("GET /config", true, plainText(func() []byte { return conf.MarshalXML(m.plan.Job.Properties) }))
	return mux
}

func plainText(content func() []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Content-Security-Policy", "default-src 'none'")
		w.Header().Set("Cache-Control", "no-store")
		_, _ = w.Write(content()) // the viewer may have gone
	}
}
