package client

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"tony/internal/api"
	"tony/internal/link"
	"tony/internal/watch"
)

const (
	// maxFollowed is how many files are followed at once. It leaves the master sessions for other things.
	maxFollowed = 256
	// storePause is the least time between two looks at the stored logs, which cannot push.
	storePause = 2 * time.Second
)

// follower reads logs as they grow: from the executors if the master answers, and else from the nodes.
type follower struct {
	*logReader
	plan *api.Plan
	// running ends with the job. The files that are being read by then are read to their ends.
	running context.Context
	slots   chan struct{}
	readers sync.WaitGroup

	nextNote, nextExecutor int
	// attached says that the master has answered, after which only the readers touch the files.
	attached           bool
	nextLook           time.Time
	toldWhy, toldQueue bool
}

func readJournal(ctx context.Context, plan *api.Plan, address string) (journal api.Journal, err error) {
	master := dial(plan, address)
	defer master.Close()
	err = master.Call(ctx, api.RouteJournal+"?notes=-1", nil, &journal)
	return journal, err
}

// follow returns the job's final status. What it has not read by then is left to readRest.
func (r *logReader) follow(ctx context.Context, plan *api.Plan, first Status) (Status, error) {
	running, ended := context.WithCancel(ctx)
	f := &follower{logReader: r, plan: plan, running: running, slots: make(chan struct{}, maxFollowed), nextNote: -1}
	defer f.readers.Wait()
	defer ended()
	if first.master == "" && first.State != Running {
		r.Tail = nil // all its lines are still to come
		r.note("waiting for the job to start")
	}
	s, err := r.job.poll(ctx, r.note, func(s Status) (Status, bool) {
		if s.State != Running {
			return s, false
		}
		// Only the command's own output wakes an executor's follower.
		if plan != nil && s.master != "" && r.Kind != MasterLog && r.Kind != ExecutorLog {
			err := f.followMaster(ctx, &s)
			if err == nil {
				return s, true
			}
			if !f.attached && !f.toldWhy && ctx.Err() == nil {
				f.toldWhy = true
				r.note(fmt.Sprintf("warning: %v; asking the nodes for their logs instead", unreachable(s.master, err)))
			}
		}
		if !f.attached {
			f.lookAtStore(ctx, s)
		}
		return s, false
	})
	if err != nil {
		r.abort(err)
	}
	return s, err
}

// followMaster starts a reader for each new executor. It returns nil once it has put the job's result in s.
func (f *follower) followMaster(ctx context.Context, s *Status) error {
	master := dial(f.plan, s.master)
	defer master.Close()
	for {
		var journal api.Journal
		if err := master.Call(ctx, fmt.Sprintf("%s?notes=%d&executors=%d", api.RouteJournal, f.nextNote, f.nextExecutor), nil, &journal); err != nil {
			return err
		}
		f.nextNote, f.nextExecutor = journal.NextNote, f.nextExecutor+len(journal.Executors)
		for _, text := range journal.Notes {
			f.note(text)
		}
		files := f.discover(journal.Executors)
		if !f.attached {
			files = f.files // with any that were found in the store
		}
		f.attached, f.Tail = true, nil
		for _, file := range files {
			f.start(ctx, file, ownerAccess(f.plan, s.master))
		}
		if r := journal.Result; r != nil {
			s.State, s.Diagnostics, s.Finished, s.History = r.State, r.Summary(), time.Now(), r.History
			return nil
		}
	}
}

func (f *follower) start(ctx context.Context, file *logFile, access api.Access) {
	if len(f.files) > maxFollowed && !f.toldQueue {
		f.toldQueue = true
		f.note(fmt.Sprintf("following %d files at a time, so the other tasks' output comes later; name a role or a task to see it now", maxFollowed))
	}
	f.readers.Go(func() {
		select {
		case f.slots <- struct{}{}:
			defer func() { <-f.slots }()
		case <-f.running.Done():
			return
		}
		for {
			err := f.copy(ctx, file, fromExecutor(access), true)
			if errors.Is(err, link.ErrEnded) {
				if f.copy(ctx, file, f.fromStore, false) != nil {
					return // readRest tries again, and says what is wrong
				}
				err = nil
			}
			if file.complete = err == nil; file.complete {
				f.flush(file)
			}
			if file.complete || watch.Sleep(f.running, time.Second) != nil {
				return
			}
		}
	})
}

// lookAtStore spends at most a fifth of the time asking, however many tasks there are.
func (f *follower) lookAtStore(ctx context.Context, s Status) {
	began := time.Now()
	if began.Before(f.nextLook) {
		return
	}
	_, recorded, _ := f.job.readHistory(s) // the master may not have written any yet
	err := f.discoverStored(ctx, s, recorded)
	f.Tail = nil
	for _, file := range f.files {
		if failure := f.catchUp(ctx, file, nil); !errors.Is(failure, fs.ErrNotExist) && err == nil {
			err = failure
		}
	}
	if err != nil && ctx.Err() == nil && f.warnings == 0 {
		f.warn(err)
	}
	f.nextLook = time.Now().Add(max(storePause, 4*time.Since(began)))
}
