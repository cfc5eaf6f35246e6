package history

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"tony/conf"
	"tony/internal/api"
	"tony/internal/fixtures"
	"tony/internal/store"
)

// outline gives a job's state and each task's status, with its exit code if it has one.
func outline(t *testing.T, dir string) string {
	t.Helper()
	job, err := Read(os.DirFS(dir))
	if err != nil {
		t.Fatal(err)
	}
	text := job.User + " " + job.State
	for _, task := range job.Tasks {
		text += fmt.Sprintf(", %s:%d %s", task.Role, task.Index, task.Status)
		if task.ExitCode != nil {
			text += fmt.Sprint(" ", *task.ExitCode)
		}
	}
	if job.Failure != nil {
		text += ", first " + job.Failure.Task
	}
	return text
}

func TestTonYsOwnHistoryIsRead(t *testing.T) {
	const current = "tony-0.5.3/intermediate/application_1798184098817_"
	for dir, want := range map[string]string{
		"tony-history/finished/2019/01/08/application_123456_0001": "testuser SUCCEEDED",
		current + "0028": "root SUCCEEDED, ps:0 FINISHED, chief:0 SUCCEEDED, worker:0 SUCCEEDED, worker:1 SUCCEEDED, evaluator:0 SUCCEEDED",
		current + "0046": "root RUNNING",
		current + "0053": "root FAILED, worker:0 FINISHED, chief:0 FAILED, worker:1 FINISHED, first chief:0",
	} {
		if got := outline(t, fixtures.Path(t, dir)); got != want {
			t.Errorf("%s:\n got %s\nwant %s", dir, got, want)
		}
	}
}

var (
	began   = time.UnixMilli(1000)
	first   = api.TaskID{Role: "worker"}
	second  = api.TaskID{Role: "worker", Index: 1}
	failure = &Failure{Task: "worker:0", Host: "h", Container: "c2", Cause: "exit 3", Remedy: "fix it", Stderr: "ValueError"}
	story   = []struct {
		record api.Record
		want   string
	}{
		{api.Record{Kind: api.JobStarted, Host: "h", Container: "c1"}, "worker:0 NEW, worker:1 NEW"},
		{api.Record{Kind: api.TaskPlaced, Task: first, Host: "h", Container: "c2"}, "worker:0 READY, worker:1 NEW"},
		{api.Record{Kind: api.GangReset, Epoch: 1}, "worker:0 NEW, worker:1 NEW"},
		{api.Record{Kind: api.TaskPlaced, Task: first, Host: "h", Container: "c2"}, "worker:0 READY, worker:1 NEW"},
		{api.Record{Kind: api.TaskPlaced, Task: second, Host: "h", Container: "c3"}, "worker:0 READY, worker:1 READY"},
		{api.Record{Kind: api.GangStarted}, "worker:0 RUNNING, worker:1 RUNNING"},
		{api.Record{Kind: api.TaskEnded, Task: first, Container: "c2", Status: "FAILED", ExitCode: 3, Failure: failure}, "worker:0 FAILED 3, worker:1 RUNNING"},
		{api.Record{Kind: api.TaskEnded, Task: second, Container: "c3", Status: "FINISHED", ExitCode: api.NoCode}, "worker:0 FAILED 3, worker:1 FINISHED"},
		{api.Record{Kind: api.JobEnded, Status: "FAILED", Reason: "the chief failed", Failure: failure}, "worker:0 FAILED 3, worker:1 FINISHED, first worker:0"},
	}
)

// tellStory checks after each record that a reader sees it, and leaves the files open.
func tellStory(t *testing.T) (string, *Writer) {
	t.Helper()
	dir := t.TempDir()
	plan := api.Plan{ID: "application_1_0001", User: "a-b.c", Job: conf.Job{Roles: []conf.Role{{Name: "worker", Instances: 2}}}}
	w, err := Create(store.Local(dir), plan, began)
	if err != nil {
		t.Fatal(err)
	}
	for _, step := range story {
		if err := w.Append([]api.Record{step.record}); err != nil {
			t.Fatal(err)
		}
		if got := outline(t, dir); got != "a-b.c RUNNING, "+step.want {
			t.Fatalf("after %s: %s", step.record.Kind, got)
		}
	}
	return dir, w
}

func TestAFinishedJobReadsBackWithAndWithoutItsSideFile(t *testing.T) {
	dir, w := tellStory(t)
	if err := w.Close("FAILED", time.UnixMilli(2000)); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(filepath.Join(dir, "application_1_0001-1000-2000-a-b.c-FAILED.jhist")); err != nil {
		t.Error(err)
	}
	if job, _ := Read(os.DirFS(dir)); !cmp.Equal(job.Failure, failure) || job.Reason != "the chief failed" {
		t.Errorf("got %+v", job)
	}
	if err := os.Remove(filepath.Join(dir, detailsFile)); err != nil {
		t.Fatal(err)
	}
	if got := outline(t, dir); got != "a-b.c FAILED, worker:0 FAILED, worker:1 FINISHED, first worker:0" {
		t.Error(got)
	}
}

func TestSealingEndsOnlyAJobThatHasNoResult(t *testing.T) {
	dir, _ := tellStory(t)
	for _, state := range []string{"KILLED", "FAILED"} {
		if err := Seal(store.Local(dir), state, time.UnixMilli(2000)); err != nil {
			t.Fatal(err)
		}
	}
	if job, err := Read(os.DirFS(dir)); job.State != "KILLED" || err != nil {
		t.Error(job.State, err)
	}
}

func TestAFileCutAnywhereGivesWhatCameBefore(t *testing.T) {
	dir, _ := tellStory(t)
	whole, err := os.ReadFile(filepath.Join(dir, detailsFile))
	if err != nil {
		t.Fatal(err)
	}
	tasks := 0
	for n := 0; n <= len(whole); n += 3 {
		job, err := Read(fstest.MapFS{"application_1_0001-1-u.jhist.inprogress": {}, detailsFile: {Data: whole[:n]}})
		if err != nil || len(job.Tasks) < tasks {
			t.Fatalf("cut at %d: %d tasks, %v", n, len(job.Tasks), err)
		}
		tasks = len(job.Tasks)
	}
	if tasks != 2 {
		t.Errorf("%d tasks", tasks)
	}
	if _, err := Read(fstest.MapFS{"application_1_0001-1-u.jhist.inprogress": {Data: []byte("this is not Avro")}}); err == nil {
		t.Error("a foreign file was accepted")
	}
}

func TestFileNamesRoundTripForAnyUser(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := fileName{id: "application_1_0001", user: rapid.StringMatching(`[a-zA-Z0-9._-]+`).Draw(t, "user"), started: began}
		if rapid.Bool().Draw(t, "finished") {
			want.state, want.finished = "SUCCEEDED", time.UnixMilli(2000)
		}
		if got, ok := parseFileName(want.String()); !ok || got != want {
			t.Fatalf("%s gives %+v", want, got)
		}
	})
}
