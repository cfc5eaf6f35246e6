package portal

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"tony/conf"
	"tony/history"
	"tony/internal/api"
	"tony/internal/joblogs"
	"tony/internal/store"
)

const day = 24 * time.Hour

// site is a portal behind a trusted proxy, over real folders. Only the cluster's answers are made up.
type site struct {
	*portal
	t    testing.TB
	dir  string
	said map[string]standing
	// outage, if set, is the cluster's answer to everything.
	outage error
	// disk is shared by the portal's paths.
	disk *disk
}

// disk gives local files owners as HDFS does, and counts listings.
type disk struct {
	store.Store
	mu       sync.Mutex
	owners   map[string]string
	listings int
	// failures are the answers to listing some folders.
	failures map[string]error
}

type owned struct {
	os.FileInfo
	owner string
}

func (o owned) Owner() string { return o.owner }

func (d *disk) Stat(name string) (os.FileInfo, error) {
	info, err := d.Store.Stat(name)
	if owner := d.owners[name]; owner != "" && err == nil {
		info = owned{info, owner}
	}
	return info, err
}

func (d *disk) ReadDir(name string) ([]os.DirEntry, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.listings++; d.failures[name] != nil {
		return nil, d.failures[name]
	}
	return d.Store.ReadDir(name)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newSite(t testing.TB, request conf.PortalRequest, pairs ...string) *site {
	s := &site{t: t, dir: t.TempDir(), said: map[string]standing{}, disk: &disk{Store: store.Local("/").Store, owners: map[string]string{}}}
	t.Setenv("TONY_CONF_DIR", s.dir)
	for _, pair := range append([]string{"history.location=" + s.dir, "portal.authentication=proxy", "portal.proxy.addresses=127.0.0.2", "portal.admins=admin"}, pairs...) {
		key, value, _ := strings.Cut(pair, "=")
		request.Settings = append(request.Settings, conf.Property{Name: "tony." + key, Value: value, Source: "--conf"})
	}
	config, err := conf.LoadPortal(request)
	must(t, err)
	ask := func(_ context.Context, id string) (standing, error) {
		if said, known := s.said[id]; known || s.outage != nil {
			return said, s.outage
		}
		return standing{}, errForgotten
	}
	s.portal, err = newPortal(config, cluster{user: "portal", stores: store.OnThisMachine(), ask: ask, logs: joblogs.OnThisMachine(s.dir + "/jobs")}, t.Logf)
	must(t, err)
	s.root.Store, s.intermediate.Store, s.finished.Store = s.disk, s.disk, s.disk
	for _, shelf := range s.shelves {
		shelf.path.Store = s.disk
	}
	return s
}

func id(n int) string { return fmt.Sprintf("application_1_%04d", n) }

// job has one worker with two GPUs, and lasts an hour. It has not ended if state is empty.
type job struct {
	n                           int
	user, state, viewers, shelf string
	ended                       time.Time
}

// write gives the folder, whose files are as old as the job. All that the job says is SECRET.
func (s *site) write(j job) string {
	s.t.Helper()
	if j.ended.IsZero() {
		j.ended = time.Now().Add(-time.Minute)
	}
	if j.shelf == "" {
		j.shelf = "intermediate"
	}
	dir, started, container := filepath.Join(s.dir, j.shelf, id(j.n)), j.ended.Add(-time.Hour), fmt.Sprintf("container_1_%04d_01_000002", j.n)
	plan := api.Plan{ID: id(j.n), User: j.user, Job: conf.Job{
		Name: fmt.Sprint("Run-", j.n), Queue: fmt.Sprint("q", j.n%2), Roles: []conf.Role{{Name: "worker", Instances: 1, Size: conf.Size{GPUs: 2}}},
		Properties: []conf.Property{{Name: "tony.application.view-acls", Value: j.viewers}, {Name: "tony.worker.command", Value: "SECRET"}},
	}}
	w, err := history.Create(store.Local(dir), plan, started)
	must(s.t, err)
	worker := api.TaskID{Role: "worker"}
	must(s.t, w.Append([]api.Record{{Kind: api.JobStarted, Time: started}, {Kind: api.TaskPlaced, Time: started, Task: worker, Host: "node7", Container: container}}))
	if j.state != "" {
		failure := &api.Failure{Task: "worker:0", Cause: "SECRET", Stderr: "SECRET"}
		must(s.t, w.Append([]api.Record{
			{Kind: api.TaskEnded, Time: j.ended, Task: worker, Container: container, Status: j.state, Failure: failure},
			{Kind: api.JobEnded, Time: j.ended, Status: j.state, Reason: "worker:0 ended", Failure: failure},
		}))
		must(s.t, w.Close(j.state, j.ended))
	}
	s.put(filepath.Join("jobs", id(j.n), "logs", container, api.StdoutLog), "SECRET line\n")
	files, _ := filepath.Glob(dir + "/*")
	for _, path := range append(files, dir) {
		must(s.t, os.Chtimes(path, j.ended, j.ended))
	}
	return dir
}

func (s *site) put(name, content string) {
	s.t.Helper()
	path := filepath.Join(s.dir, name)
	must(s.t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(s.t, os.WriteFile(path, []byte(content), 0o644))
}

// get gives the answer as "STATUS body".
func (s *site) get(viewer, path string) string {
	r, w := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
	r.RemoteAddr = "127.0.0.2:1"
	r.Header.Set("X-Forwarded-User", viewer)
	s.routes().ServeHTTP(w, r)
	return fmt.Sprint(w.Code, " ", w.Body)
}

func (s *site) decode(path string, into any) {
	s.t.Helper()
	body, ok := strings.CutPrefix(s.get("admin", "/api/v1/"+path), "200 ")
	if !ok {
		s.t.Fatal(path, body)
	}
	must(s.t, json.Unmarshal([]byte(body), into))
}

// lists checks a list, given as the number and state of each row. A star marks damage.
func (s *site) lists(query, want string) jobList {
	s.t.Helper()
	var list jobList
	s.decode("jobs?"+query, &list)
	var rows []string
	for _, job := range list.Jobs {
		rows = append(rows, strings.TrimLeft(job.ID[len(job.ID)-4:], "0")+" "+job.State+strings.Repeat("*", min(1, len(job.Damage))))
	}
	if got := strings.Join(rows, ", "); got != want {
		s.t.Errorf("?%s:\n got %s\nwant %s", query, got, want)
	}
	return list
}

// holds checks where the folders of jobs are, given as paths that end in their numbers.
func (s *site) holds(want ...string) {
	s.t.Helper()
	got := []string{}
	for _, pattern := range []string{"/finished/*/*/*/application_*", "/intermediate/application_*"} {
		paths, _ := filepath.Glob(s.dir + pattern)
		for _, path := range paths {
			got = append(got, strings.Replace(path[len(s.dir)+1:], "application_1_000", "", 1))
		}
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		s.t.Errorf("the folders are\n%s, want\n%s", got, want)
	}
}
