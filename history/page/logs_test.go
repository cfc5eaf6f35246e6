package page

import (
	"fmt"
	"html"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"tony/internal/api"
)

func logText(w *httptest.ResponseRecorder) string {
	return html.UnescapeString(regexp.MustCompile(`(?s)<pre>(.*)</pre>`).FindStringSubmatch(w.Body.String())[1])
}

func TestPagingEitherWayGivesEachLineOnce(t *testing.T) {
	job, source := sampleJob(1, 0)
	var log strings.Builder
	for i := 0; log.Len() < 3*windowBytes+99; i++ {
		fmt.Fprintf(&log, "line %d é %s\n", i, strings.Repeat("x", i%300))
	}
	source.logs[api.StdoutLog] = log.String()
	for link, address := range map[string]string{"earlier": "/logs/a?stream=stdout", "later": "/logs/a?stream=stdout&from=0"} {
		var parts []string
		for address != "" && len(parts) < 10 {
			w := get(portalOf(job), address)
			parts, address = append(parts, logText(w)+"\n"), follow(w, address, link)
		}
		if link == "earlier" {
			slices.Reverse(parts)
		}
		if len(parts) != 4 || strings.Join(parts, "") != log.String() {
			t.Errorf("%s: %d parts do not make up the log", link, len(parts))
		}
	}
}

func TestAHugeBinaryLineMakesASmallPageAndAWholeDownload(t *testing.T) {
	job, source := sampleJob(1, 0)
	content := "<html>" + strings.Repeat("\xff\x00\x1b[31m<", 1<<20) + "END"
	source.logs[api.StderrLog] = content
	w := get(portalOf(job), "/logs/a")
	if text := logText(w); len(text) > 4*lineWidth || !utf8.ValidString(text) || !strings.HasSuffix(text, "<END") || follow(w, "/logs/a", "earlier") == "" {
		t.Errorf("the page has %d bytes of log: %.100q", len(text), text)
	}
	raw := get(portalOf(job), follow(w, "/logs/a", "download"))
	if h := raw.Header(); raw.Body.String() != content || h.Get("Content-Type") != "text/plain; charset=utf-8" || h.Get("X-Content-Type-Options") != "nosniff" {
		t.Errorf("the download has %d bytes, and %v", raw.Body.Len(), h)
	}
}

func TestOnlyTheJobsOwnLogsOpen(t *testing.T) {
	job, source := sampleJob(1, 0)
	expect(t, get(portalOf(job), "/logs/a?container="+sampleContainer(7)), 404, "names no container")
	expect(t, get(portalOf(job), "/logs/a?raw=1&container="+sampleContainer(7)), 404, "names no container")
	expect(t, get(portalOf(job), "/logs/a?stream=executor&container="+sampleContainer(-1)), 200, "master's words")

	source.logs = map[string]string{"stdout": "old output", "stderr": "old errors", "container_tokens": "private"}
	expect(t, get(portalOf(job), "/logs/a?stream=stdout"), 200, "old output")
	expect(t, get(portalOf(job), "/logs/a?stream=stderr"), 200, "old errors")
	expect(t, get(portalOf(job), "/logs/a?stream=container_tokens"), 200, "old output")

	source.logs = nil
	expect(t, get(portalOf(job), "/logs/a"), 200, "There is no log named "+api.StderrLog)
	expect(t, get(portalOf(job), "/logs/a?raw=1"), 404, "There is no log named")
}
