package history

import (
	"cmp"
	_ "embed"
	"strings"

	"github.com/linkedin/goavro/v2"

	"tony/internal/api"
)

// eventsSchema is TonY's, which its portal and other readers expect.
//
//go:embed events.avsc
var eventsSchema string

// eventEncoder turns records into TonY's events.
type eventEncoder struct {
	tasks int
	// state gives the master and, at the end, the counts, in which a task that ran twice appears once.
	state *folder
}

// encode returns nil for a record that TonY has no event for.
func (e *eventEncoder) encode(r api.Record) fields {
	event := func(kind, name string, payload fields) fields {
		return fields{"type": kind, "event": goavro.Union("com.linkedin.tony.events."+name, payload), "timestamp": r.Time.UnixMilli()}
	}
	job := &e.state.job
	hadMaster := job.Master.Host != ""
	switch e.state.apply(r); r.Kind {
	case api.JobStarted, api.MasterReplaced, api.GangReset:
		// TonY writes one for each attempt, and a master that finds the tasks running begins none.
		if r.Kind != api.GangReset && (hadMaster || r.Host == "") {
			return nil
		}
		return event("APPLICATION_INITED", "ApplicationInited", fields{
			"applicationId": job.ID, "numTasks": e.tasks, "host": job.Master.Host, "containerID": goavro.Union("string", job.Master.Container)})
	case api.TaskPlaced:
		return event("TASK_STARTED", "TaskStarted", fields{
			"taskType": r.Task.Role, "taskIndex": r.Task.Index, "host": r.Host, "containerID": goavro.Union("string", r.Container)})
	case api.TaskEnded:
		if r.Container == "" {
			return nil // it never started
		}
		return event("TASK_FINISHED", "TaskFinished", fields{
			"taskType": r.Task.Role, "taskIndex": r.Task.Index, "status": r.Status, "metrics": encodeMetrics(r.Usage, tonYMetrics),
			"containerDiagnostic": goavro.Union("string", diagnostic(r))})
	case api.JobEnded:
		finished, failed := 0, 0
		for _, task := range job.Tasks {
			if task.Ended() && task.Container != "" && !e.state.standsBy(task) {
				if finished++; task.Status == api.StateFailed {
					failed++
				}
			}
		}
		return event("APPLICATION_FINISHED", "ApplicationFinished", fields{
			"applicationId": job.ID, "finishedTasks": finished, "failedTasks": failed, "metrics": []any{}})
	}
	return nil
}

func diagnostic(r api.Record) string {
	switch {
	case r.Failure != nil:
		return strings.TrimSpace(r.Failure.Cause + "\n" + r.Failure.Stderr)
	case r.Status == api.StateFinished:
		return "KILLED_BY_APPMASTER"
	}
	return "NA"
}

// applyEvent folds in one of TonY's events, of any of its schemas.
func (f *folder) applyEvent(event record) {
	payload := asRecord(union(event["event"]))
	r := api.Record{
		Time: event.time("timestamp"), Epoch: len(f.job.Restarts), ExitCode: api.NoCode,
		Task: api.TaskID{Role: payload.text("taskType"), Index: payload.number("taskIndex")},
		Host: payload.text("host"), Container: payload.text("containerID"),
	}
	switch event.text("type") {
	case "APPLICATION_INITED":
		if r.Kind = api.JobStarted; f.job.Master.Host != "" {
			r.Kind, r.Epoch, r.Failure, f.job.Failure = api.GangReset, r.Epoch+1, f.job.Failure, nil
		}
	case "TASK_STARTED":
		r.Kind = api.TaskPlaced
		f.apply(r)
		r.Kind = api.TaskRunning
	case "TASK_FINISHED":
		at, ok := f.find(r.Task)
		if !ok {
			return
		}
		task := f.job.Tasks[at]
		if task.Ended() || (r.Epoch > 0 && task.Status == api.StateNew) {
			return // TonY can report a task twice, even into the next attempt, and the first result counts
		}
		r.Kind, r.Status, r.Usage = api.TaskEnded, payload.text("status"), decodeMetrics(payload.list("metrics"))
		if r.Status == api.StateFailed {
			r.Failure = &Failure{Task: r.Task.String(), Host: task.Host, Container: task.Container, Cause: payload.text("containerDiagnostic")}
			f.job.Failure = cmp.Or(f.job.Failure, r.Failure)
		}
	}
	f.apply(r)
}
