package page

import (
	"context"
	"errors"
	"net/http"
	"strings"
)

// Live serves one running job at /, /logs, /configuration and /assets/FILE, for YARN's proxy to pass on.
// Mount it at "GET /", or behind [http.StripPrefix]. It calls open once for each page.
func Live(id string, open func(*http.Request) Job) http.Handler {
	pages := http.NewServeMux()
	pages.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) { open(r).ServeOverview(w, r) })
	pages.HandleFunc("GET /logs", func(w http.ResponseWriter, r *http.Request) { open(r).ServeLogs(w, r) })
	pages.HandleFunc("GET /configuration", func(w http.ResponseWriter, r *http.Request) { open(r).ServeConfig(w, r) })
	pages.HandleFunc("GET /assets/", ServeAsset)
	pages.HandleFunc("GET /", func(w http.ResponseWriter, r *http.Request) {
		ServeError(w, r, http.StatusNotFound, errors.New("the application master has no such page"))
	})

	proxied := "/proxy/" + id
	serve := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s := site{Root: pathToRoot(r), Live: true}
		if path, _, _ := strings.Cut(r.RequestURI, "?"); path == "/" { // as it was sent, with any prefix that the caller strips
			// The browser may be at /proxy/APP or at /proxy/APP/, and the proxy does not say which. This is right from both.
			s.Root = "../.." + proxied + "/"
		}
		pages.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), siteKey{}, s)))
	})
	mux := http.NewServeMux()
	mux.Handle("/", serve)
	mux.Handle(proxied+"/", http.StripPrefix(proxied, serve)) // where those links lead without a proxy
	return mux
}
