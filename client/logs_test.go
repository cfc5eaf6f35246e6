package client

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"tony/history"
	"tony/internal/api"
	"tony/internal/joblogs"
	"tony/internal/link"
)

const (
	replacedJob                  = "application_1_0001"
	lostContainer, liveContainer = "container_1_0001_01_000002", "container_1_0001_01_000003"
)

func serveAsMaster(t *testing.T, secret link.Secret, handler http.Handler) *httptest.Server {
	master := httptest.NewUnstartedServer(handler)
	var err error
	if master.TLS, err = secret.ServerTLS(); err != nil {
		t.Fatal(err)
	}
	master.EnableHTTP2, master.TLS.NextProtos = true, []string{"h2", "http/1.1"}
	master.StartTLS()
	t.Cleanup(master.Close)
	return master
}

// steadyManager always gives the same report.
type steadyManager struct {
	manager
	status Status
}

func (m steadyManager) report(context.Context, string) (Status, error) { return m.status, nil }

// afterAReplacement has a job whose second master knows one of its two containers. Each has printed its own name.
func afterAReplacement(t *testing.T) (*logReader, *api.Plan, Status, history.Job) {
	dir, secret, mux := t.TempDir(), link.NewSecret(), http.NewServeMux()
	recorded := history.Job{ID: replacedJob, Replacements: []history.Replacement{{Time: time.Unix(2, 0)}}}
	for _, container := range []string{lostContainer, liveContainer} {
		recorded.Runs = append(recorded.Runs, history.Run{Task: history.Task{Role: "worker", Container: container}, Placed: time.Unix(1, 0), Started: time.Unix(1, 0)})
		logs := filepath.Join(dir, replacedJob, "logs", container)
		if err := errors.Join(os.MkdirAll(logs, 0o700), os.WriteFile(filepath.Join(logs, api.StdoutLog), []byte(container+"\n"), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	mux.HandleFunc(api.RouteJournal, func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("executors") == "1" {
			<-r.Context().Done() // there is no news
			return
		}
		_ = json.NewEncoder(w).Encode(api.Journal{Executors: []api.Placement{{Task: api.TaskID{Role: "worker"}, Container: liveContainer}}})
	})
	s := Status{State: Running, master: serveAsMaster(t, secret, mux).Listener.Addr().String()}
	job := &Job{id: replacedJob, cluster: &Cluster{manager: steadyManager{status: s}}}
	return &logReader{job: job, stored: joblogs.OnThisMachine(dir), known: map[string][]*logFile{}}, &api.Plan{Secret: secret}, s, recorded
}

func TestLogsHaveTheContainersThatOnlyAFormerMasterKnew(t *testing.T) {
	for tail, want := range map[*int][]string{nil: {lostContainer, liveContainer}, new(1): {liveContainer}} {
		var got []string
		r, plan, s, recorded := afterAReplacement(t)
		r.Tail, r.show = tail, func(lines []LogLine) error {
			got = append(got, lines[0].Text)
			return nil
		}
		if err := r.readRest(t.Context(), plan, s, recorded); err != nil || !slices.Equal(got, want) {
			t.Errorf("got %q, want %q: %v", got, want, err)
		}
	}
}

func TestFollowingDoesNotKeepAFormerMastersContainersForTheEnd(t *testing.T) {
	r, plan, s, recorded := afterAReplacement(t)
	followsLostContainer(t, r, plan, s, recorded)
}

func TestAFollowerReadsTheRestOfAContainerThatEndedBetweenMasters(t *testing.T) {
	r, plan, s, _ := afterAReplacement(t)
	journals, mux := make(chan api.Journal, 3), http.NewServeMux()
	journals <- api.Journal{Master: 1, Executors: []api.Placement{{Task: api.TaskID{Role: "worker"}, Container: lostContainer}}}
	journals <- api.Journal{Master: 2}
	journals <- api.Journal{Master: 2, Executors: []api.Placement{{Task: api.TaskID{Role: "worker"}, Container: liveContainer}}}
	mux.HandleFunc(api.RouteJournal, func(w http.ResponseWriter, r *http.Request) {
		select {
		case journal := <-journals:
			_ = json.NewEncoder(w).Encode(journal)
		case <-r.Context().Done():
		}
	})
	s.master = serveAsMaster(t, plan.Secret, mux).Listener.Addr().String()
	r.job.cluster.manager = steadyManager{status: s}
	followsLostContainer(t, r, plan, s, history.Job{})
}

func followsLostContainer(t *testing.T, r *logReader, plan *api.Plan, s Status, recorded history.Job) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	ctx, r.abort = context.WithCancelCause(ctx)
	r.Follow, r.show = true, func(lines []LogLine) error { return errors.New(lines[0].Text) }
	if _, _ = r.follow(ctx, plan, s, recorded); context.Cause(ctx).Error() != lostContainer {
		t.Errorf("it ended with: %v", context.Cause(ctx))
	}
}
