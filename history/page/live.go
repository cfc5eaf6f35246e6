package page

import "net/http"

// Live serves one running job at /, /logs, /configuration and /assets/FILE, for YARN's proxy to pass on.
// Mount it at "GET /". It calls open once for each page.
func Live(id string, open func(*http.Request) Job) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) { open(r).ServeOverview(w, r) })
	mux.HandleFunc("GET /logs", func(w http.ResponseWriter, r *http.Request) { open(r).ServeLogs(w, r) })
	mux.HandleFunc("GET /configuration", func(w http.ResponseWriter, r *http.Request) { open(r).ServeConfig(w, r) })
	mux.HandleFunc("GET /assets/", ServeAsset)
	return mux
}
