package portal

import (
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"tony/conf"
	"tony/history"
	"tony/internal/api"
	"tony/internal/store"
)

func TestAForgedFolderGetsNoDiagnosticsAndCountsForItsOwner(t *testing.T) {
	s := newSite(t, conf.PortalRequest{})
	s.disk.owners[s.write(job{n: 1, user: "alice"})] = "mallory"
	s.disk.owners[s.write(job{n: 2, user: "bob", state: "FAILED"})] = "portal" // a copy
	s.said[id(1)] = standing{user: "alice", state: "FAILED", finished: time.Now(), diagnostics: "private words"}
	for viewer, want := range map[string]bool{"mallory": false, "alice": true} {
		if got := s.get(viewer, "/api/v1/jobs/"+id(1)); strings.Contains(got, "private words") != want {
			t.Errorf("%s gets %s", viewer, got)
		}
	}
	if got := s.get("carol", "/api/v1/jobs/"+id(2)); strings.Contains(got, "reason") {
		t.Errorf("a stranger gets %s", got)
	}
	s.scan(t.Context())
	var usage usageReport
	if s.decode("usage", &usage); len(usage.Users) != 2 || usage.Users[0].Name != "mallory" || usage.Users[1].Name != "bob" {
		t.Error(usage.Users)
	}
}

func TestDamageIsNotADeadMaster(t *testing.T) {
	s := newSite(t, conf.PortalRequest{})
	must(t, os.Truncate(s.write(job{n: 1, user: "u", state: "FAILED"})+"/details-v1.avro", 0))
	s.scan(t.Context())
	if got := s.lists("", "1 FAILED*").Jobs[0]; got.Cause != "worker:0: SECRET" || got.TaskCount != 1 {
		t.Errorf("%+v", got)
	}
}

// begin starts a job whose tasks have a GPU each.
func (s *site) begin(n, tasks int, started time.Time) *history.Writer {
	plan := api.Plan{ID: id(n), User: "u", Job: conf.Job{Name: "n", Roles: []conf.Role{{Name: "worker", Instances: tasks, Size: conf.Size{GPUs: 1}}}}}
	w, err := history.Create(store.Local(filepath.Join(s.dir, "intermediate", id(n))), plan, started)
	must(s.t, err)
	must(s.t, w.Append([]api.Record{{Kind: api.JobStarted, Time: started}, {Kind: api.TaskPlaced, Time: started, Task: api.TaskID{Role: "worker"}}}))
	return w
}

func TestALostJobEndsAtItsLastSample(t *testing.T) {
	s, started := newSite(t, conf.PortalRequest{}), time.Now().Add(-4*day)
	must(t, s.begin(1, 1, started).AppendSeries([]history.Series{{Task: "worker:0", Points: []history.Point{{Time: started}, {Time: started.Add(3 * day)}}}}))
	s.scan(t.Context())
	if got := s.lists("", "1 LOST").Jobs[0]; got.GPUHours != 72 || got.Finished.Sub(got.Started) != 3*day {
		t.Errorf("%+v", got)
	}
}

func TestOnlyOneLargeJobIsReadAtATime(t *testing.T) {
	s := newSite(t, conf.PortalRequest{})
	s.begin(1, 100, time.Now())
	s.begin(2, 20_000, time.Now())
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	holder := newTurn(t.Context(), s.room)
	_, err := s.locate(t.Context(), holder, id(2))
	must(t, err)
	for n, waits := range map[int]bool{1: false, 2: true} {
		if r, err := s.locate(t.Context(), newTurn(impatient, s.room), id(n)); err != nil || isPassing(r.damage) != waits {
			t.Error(n, r.damage, err)
		}
	}
	holder.end()
	if s.scan(t.Context()); s.index.get(id(2)).tasks != 20_000 || !s.room.TryAcquire(1) {
		t.Error("the room was not given back")
	}
}

// slowViewer does something else before it takes an answer.
type slowViewer struct {
	*httptest.ResponseRecorder
	meanwhile func()
}

func (v slowViewer) Write(data []byte) (int, error) {
	v.meanwhile()
	return v.ResponseRecorder.Write(data)
}

func TestADownloadOfALargeJobsLogHoldsUpNoOther(t *testing.T) {
	const container = "container_1_0001_01_000002"
	s := newSite(t, conf.PortalRequest{})
	must(t, s.begin(1, 20_000, time.Now()).Append([]api.Record{{Kind: api.TaskPlaced, Task: api.TaskID{Role: "worker", Index: 1}, Container: container}}))
	s.put(filepath.Join("jobs", id(1), "logs", container, api.StdoutLog), "line")
	for _, path := range []string{"/logs/" + id(1) + "?raw=1&container=" + container, "/api/v1/jobs/" + id(1) + "/logs/" + container + "/" + api.StdoutLog} {
		r, w := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
		r.RemoteAddr = "127.0.0.2:1"
		r.Header.Set("X-Forwarded-User", "u")
		s.routes().ServeHTTP(slowViewer{w, func() {
			if got := s.get("u", "/jobs/"+id(1)); !strings.HasPrefix(got, "200 ") {
				t.Errorf("during %s: %.3s", path, got)
			}
		}}, r)
		if w.Body.String() != "line" {
			t.Errorf("%s: %s", path, w.Body)
		}
	}
}

func TestASecondAttemptReplacesTheFirstsRow(t *testing.T) {
	s := newSite(t, conf.PortalRequest{})
	dir := s.write(job{n: 1, user: "u", state: "FAILED"})
	must(t, os.Chtimes(filepath.Dir(dir), time.Time{}, time.Unix(1, 0)))
	s.said[id(1)] = standing{user: "u"}
	s.scan(t.Context())
	s.lists("", "1 FAILED")
	s.put(fmt.Sprintf("intermediate/%s/%[1]s-%d-%[2]d-u-SUCCEEDED.jhist", id(1), time.Now().UnixMilli()), "")
	s.said[id(1)] = standing{user: "u", state: "SUCCEEDED"}
	s.scan(t.Context())
	s.lists("", "1 SUCCEEDED")
	s.ask = func(context.Context, string) (standing, error) {
		t.Error("the cluster is asked about a job that is over")
		return standing{}, errForgotten
	}
	s.scan(t.Context())
}

func TestAPassingErrorChangesNoRow(t *testing.T) {
	s := newSite(t, conf.PortalRequest{})
	dir := s.write(job{n: 1, user: "u"})
	s.said[id(1)] = standing{user: "u"}
	for _, step := range []struct {
		err  error
		want string
	}{{syscall.EIO, "1 UNKNOWN*"}, {nil, "1 RUNNING"}, {syscall.EIO, "1 RUNNING"}, {fs.ErrPermission, "1 UNKNOWN*"}} {
		s.disk.failures = map[string]error{dir: step.err}
		if step.want == "1 RUNNING" && step.err != nil {
			must(t, os.Chtimes(dir, time.Time{}, time.Now().Add(-time.Hour)))
		}
		s.scan(t.Context())
		s.lists("", step.want)
	}
}

func TestAFolderIsShownWithNoHadoop(t *testing.T) {
	for _, name := range []string{"HADOOP_CONF_DIR", "YARN_CONF_DIR", "HADOOP_HOME"} {
		t.Setenv(name, "")
	}
	_, none := conf.FindHadoopDir()
	for location, want := range map[string]bool{"/h": true, "h": true, "file:///h": true, "GS://b/h": true, "hdfs:///h": false} {
		if got := needsNoHadoop(conf.Portal{Location: location, Browses: true}); got != (want && none != nil) {
			t.Error(location, got)
		}
	}
}
