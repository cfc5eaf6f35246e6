//go:build linux

package crowd

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"tony/e2e/lab"
	"tony/history"
	"tony/internal/api"
	"tony/internal/link"
	"tony/internal/watch"
)

func TestACrowdRestartsAndOutlivesItsMaster(t *testing.T) { restartAndOutliveMaster(t, 120) }

func restartAndOutliveMaster(t *testing.T, tasks int) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	tony, err := lab.Build(t.TempDir())
	check(err)
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	j, err := Prepare(t.TempDir(), Options{Tony: tony, Tasks: tasks})
	check(err)
	defer j.Close()
	check(j.Launch(ctx))
	check(j.Restart(ctx))
	check(j.awaitReadings(ctx))
	lookAt(ctx, t, j)

	t.Logf("the first master took %s of CPU, and %d MB", j.master.cpu(), j.master.peakResident.Load()/1e6)
	j.master.kill()
	check(j.nextMaster())
	check(j.awaitReadings(ctx))
	t.Logf("the second master has every task after %s of CPU, in %d MB (%d virtual)", j.master.cpu(), j.master.peakResident.Load()/1e6, j.master.peakVirtual.Load()/1e6)
	check(j.Finish(ctx))

	if _, silence := j.counts(); silence >= j.plan.Job.HeartbeatDeadline {
		t.Errorf("a lease ran out: an executor had no answer for %s", silence)
	}
	if j.cluster.granted != tasks || j.starts != 2*tasks {
		t.Errorf("%d tasks took %d containers and %d starts", tasks, j.cluster.granted, j.starts)
	}
	job, err := history.Read(os.DirFS(strings.TrimPrefix(history.JobDir(j.plan.History, jobID), "file://")))
	check(err)
	if job.State != api.StateSucceeded || job.Damage != nil || len(job.Restarts) != 1 || len(job.Replacements) != 1 || len(job.Runs) != 2*tasks {
		t.Errorf("history has %s, %d restarts, %d replaced masters and %d runs: %v", job.State, len(job.Restarts), len(job.Replacements), len(job.Runs), job.Damage)
	}
	if len(job.Tasks) != tasks || slices.ContainsFunc(job.Tasks, func(task history.Task) bool { return task.Status != api.StateSucceeded || task.Usage == nil }) {
		t.Error("history lacks a task's success, or what it used")
	}
}

// awaitReadings returns once the master lists every task with a sample.
func (j *Job) awaitReadings(ctx context.Context) error {
	for {
		var live []api.LiveTask
		client := link.NewClient(j.ownerAccess())
		err := client.Call(ctx, api.RouteTasks, nil, &live)
		client.Close()
		if live = slices.DeleteFunc(live, func(t api.LiveTask) bool { return t.Reading == nil }); len(live) == j.options.Tasks {
			return nil
		}
		if watch.Sleep(ctx, 200*time.Millisecond+time.Duration(j.options.Tasks)*time.Second/5000) != nil {
			return j.explain(fmt.Errorf("%d tasks have a sample (%w)", len(live), err))
		}
	}
}

// lookAt uses the real commands and the live page.
func lookAt(ctx context.Context, t *testing.T, j *Job) {
	for _, name := range []string{"status", "top"} {
		command, began := exec.CommandContext(ctx, j.options.Tony, name, jobID), time.Now()
		command.Env = append(os.Environ(), "HADOOP_CONF_DIR="+j.dir, "HADOOP_USER_NAME="+user, "TONY_HOME="+j.dir)
		out, err := command.CombinedOutput()
		if err != nil || !strings.Contains(string(out), "worker") {
			t.Errorf("tony %s: %v\n%.2000s", name, err, out)
		}
		t.Logf("tony %s printed %d lines in %s:\n%.600s", name, strings.Count(string(out), "\n"), time.Since(began), out)
	}
	began := time.Now()
	response, err := http.Get(j.cluster.master.GetTrackingUrl())
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK || len(page) > 1<<20 {
		t.Errorf("the live page is %s, with %d bytes: %v", response.Status, len(page), err)
	}
	t.Logf("the live page has %d bytes, after %s", len(page), time.Since(began))
}
