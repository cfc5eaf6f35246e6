package appmaster

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"tony/appmaster/core"
	"tony/internal/api"
	"tony/internal/checkpoint"
	"tony/internal/store"
	"tony/internal/watch"
)

const (
	storePause = time.Second
	// slowStore is when the user hears that the job's folder does not answer.
	slowStore = 10 * time.Second
	// Old checkpoints go in a quiet moment or, failing that, when there are this many.
	maxUnpruned = 50
)

// saver writes the core's checkpoints beside the event loop, one at a time.
type saver struct {
	// next never blocks, since the core waits for each save's answer.
	next chan api.Checkpoint
	// last is the latest that is safe.
	last watch.Value[api.Checkpoint]
}

func newSaver() *saver { return &saver{next: make(chan api.Checkpoint, 1)} }

// keepSaving lasts until ctx ends. A local job's master has no successor, so it writes nothing.
func (m *master) keepSaving(ctx context.Context, stores *store.Stores) {
	var quiet <-chan time.Time
	for sequence := 1; ; {
		select {
		case c := <-m.saver.next:
			c.Master, c.Address, c.Sequence, c.Began = m.cluster.Self().Attempt, m.address(), sequence, m.began
			if m.replaceable() && m.persevere(ctx, stores, "save its state, so nothing can restart", func(dir store.Path) error { return checkpoint.Write(dir, c) }) != nil {
				return
			}
			m.saver.last.Set(c)
			m.post(ctx, core.Saved{})
			if sequence++; sequence%maxUnpruned == 0 {
				m.prune(stores)
			}
			quiet = time.After(storePause)
		case <-quiet:
			m.prune(stores)
		case <-ctx.Done():
			return
		}
	}
}

func (m *master) prune(stores *store.Stores) {
	if dir, err := stores.Resolve(m.plan.Dir); err == nil && m.replaceable() {
		_ = checkpoint.Prune(dir) // the next one does the rest
	}
}

// persevere repeats some work on the job's folder until it succeeds, or ctx ends.
func (m *master) persevere(ctx context.Context, stores *store.Stores, what string, work func(dir store.Path) error) error {
	var failure watch.Value[error]
	defer time.AfterFunc(slowStore, func() {
		why := "it does not answer"
		if err, _ := failure.Get(); store.IsFull(err) {
			why = fmt.Sprintf("%v; %s", err, store.MakeRoom)
		} else if err != nil {
			why = err.Error()
		}
		m.note(fmt.Sprintf("warning: the application master cannot use %s to %s for now: %s", m.plan.Dir, what, why))
	}).Stop()
	for {
		dir, err := stores.Resolve(m.plan.Dir)
		if err == nil {
			err = work(dir)
		}
		if err == nil {
			return nil
		}
		slog.Warn("cannot use the job's folder", "error", err)
		if failure.Set(err); watch.Sleep(ctx, storePause) != nil {
			return err
		}
	}
}
