package page

import (
	"fmt"
	"testing"
	"time"

	"tony/conf"
	"tony/history"
	"tony/internal/api"
)

// survivor hangs, loses its master, shrinks, and has a sidecar that crashes.
func survivor() Job {
	began := time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)
	at := func(minute int) time.Time { return began.Add(time.Duration(minute) * time.Minute) }
	plan := api.Plan{ID: sampleID, Job: conf.Job{Name: "survivor", Roles: []conf.Role{
		{Name: "worker", Instances: 3, MinInstances: 2, Size: conf.Size{GPUs: 1}}, {Name: "board", Instances: 1, Kind: conf.Sidecar}}}}
	tasks := []api.TaskID{{Role: "board"}, {Role: "worker"}, {Role: "worker", Index: 1}, {Role: "worker", Index: 2}}
	records, epoch := []api.Record{{Time: began, Kind: api.JobStarted, Host: "first", Container: "m1"}}, 0
	add := func(minute int, r api.Record) {
		if r.Cause != "" {
			epoch++
		}
		r.Time, r.Epoch = at(minute), epoch
		records = append(records, r)
	}
	each := func(minute, n int, kind api.RecordKind, status string) {
		for i, task := range tasks[:n] {
			add(minute, api.Record{Kind: kind, Task: task, Host: fmt.Sprint("node-", i), Container: sampleContainer(i), Status: status, ExitCode: api.NoCode})
		}
	}
	start := func(minute, workers int) {
		each(minute, 1+workers, api.TaskPlaced, "")
		add(minute+2, api.Record{Kind: api.RoleResized, Task: api.TaskID{Role: "worker", Index: workers}})
		add(minute+2, api.Record{Kind: api.GangStarted})
	}
	start(1, 3)
	each(50, 4, api.TaskEnded, api.StateFinished)
	add(53, api.Record{Kind: api.GangReset, Cause: api.ByHang, Since: at(30), Failure: &api.Failure{Task: "worker:1", Host: "node-2", Cause: "nothing has moved for 20m"}})
	start(53, 3)
	add(70, api.Record{Kind: api.MasterReplaced, Master: 2, Host: "second", Container: "m2"})
	each(85, 4, api.TaskEnded, api.StateFinished)
	add(85, api.Record{Kind: api.GangReset, Cause: api.ByFault, Since: at(84), Failure: &api.Failure{Task: "worker:2", Host: "node-3", Cause: "its node was lost"}})
	start(85, 2)
	each(100, 1, api.TaskEnded, api.StateFailed)
	add(100, api.Record{Kind: api.TaskReset, Task: tasks[0], Cause: api.ByFailure, Since: at(100), Reason: "the sidecar failed"})
	each(100, 1, api.TaskPlaced, "")
	each(101, 1, api.TaskRunning, "")
	each(120, 3, api.TaskEnded, api.StateSucceeded)
	add(120, api.Record{Kind: api.JobEnded, Status: api.StateSucceeded})
	_, source := sampleJob(2, 0)
	return Job{Job: history.Fold(plan, began, records), Source: source}
}

func TestAJobShowsWhatItSurvivedAndAtWhatCost(t *testing.T) {
	portal := portalOf(survivor())
	expect(t, get(portal, "/jobs/a"), 200, "Restarts 3", "Master replaced 1 time", "Size worker × 2 (2 to 3)", "Training 72.6% of GPU time",
		"Not training", "New master", "worker:1 no longer trained on node-2 for 20m", "worker:1 waited on node-2 for 3m",
		"Restart 3", "failure · only board:0 · 1m lost", "Restart 2", "its node was lost fault · 3m lost", "Master 2", "took over on second", "Restart 1", "hang · 25m lost",
		"worker:0 Succeeded node-1 33m")
	expect(t, get(portal, "/jobs/a?view=events"), 200, "Job started", "first · m1", "worker runs with 3 tasks", "Restart 1 worker:1", "Master 2 took over", "worker runs with 2 tasks")
	expect(t, get(portal, "/logs/a?container=m1"), 200, "first · replaced", "master's words")
}
