package appmaster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"time"

	"tony/history"
	"tony/internal/api"
	"tony/internal/store"
)

const (
	// recallLimit bounds a new master's wait for its predecessors' history. What comes later is still joined to its own.
	recallLimit = 3 * time.Second
	// historyLimit bounds the wait for history at the job's end, and lastTries the tries that fail within it.
	historyLimit = 30 * time.Second
	lastTries    = 5
	// firstPause follows a failure, and doubles up to mendInterval. At that interval idle files are checked too,
	// as nobody can read one whose DataNodes have restarted.
	firstPause   = 250 * time.Millisecond
	mendInterval = 30 * time.Second
)

// recorder writes history beside the event loop, so that a slow or broken store never holds up the job.
type recorder struct {
	plan      api.Plan
	self      Self
	chronicle *chronicle
	resolve   func(string) (store.Path, error)
	warn      func(string)
	// recalled is closed once the chronicle has the past, and done once no more will be written.
	recalled, done chan struct{}

	// The rest is for run alone, until done is closed.
	dir    store.Path
	writer *history.Writer
	// records and points count those that the writer has. If a predecessor recorded the job's end, that stands until there are more than settled.
	records, points, settled int
	written, failing         bool
	mendAt                   time.Time
}

// recall opens the chronicle and starts to write it, until ctx ends. If the job has had a master before, it waits
// briefly for what that recorded. It sets m.began, and returns the result that a predecessor lived to record, if any.
func (m *master) recall(ctx context.Context, stores *store.Stores) *api.Result {
	m.recorder = &recorder{plan: m.plan, self: m.cluster.Self(), chronicle: &m.chronicle, resolve: stores.Resolve, warn: m.note}
	m.recorder.start(ctx, m.began)
	a, _ := m.chronicle.Get()
	m.began = a.began
	return a.formerResult
}

func (r *recorder) start(ctx context.Context, now time.Time) {
	r.recalled, r.done = make(chan struct{}), make(chan struct{})
	r.chronicle.open(r.self, now)
	go r.run(ctx)
	if r.self.Attempt > 1 {
		select {
		case <-r.recalled:
		case <-r.done:
		case <-time.After(recallLimit):
		}
	}
}

func (r *recorder) run(ctx context.Context) {
	defer close(r.done)
	for pause, tries := firstPause, 0; ctx.Err() == nil; {
		end, err := r.write()
		if end != nil {
			tries++
		}
		switch {
		case err == nil && end != nil:
			return
		case err == nil:
			if pause = firstPause; r.failing {
				r.failing = false
				r.warn("the job's history is whole again")
			}
			r.await(ctx, time.Until(r.mendAt), func(a annals) bool {
				return len(a.records) > r.settled && (len(a.records) > r.records || len(a.points) > r.points)
			})
		case errors.Is(err, history.ErrReplaced):
			r.warn(fmt.Sprintf("warning: the job's history is no longer written: %v", err))
			r.written = false
			return
		case end == nil:
			r.complain(err)
			r.await(ctx, pause, func(a annals) bool { return a.end() != nil })
			pause = min(2*pause, mendInterval)
		case tries < lastTries && (r.written || r.self.Attempt > 1) && !errors.Is(err, fs.ErrPermission):
			r.await(ctx, firstPause<<(tries-1), func(annals) bool { return false })
		default:
			r.giveUp(err, *end)
			return
		}
	}
}

func (r *recorder) await(ctx context.Context, limit time.Duration, ready func(annals) bool) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	r.chronicle.Wait(ctx, ready)
}

// write brings the files up to date. If the job has ended, it also returns that record.
func (r *recorder) write() (end *api.Record, err error) {
	if r.writer == nil {
		err = r.claim()
	}
	a, _ := r.chronicle.Get()
	if end = a.end(); err != nil || len(a.records) <= r.settled {
		r.mendAt = time.Now().Add(mendInterval)
		return end, err
	}
	records, points := a.records[r.records:], a.points[r.points:]
	r.records, r.points = len(a.records), len(a.points)
	if len(records) > 0 {
		err = r.writer.Append(records)
	}
	if err = cmp.Or(err, r.writer.AppendSeries(seriesOf(points))); err == nil && !time.Now().Before(r.mendAt) {
		err, r.mendAt = r.writer.Mend(), time.Now().Add(mendInterval)
	}
	if r.written = r.written || err == nil; err == nil && end != nil {
		err = r.writer.Close(end.Status, end.Time)
	}
	if err != nil {
		r.mendAt = time.Time{}
	}
	return end, err
}

func (r *recorder) claim() (err error) {
	if r.dir, err = r.resolve(history.JobDir(r.plan.History, r.plan.ID)); err != nil {
		return err
	}
	a, _ := r.chronicle.Get()
	var past history.Past
	if r.writer, past, err = history.Claim(r.dir, r.plan, max(1, r.self.Attempt), a.began); err != nil {
		return err
	}
	if past.Damage != nil {
		r.warn(fmt.Sprintf("warning: a part of the job's earlier history is lost: %v", past.Damage))
	}
	if r.self.Attempt > 1 {
		r.chronicle.inherit(r.plan, past)
	}
	if past.End != nil {
		r.settled = len(past.Records) + 1 // with this master's arrival
	}
	r.mendAt = time.Now().Add(mendInterval)
	close(r.recalled)
	return nil
}

// complain warns once for each outage.
func (r *recorder) complain(err error) {
	switch {
	case r.failing:
		slog.Warn("cannot write history now", "error", err)
	case store.IsFull(err):
		r.warn(fmt.Sprintf("warning: the job's history is not written until there is room: %v; %s", err, store.MakeRoom))
	case r.written || r.self.Attempt > 1:
		r.warn(fmt.Sprintf("warning: the job's history is behind, and will catch up when it can be written: %v", err))
	default:
		r.warn(fmt.Sprintf("warning: the job runs without history: %v; set tony.history.location to a folder that you can write", err))
	}
	r.failing = true
}

// giveUp leaves at least the result, in the name of whatever is there.
func (r *recorder) giveUp(err error, end api.Record) {
	if r.dir.Store != nil && history.Seal(r.dir, end.Status, end.Time) == nil {
		r.written = true
	}
	if r.written {
		r.warn(fmt.Sprintf("warning: the job's history is incomplete: %v", err))
	} else {
		r.complain(err)
	}
}

// close records the job's end. It returns the URI of the history, or "" if there is none.
func (r *recorder) close(result api.Result) string {
	a, _ := r.chronicle.Get()
	epoch := slices.MaxFunc(a.records, func(a, b api.Record) int { return cmp.Compare(a.Epoch, b.Epoch) }).Epoch
	r.chronicle.record(api.Record{Time: time.Now(), Kind: api.JobEnded, Epoch: epoch, Status: result.State, Reason: result.Reason, Failure: result.Failure, Since: result.HungSince})
	select {
	case <-r.done:
		if r.written {
			return r.dir.URI()
		}
	case <-time.After(historyLimit):
		r.warn("warning: the job's history is incomplete: its file system does not answer")
	}
	return ""
}
