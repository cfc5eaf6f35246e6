package portal

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"os/user"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/semaphore"
	"pgregory.net/rapid"

	"tony/conf"
)

func logPath(n int) string {
	return fmt.Sprintf("/api/v1/jobs/%s/logs/container_1_%04d_01_000002/execution.out", id(n), n)
}

func TestOnlyThoseAllowedSeeWhatAJobWrote(t *testing.T) {
	me, err := user.Current()
	must(t, err)
	group, err := exec.Command("id", "-gn").Output()
	must(t, err)
	s := newSite(t, conf.PortalRequest{})
	s.disk.owners[s.write(job{n: 1, user: "alice", state: "FAILED", viewers: "carol,@" + string(group)})] = "alice"
	s.scan(t.Context())
	for viewer, allowed := range map[string]bool{"alice": true, "carol": true, me.Username: true, "admin": true, "portal": true, "bob": false, me.Uid: false, "": false} {
		if viewer == "" {
			s.authenticate = byOwnCall("portal")
		}
		for _, path := range []string{"/api/v1/jobs/" + id(1), "/api/v1/jobs/" + id(1) + "/config", logPath(1), "/jobs/" + id(1), "/config/" + id(1), "/logs/" + id(1) + "?task=worker:0"} {
			got := s.get(viewer, path)
			if shown := strings.Contains(got, "SECRET"); (shown != allowed && (shown || strings.HasPrefix(path, "/api"))) || (viewer == "" && strings.Contains(got, "node7")) {
				t.Errorf("%q at %s gets %.300s", viewer, path, got)
			}
		}
		for _, path := range []string{"/", "/api/v1/jobs", "/api/v1/jobs?q=secret"} {
			if got := s.get(viewer, path); !strings.HasPrefix(got, "200 ") || (!allowed && strings.Contains(got, "SECRET")) {
				t.Errorf("%q at %s gets %.300s", viewer, path, got)
			}
		}
		s.authenticate = byProxy(s.config.Proxies, s.config.ProxyHeader)
	}
	for query, want := range map[string]string{"?offset=-5": "200 line\n", "?offset=1&limit=3": "200 ECR", "?offset=99": "200 ", "x": "404", "?limit=-1": "400", "%2F..": "400"} {
		if got := s.get("alice", logPath(1)+query); got != want && got[:3] != want {
			t.Errorf("%s: %s", query, got)
		}
	}
}

func TestAFolderCannotClaimAnothersLogs(t *testing.T) {
	s := newSite(t, conf.PortalRequest{})
	s.disk.owners[s.write(job{n: 1, user: "alice", state: "FAILED", viewers: "*"})] = "mallory"
	s.disk.owners[s.write(job{n: 2, user: "mallory", state: "FAILED"})] = "mallory"
	s.said[id(2)] = standing{user: "alice", state: "FAILED"}
	for n, want := range map[int]string{1: "belongs to mallory", 2: "the cluster says that the job is alice's"} {
		if got := s.get("mallory", logPath(n)); !strings.HasPrefix(got, "403 ") || !strings.Contains(got, want) {
			t.Errorf("job %d: %s", n, got)
		}
	}

	// Nor can it take the place of a job that has been moved.
	s.disk.owners[s.write(job{n: 3, user: "alice", state: "SUCCEEDED", shelf: "finished/2020/01/01"})] = "alice"
	s.disk.owners[s.write(job{n: 3, user: "mallory", state: "KILLED"})] = "mallory"
	for range 2 {
		s.scan(t.Context())
		s.lists("q="+id(3), "3 SUCCEEDED")
	}
}

func TestWhoACallerIs(t *testing.T) {
	s := newSite(t, conf.PortalRequest{})
	own := byOwnCall("me")
	for _, c := range []struct {
		by         authenticator
		from, host string
		isOwn      bool
		header     http.Header
		want       string
	}{
		{own, "127.0.0.1", "localhost:80", true, nil, "me"},
		{own, "127.0.0.1", "[::1]", true, nil, "me"},
		{own, "127.0.0.1", "localhost:80", false, nil, ""},
		{own, "127.0.0.1", "rebound.example:80", true, nil, ""},
		{own, "127.0.0.1", "127.0.0.1", true, http.Header{"X-Forwarded-For": {"127.0.0.9"}}, ""},
		{s.authenticate, "127.0.0.2", "h", false, http.Header{"X-Forwarded-User": {"bob"}}, "bob"},
		{s.authenticate, "127.0.0.3", "h", true, http.Header{"X-Forwarded-User": {"bob"}}, "refused"},
		{s.authenticate, "127.0.0.2", "h", false, http.Header{"X-Forwarded-User": {"admin", "bob"}}, "refused"},
		{s.authenticate, "127.0.0.2", "h", false, nil, "refused"},
	} {
		r := httptest.NewRequestWithContext(context.WithValue(t.Context(), ownCallKey{}, func() bool { return c.isOwn }), http.MethodGet, "/", nil)
		r.RemoteAddr, r.Host, r.Header = c.from+":1", c.host, c.header
		got, err := c.by(httptest.NewRecorder(), r)
		if err != nil {
			got = "refused"
		}
		if got != c.want {
			t.Errorf("%+v: %q", c, got)
		}
	}
}

func TestACookieServesOnlyUnchangedAndInTime(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		key, name, end := cookieKey("k"), rapid.String().Draw(t, "name"), time.Unix(1000, 0)
		cookie, before := key.sign(name, end), end.Add(-time.Second)
		changed := []byte(cookie)
		changed[rapid.IntRange(0, len(cookie)-1).Draw(t, "at")] ^= rapid.ByteMin(1).Draw(t, "bits")
		got, good := key.open(cookie, before)
		_, late := key.open(cookie, end)
		_, foreign := cookieKey("other").open(cookie, before)
		if _, forged := key.open(string(changed), before); got != name || !good || late || foreign || forged {
			t.Fatal(got, good, late, foreign, forged)
		}
	})
}

func TestRoutes(t *testing.T) {
	s := newSite(t, conf.PortalRequest{}, "portal.url=https://gateway.example/tony/")
	s.write(job{n: 1, user: "bob", state: "FAILED"})
	for path, want := range map[string]string{
		"/": "200", "/tony/": "200", "/tony": "302", "/tony/jobs/" + id(1): "200", "/?q=" + id(1): "302", "/healthz": "200 ok",
		"/jobs/" + id(2): "404", "/logs/nonsense": "404", "/config/..%2F" + id(1): "404", "/nowhere": "404", "/tony/api/v1/jobs/x": `404 {"error":"This history has no job x.`,
	} {
		if got := s.get("bob", path); !strings.HasPrefix(got, want) {
			t.Errorf("%s: %.200s", path, got)
		}
	}
	w := httptest.NewRecorder()
	if s.routes().ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/", nil)); w.Code != http.StatusMethodNotAllowed {
		t.Errorf("POST gives %d", w.Code)
	}
	s.put("finished", "not a folder")
	if s.scan(t.Context()); !strings.HasPrefix(s.get("", "/healthz"), "503 ") {
		t.Error("an unreadable history passes for healthy")
	}
}

func TestARequestThatFindsNoSlotIsRefused(t *testing.T) {
	slots := semaphore.NewWeighted(1)
	ctx, cancel := context.WithCancel(t.Context())
	r := httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil)
	err := limited(slots, func(w http.ResponseWriter, r *http.Request, _ string) error {
		go cancel()
		return limited(slots, nil)(w, r, "")
	})(httptest.NewRecorder(), r, "")
	if err == nil || !strings.Contains(err.Error(), "busy") || !slots.TryAcquire(1) {
		t.Error(err)
	}
}
