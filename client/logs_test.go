package client

import (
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

func TestLogsHaveTheContainersThatOnlyAFormerMasterKnew(t *testing.T) {
	const id, lost, live = "application_1_0001", "container_1_0001_01_000002", "container_1_0001_01_000003"
	dir, secret, mux := t.TempDir(), link.NewSecret(), http.NewServeMux()
	recorded := history.Job{ID: id, Replacements: []history.Replacement{{Time: time.Unix(2, 0)}}}
	for _, container := range []string{lost, live} {
		recorded.Runs = append(recorded.Runs, history.Run{Task: history.Task{Role: "worker", Container: container}, Placed: time.Unix(1, 0), Started: time.Unix(1, 0)})
		logs := filepath.Join(dir, id, "logs", container)
		if err := errors.Join(os.MkdirAll(logs, 0o700), os.WriteFile(filepath.Join(logs, api.StdoutLog), []byte(container+"\n"), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	mux.HandleFunc(api.RouteJournal, func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(api.Journal{Executors: []api.Placement{{Task: api.TaskID{Role: "worker"}, Container: live}}})
	})
	master := httptest.NewUnstartedServer(mux)
	var err error
	if master.TLS, err = secret.ServerTLS(); err != nil {
		t.Fatal(err)
	}
	master.EnableHTTP2, master.TLS.NextProtos = true, []string{"h2", "http/1.1"}
	master.StartTLS()
	defer master.Close()

	for tail, want := range map[*int][]string{nil: {lost, live}, new(1): {live}} {
		var got []string
		r := &logReader{LogOptions: LogOptions{Tail: tail}, job: &Job{id: id}, stored: joblogs.OnThisMachine(dir), known: map[string][]*logFile{}, show: func(lines []LogLine) error {
			got = append(got, lines[0].Text)
			return nil
		}}
		err := r.readRest(t.Context(), &api.Plan{Secret: secret}, Status{State: Running, master: master.Listener.Addr().String()}, recorded)
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("got %q, want %q: %v", got, want, err)
		}
	}
}
