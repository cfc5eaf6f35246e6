package core

import (
	"strconv"
	"testing"
	"time"

	"tony/internal/api"
)

func TestANewMasterWaitsWhileExecutorsKeepArriving(t *testing.T) {
	const tasks = 100
	now := time.Unix(1e9, 0)
	m := Resume(loadJob(t, "worker.instances="+strconv.Itoa(tasks)), now, Inheritance{Master: 2, Began: now})
	m.Ready()
	m.Step(now, Saved{})
	for i := range tasks {
		m.Step(now, Inherited{Container{ID: strconv.Itoa(i), Host: "a"}})
	}
	for i := range tasks {
		now = now.Add(time.Second)
		m.Step(now, Tick{})
		m.Step(now, Reported{strconv.Itoa(i), api.Report{Task: api.TaskID{Role: "worker", Index: i}, Phase: api.Running}})
	}
	if ready := m.Ready(); len(ready.Adopt) != tasks || len(ready.Stop) > 0 {
		t.Errorf("%d tasks are adopted, and %d stopped", len(ready.Adopt), len(ready.Stop))
	}
}
