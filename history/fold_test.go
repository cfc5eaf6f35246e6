package history

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
	"time"

	"tony/conf"
	"tony/internal/api"
	"tony/internal/store"
)

func planOf(instances int) api.Plan {
	return api.Plan{ID: "application_1_0001", User: "u", Job: conf.Job{Name: "n", Roles: []conf.Role{{Name: "worker", Instances: instances, Size: conf.Size{GPUs: 1}}}}}
}

// If a record cost as much as there are tasks, this would not end.
func TestARecordCostsOnlyWhatItTouches(t *testing.T) {
	f := newFolder("", "", began)
	for index := range maxTasks + 5 {
		f.describe(describe(planOf(2*maxTasks).Job), true)
		f.apply(api.Record{Kind: api.TaskPlaced, Task: api.TaskID{Role: "worker", Index: index}})
		f.apply(api.Record{Kind: api.GangStarted})
	}
	for range maxTasks {
		f.apply(api.Record{Kind: api.TaskRunning, Task: first})
		f.apply(api.Record{Kind: api.GangReset})
	}
	if j := f.job; len(j.Tasks) != maxTasks || j.Tasks[0].Status != api.StateNew || j.Tasks[maxTasks-1].Status != api.StateNew || !errors.Is(j.Damage, errTooManyTasks) {
		t.Error(len(j.Tasks), j.Tasks[0], j.Damage)
	}
}

func TestPastTheLimitOnRunsTasksAndGPUHoursStayRight(t *testing.T) {
	const tasks, epochs = 10_000, 12
	f, now := newFolder("", "", began), began
	f.describe(describe(planOf(tasks).Job), true)
	for epoch := range epochs {
		f.apply(api.Record{Kind: api.GangReset, Time: now, Epoch: epoch})
		for index := range tasks {
			f.apply(api.Record{Kind: api.TaskPlaced, Time: now, Epoch: epoch, Task: api.TaskID{Role: "worker", Index: index}})
		}
		f.apply(api.Record{Kind: api.GangStarted, Time: now})
		now = now.Add(time.Hour)
	}
	f.apply(api.Record{Kind: api.TaskEnded, Time: now, Task: second, Status: api.StateFailed})
	j := f.job
	if len(j.Runs) > maxRuns || len(j.Runs)+j.OmittedRuns != tasks*epochs || j.GPUHours(now) != tasks*epochs || j.Damage != nil {
		t.Error(len(j.Runs), j.OmittedRuns, j.GPUHours(now), j.Damage)
	}
	if j.Tasks[0].Status != api.StateRunning || j.Tasks[1].Status != api.StateFailed || j.Runs[len(j.Runs)-tasks+1].Status != api.StateFailed {
		t.Error(j.Tasks[:2])
	}
}

func TestTheMastersGPUsCount(t *testing.T) {
	dir, plan, records := t.TempDir(), planOf(1), []api.Record{{Kind: api.JobStarted, Time: began}}
	plan.Job.Master.GPUs = 3
	w, err := Create(store.Local(dir), plan, began)
	if err != nil {
		t.Fatal(err)
	}
	end := began.Add(time.Hour)
	written := errors.Join(w.Append(records), w.Close(api.StateKilled, end))
	job, err := Read(os.DirFS(dir))
	if live := Fold(plan, began, records); job.GPUHours(end) != 3 || live.GPUHours(end) != 3 || errors.Join(written, err) != nil {
		t.Error(job.GPUHours(end), live.GPUHours(end), written, err)
	}
}

func TestAFinishedJobsDetailsCutAnywhereAreDamageAndItsEventsServe(t *testing.T) {
	dir, _ := tellStory(t)
	read := func(name string) []byte {
		data, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	const name = "application_1_0001-1000-2000-u-FAILED.jhist"
	details, events := read(detailsFile), read("application_1_0001-1000-a-b.c.jhist.inprogress")
	for n := 0; n < len(details); n += 7 {
		job, err := Read(fstest.MapFS{name: {Data: events}, detailsFile: {Data: details[:n]}})
		if err != nil || !errors.Is(job.Damage, errCutShort) || len(job.Tasks) != 2 || job.Tasks[0].Status != api.StateFailed {
			t.Fatalf("cut at %d: %v, %v, %v", n, job.Tasks, job.Damage, err)
		}
	}
	// A master that died can leave both files so.
	if job, err := Read(fstest.MapFS{name: {Data: events[:len(events)-5]}, detailsFile: {Data: details[:len(details)-5]}}); err != nil || job.Damage != nil {
		t.Error(job.Damage, err)
	}
}
