package appmaster

import (
	"fmt"
	"log/slog"
	"time"

	"tony/history"
	"tony/internal/api"
	"tony/internal/store"
	"tony/internal/watch"
)

// historyLimit bounds the wait for history at the job's end.
const historyLimit = 30 * time.Second

// recorder writes history beside the event loop, so that a slow or broken store never holds up the job.
type recorder struct {
	pending watch.Value[[]api.Record]
	done    chan struct{}
	warn    func(string)
	epoch   int
	// uri is set, if there is a history, before done is closed.
	uri string
}

func startRecorder(plan api.Plan, stores *store.Stores, warn func(string)) *recorder {
	r := &recorder{done: make(chan struct{}), warn: warn}
	go func() {
		defer close(r.done)
		dir, err := stores.Resolve(history.JobDir(plan.History, plan.ID))
		var writer *history.Writer
		if err == nil {
			writer, err = history.Create(dir, plan, time.Now())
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

func (r *recorder) add(records ...api.Record) {
	if len(records) > 0 {
		r.epoch = records[len(records)-1].Epoch
		r.pending.Update(func(pending *[]api.Record) { *pending = append(*pending, records...) })
	}
}

// write goes on to the job's end even after a failure, which the next write may mend.
func (r *recorder) write(writer *history.Writer) error {
	for {
		batch, changed := r.pending.Get()
		if len(batch) == 0 {
			<-changed
			continue
		}
		r.pending.Update(func(pending *[]api.Record) { *pending = (*pending)[len(batch):] })
		if err := writer.Append(batch); err != nil {
			slog.Warn("cannot write history now", "error", err)
		}
		if last := batch[len(batch)-1]; last.Kind == api.JobEnded {
			return writer.Close(last.Status, last.Time)
		}
	}
}

// close returns the URI of the history, or "" if there is none.
func (r *recorder) close(result api.Result) string {
	r.add(api.Record{Time: time.Now(), Kind: api.JobEnded, Epoch: r.epoch, Status: result.State, Reason: result.Reason, Failure: result.Failure})
	select {
	case <-r.done:
		return r.uri
	case <-time.After(historyLimit):
		r.warn("warning: the job's history is incomplete: its file system does not answer")
		return ""
	}
}
