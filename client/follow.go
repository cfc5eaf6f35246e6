package client

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"tony/history"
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
	// inherited may have containers that no journal will name.
	inherited []api.Placement
	slots     chan struct{}
	readers   sync.WaitGroup

	// master is where the executors are reached, and journalOf names the master that the positions are of.
	master                 *watch.Value[masterID]
	journalOf              int64
	nextNote, nextExecutor int
	// inStep is false until a call has shown whose journal this is.
	inStep bool

	// finding lets one goroutine at a time add files, and guards the rest.
	finding sync.Mutex
	// attached says that a master has answered, after which only the readers touch the files.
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
func (r *logReader) follow(ctx context.Context, plan *api.Plan, first Status, recorded history.Job) (Status, error) {
	running, ended := context.WithCancel(ctx)
	f := &follower{logReader: r, plan: plan, running: running, slots: make(chan struct{}, maxFollowed), nextNote: -1, inherited: ranUnderFormerMasters(recorded)}
	defer f.readers.Wait()
	defer ended()
	if !r.job.hasRun(first) {
		r.Tail = nil // all its lines are still to come
		r.note("waiting for the job to start")
	}
	var s Status
	var err error
	// Only the command's own output wakes an executor's follower.
	if plan != nil && r.Kind != MasterLog && r.Kind != ExecutorLog {
		e := &escort{job: r.job, plan: plan, note: r.note, visit: f.doWithout}
		f.master, e.ask = &e.master, func(calling context.Context, master *link.Client) (*api.Result, error) {
			return f.readJournal(ctx, calling, master)
		}
		s, _, err = e.run(ctx)
	} else {
		s, err = r.job.poll(ctx, r.note, func(s Status) (Status, bool) {
			f.lookAtStore(ctx, s)
			return s, false
		})
	}
	if err != nil {
		r.abort(err)
	}
	return s, err
}

// doWithout serves until a master answers.
func (f *follower) doWithout(ctx context.Context, s Status, c contact) {
	f.finding.Lock()
	defer f.finding.Unlock()
	if f.attached || (c.err == nil && s.master != "") {
		return
	}
	if c.err != nil && s.State == Running && !f.toldWhy {
		f.toldWhy = true
		f.note(fmt.Sprintf("warning: %v; asking the nodes for their logs instead", unreachable(s.master, c.err)))
	}
	f.lookAtStore(ctx, s)
}

// readJournal starts a reader, which lasts as long as reading does, for each new executor.
func (f *follower) readJournal(reading, calling context.Context, master *link.Client) (*api.Result, error) {
	route := fmt.Sprintf("%s?notes=%d&executors=%d", api.RouteJournal, f.nextNote, f.nextExecutor)
	if !f.inStep && f.nextNote >= 0 {
		route = api.RouteJournal + "?notes=-1" // a new master would hold a call that names its predecessor's positions
	}
	var journal api.Journal
	err := master.Call(calling, route, nil, &journal)
	asked := f.inStep || f.nextNote < 0
	switch f.inStep = err == nil; {
	case err != nil:
		return nil, err
	case f.nextNote >= 0 && journal.Master != f.journalOf:
		f.startOver(journal.Master)
		return nil, nil
	case !asked:
		return nil, nil
	}
	f.journalOf, f.nextNote, f.nextExecutor = journal.Master, journal.NextNote, f.nextExecutor+len(journal.Executors)
	for _, text := range journal.Notes {
		f.note(text)
	}
	f.finding.Lock()
	defer f.finding.Unlock()
	files := f.discover(append(f.inherited, journal.Executors...))
	for _, p := range journal.Executors {
		for _, file := range f.known[p.Container] {
			file.served.Set(true)
		}
	}
	if !f.attached {
		files = f.files // with any that were found in the store
	}
	f.attached, f.Tail, f.inherited = true, nil, nil
	for _, file := range files {
		f.start(reading, file)
	}
	return journal.Result, nil
}

// startOver turns to a new master, which knows nothing of the containers that ended before it came.
func (f *follower) startOver(master int64) {
	f.journalOf, f.nextNote, f.nextExecutor = master, 0, 0
	f.finding.Lock()
	defer f.finding.Unlock()
	for _, file := range f.files {
		file.served.Set(false)
	}
}

func (f *follower) start(ctx context.Context, file *logFile) {
	if len(f.files) > maxFollowed && !f.toldQueue {
		f.toldQueue = true
		f.note(fmt.Sprintf("following %d files at a time, so the other tasks' output comes later; name a role or a task to see it now", maxFollowed))
	}
	f.readers.Go(func() {
		for again := true; again; {
			// The container has ended under a former master, or has yet to find this one.
			if served, _ := file.served.Get(); !served {
				f.inSlot(func() { _ = f.copy(ctx, file, f.fromStore, false) }) // readRest tries again, and says what is wrong
			}
			again = false
			if _, served := file.served.Wait(f.running, func(served bool) bool { return served }); served {
				f.inSlot(func() { again = f.readToEnd(ctx, file) })
			}
		}
	})
}

func (f *follower) inSlot(read func()) {
	select {
	case f.slots <- struct{}{}:
		defer func() { <-f.slots }()
		read()
	case <-f.running.Done():
	}
}

// readToEnd gives up early if a new master has not named the file's container.
func (f *follower) readToEnd(ctx context.Context, file *logFile) (orphaned bool) {
	for {
		master, _ := f.master.Get()
		err := f.copy(ctx, file, fromExecutor(ownerAccess(f.plan, master.address)), true)
		if errors.Is(err, link.ErrEnded) {
			if f.copy(ctx, file, f.fromStore, false) != nil {
				return false // readRest tries again, and says what is wrong
			}
			err = nil
		}
		if file.complete = err == nil; file.complete {
			f.flush(file)
		}
		if file.complete || watch.Sleep(f.running, time.Second) != nil {
			return false
		}
		if served, _ := file.served.Get(); !served {
			return true
		}
	}
}

// lookAtStore spends at most a fifth of the time asking, however many tasks there are.
func (f *follower) lookAtStore(ctx context.Context, s Status) {
	began := time.Now()
	if began.Before(f.nextLook) || (s.State != Running && s.attempt <= 1) {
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
