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

// eventEncoder turns records into TonY's events, and keeps the counts that the last one needs.
type eventEncoder struct {
	id               string
	tasks            int
	finished, failed int
	// master is the job's first record.
	master api.Record
}

// encode returns nil for a record that TonY has no event for.
func (e *eventEncoder) encode(r api.Record) fields {
	event := func(kind, name string, payload fields) fields {
		return fields{"type": kind, "event": goavro.Union("com.linkedin.tony.events."+name, payload), "timestamp": r.Time.UnixMilli()}
	}
	switch r.Kind {
	case api.JobStarted, api.GangReset: // TonY writes one for each attempt
		if e.finished, e.failed = 0, 0; r.Kind == api.JobStarted {
			e.master = r
		}
		return event("APPLICATION_INITED", "ApplicationInited", fields{
			"applicationId": e.id, "numTasks": e.tasks, "host": e.master.Host, "containerID": goavro.Union("string", e.master.Container)})
	case api.TaskPlaced:
		return event("TASK_STARTED", "TaskStarted", fields{
			"taskType": r.Task.Role, "taskIndex": r.Task.Index, "host": r.Host, "containerID": goavro.Union("string", r.Container)})
	case api.TaskEnded:
		if r.Container == "" {
			return nil // it never started
		}
		e.finished++
		if r.Status == api.StateFailed {
			e.failed++
		}
		return event("TASK_FINISHED", "TaskFinished", fields{
			"taskType": r.Task.Role, "taskIndex": r.Task.Index, "status": r.Status, "metrics": encodeMetrics(r.Usage, tonYMetrics),
			"containerDiagnostic": goavro.Union("string", diagnostic(r))})
	case api.JobEnded:
		return event("APPLICATION_FINISHED", "ApplicationFinished", fields{
			"applicationId": e.id, "finishedTasks": e.finished, "failedTasks": e.failed, "metrics": []any{}})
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
