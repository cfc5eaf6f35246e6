package appmaster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"tony/history"
	"tony/internal/api"
	"tony/internal/store"
)

// historyLimit bounds the wait for history at the job's end.
const historyLimit = 30 * time.Second

// recorder writes history beside the event loop, so that a slow or broken store never holds up the job.
type recorder struct {
	chronicle *chronicle
	done      chan struct{}
	warn      func(string)
	// uri is set, if there is a history, before done is closed.
	uri string
}

func startRecorder(plan api.Plan, began time.Time, c *chronicle, stores *store.Stores, warn func(string)) *recorder {
	r := &recorder{chronicle: c, done: make(chan struct{}), warn: warn}
	go func() {
		defer close(r.done)
		dir, err := stores.Resolve(history.JobDir(plan.History, plan.ID))
		var writer *history.Writer
		if err == nil {
			writer, err = history.Create(dir, plan, began)
		}
		if err != nil {
			warn(fmt.Sprintf("warning: the job runs without history: %v; set tony.history.location to a folder that you can write", err))
			return
		}
		r.uri = dir.URI()
		if err := r.write(writer); err != nil {
			warn(fmt.Sprintf("warning: the job's history is incomplete: %v", err))
		}
	}()
	return r
}

// write goes on to the job's end even after a failure, which the next write may mend.
func (r *recorder) write(writer *history.Writer) error {
	for records, points := 0, 0; ; {
		a, _ := r.chronicle.Wait(context.Background(), func(a annals) bool { return len(a.records) > records || len(a.points) > points })
		if err := errors.Join(writer.Append(a.records[records:]), writer.AppendSeries(seriesOf(a.points[points:]))); err != nil {
			slog.Warn("cannot write history now", "error", err)
		}
		records, points = len(a.records), len(a.points)
		if last := a.records[records-1]; last.Kind == api.JobEnded {
			return writer.Close(last.Status, last.Time)
		}
	}
}

// close returns the URI of the history, or "" if there is none.
func (r *recorder) close(result api.Result) string {
	r.chronicle.Update(func(a *annals) {
		epoch := a.records[len(a.records)-1].Epoch
		a.records = append(a.records, api.Record{Time: time.Now(), Kind: api.JobEnded, Epoch: epoch, Status: result.State, Reason: result.Reason, Failure: result.Failure})
	})
	select {
	case <-r.done:
		return r.uri
	case <-time.After(historyLimit):
		r.warn("warning: the job's history is incomplete: its file system does not answer")
		return ""
	}
}
