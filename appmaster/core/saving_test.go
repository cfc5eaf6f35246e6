package core

import (
	"strconv"
	"testing"
	"time"

	"tony/internal/api"
)

func TestTasksThatFinishOneByOneShareTheirSaves(t *testing.T) {
	const tasks, gap = 2000, 5 * time.Millisecond
	now := time.Unix(1e9, 0)
	m := New(loadJob(t, "worker.instances="+strconv.Itoa(tasks), "application.framework=pytorch", "task.max-missed-heartbeats=1000"), now)
	var saved api.Checkpoint
	var wakeAt time.Time
	written, left := 0, 0
	step := func(e Event) {
		for m.Step(now, e); ; m.Step(now, Saved{}) {
			ready := m.Ready()
			for _, order := range ready.Orders {
				if order.Action == api.Leave {
					left++
				}
			}
			if left > len(saved.Finished) {
				t.Fatalf("%d tasks have left, and %d are saved as finished", left, len(saved.Finished))
			}
			if wakeAt = ready.WakeAt; ready.Save == nil {
				return
			}
			saved, written = *ready.Save, written+len(ready.Save.Finished)
		}
	}
	for i := range tasks {
		step(Allocated{Container{ID: strconv.Itoa(i), Host: "a", Role: "worker", Size: m.roles[0].ask}})
		step(Reported{strconv.Itoa(i), api.Report{Phase: api.Registered}})
	}
	finish := func(i int) { step(Reported{strconv.Itoa(i), api.Report{Phase: api.Exited, Exit: &api.Exit{}}}) }
	for i := 2; i < tasks; i++ {
		now = now.Add(gap)
		finish(i)
	}
	if most := int(tasks*gap/pausePerFinished) + manyFinished*manyFinished; written > most {
		t.Errorf("the saves list %d tasks in all, want at most %d", written, most)
	}
	if wait := wakeAt.Sub(now); wait > tasks*pausePerFinished {
		t.Fatalf("the last tasks wait %s to leave", wait)
	}
	now = wakeAt
	if step(Tick{}); left != tasks-2 {
		t.Errorf("%d of %d finished tasks have left", left, tasks-2)
	}
	finish(1)
	if step(Kill{}); saved.Ending == nil {
		t.Error("the save of the job's end is put off")
	}
}
