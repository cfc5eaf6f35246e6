package portal

import (
	"fmt"
	"net/http"
	"runtime/metrics"
	"sync/atomic"
	"time"
	"unique"

	"tony/history/page"
	"tony/internal/api"
)

var states = []string{api.StateRunning, api.StateSucceeded, api.StateFailed, api.StateKilled, page.StateLost, stateUnknown}

type stats struct {
	// scanned is when the last scan ended, in milliseconds since 1970, or zero during the first.
	scanned, scanTime               atomic.Int64
	unreadable                      atomic.Bool
	sealed, moved, purged, failures atomic.Int64
	// responses counts by the status's first digit.
	responses    [6]atomic.Int64
	responseTime atomic.Int64
}

// serveMetrics needs no login, so it names no job, user or queue.
func (p *portal) serveMetrics(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	describe := func(name, kind, help string) {
		fmt.Fprintf(w, "# HELP tony_portal_%s %s\n# TYPE tony_portal_%[1]s %[3]s\n", name, help, kind)
	}
	single := func(name, kind, help string, value any) {
		describe(name, kind, help)
		fmt.Fprintf(w, "tony_portal_%s %v\n", name, value)
	}
	counts, s := p.index.counts(), &p.stats
	describe("jobs", "gauge", "Jobs in the history.")
	for _, state := range states {
		fmt.Fprintf(w, "tony_portal_jobs{state=%q} %d\n", state, counts.states[unique.Make(state)])
	}
	single("damaged_jobs", "gauge", "Jobs whose files cannot be read in full.", counts.damaged)
	single("gpus_held", "gauge", "GPUs that running jobs hold.", counts.gpusHeld)
	single("last_scan_timestamp_seconds", "gauge", "When the last scan ended, or 0 during the first.", s.scanned.Load()/1000)
	single("last_scan_duration_seconds", "gauge", "How long the last scan took.", time.Duration(s.scanTime.Load()).Seconds())
	single("sealed_jobs_total", "counter", "Jobs given a result that their master did not live to write.", s.sealed.Load())
	single("moved_jobs_total", "counter", "Jobs moved to their date folder.", s.moved.Load())
	single("purged_jobs_total", "counter", "Jobs deleted after the retention.", s.purged.Load())
	single("failures_total", "counter", "Reads, moves, deletions and calls to the cluster that failed.", s.failures.Load())
	describe("responses_total", "counter", "HTTP responses.")
	for class := 2; class < len(s.responses); class++ {
		fmt.Fprintf(w, "tony_portal_responses_total{code=\"%dxx\"} %d\n", class, s.responses[class].Load())
	}
	single("response_seconds_total", "counter", "Time spent on HTTP responses.", time.Duration(s.responseTime.Load()).Seconds())
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(heap)
	single("heap_bytes", "gauge", "Live heap at the last collection.", heap[0].Value.Uint64())
}

func (p *portal) serveHealth(w http.ResponseWriter, _ *http.Request) {
	if p.stats.unreadable.Load() {
		http.Error(w, "the history cannot be read; the portal's log says why", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}
