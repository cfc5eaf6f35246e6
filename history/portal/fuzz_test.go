package portal

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"tony/conf"
)

func FuzzRequest(f *testing.F) {
	const container = "container_1_0001_01_000002"
	for _, seed := range []string{
		"/?q=run&state=failed&user=alice&queue=q1&days=7&page=1", "/usage?days=30", "/jobs/ID?view=events&page=2", "/jobs/ID?view=samples&task=worker:0", "/config/ID?q=tony",
		"/logs/ID?container=" + container + "&stream=stdout", "/api/v1/jobs?pageSize=1&page=2", "/api/v1/usage?from=2020-01-31&to=2030-01-31", "/api/v1/jobs/ID/series",
		"/api/v1/jobs/ID/logs/" + container + "/execution.out?offset=2&limit=5",
	} {
		f.Add(seed)
	}
	s := newSite(f, conf.PortalRequest{})
	s.write(job{n: 1, user: "alice", state: "FAILED"})
	s.scan(f.Context())
	routes, key := s.routes(), cookieKey("key")
	f.Fuzz(func(t *testing.T, text string) {
		if user, ok := key.open(text, time.Time{}); ok {
			t.Errorf("as a cookie it passes for %s's", user)
		}
		address, err := url.ParseRequestURI(strings.ReplaceAll(text, "ID", id(1)))
		if err != nil {
			return
		}
		for _, viewer := range []string{"alice", "mallory"} {
			r, w := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
			r.URL, r.RemoteAddr = address, "127.0.0.2:1"
			r.Header.Set("X-Forwarded-User", viewer)
			routes.ServeHTTP(w, r)
			asked, _ := url.QueryUnescape(text)
			if leaks := viewer == "mallory" && strings.Contains(w.Body.String(), "SECRET") && !strings.Contains(strings.ToUpper(text+asked), "SECRET"); leaks || w.Code >= 500 {
				t.Errorf("%s gets %d %s", viewer, w.Code, w.Body)
			}
		}
	})
}
