package appmaster

import (
	"maps"
	"slices"
	"sync"
	"time"

	"tony/appmaster/core"
	"tony/internal/api"
)

// stopwatch times a job's first launch, for tony submit --timings.
type stopwatch struct {
	// borrows says that every task is a lodger.
	borrows bool

	mu    sync.Mutex
	times api.LaunchTimes
	// tasks has, by container, those of the launch. It is nil before the first, and again once they all run.
	tasks map[string]*lap
	// whole says that none is missing now, and closed that no more will join them.
	whole, closed bool
	// unordered and unconfirmed count those that are yet to be told to run, and to say that they do.
	unordered, unconfirmed int
}

// lap is one task's part in a launch.
type lap struct {
	granted, started, ordered time.Duration
	// settled says that it runs, or never will.
	settled bool
}

// heed follows the core's decisions, at a given age of the master.
func (s *stopwatch) heed(ready core.Ready, age time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.times.Running > 0 {
		return
	}
	missing := slices.ContainsFunc(ready.Demand.Missing, func(n int) bool { return n > 0 })
	if missing && s.times.Asked == 0 {
		s.times.Asked, s.tasks = age, map[string]*lap{}
	}
	for _, launch := range ready.Start {
		// A lodger's place comes from its host's executor, which is no wait for the cluster.
		if _, _, lodged := api.SplitLodgerID(launch.Container.ID); s.tasks != nil && !s.closed && (!lodged || s.borrows) {
			s.tasks[launch.Container.ID] = &lap{granted: age}
			s.unordered, s.whole = s.unordered+1, true
		}
	}
	for _, order := range ready.Orders {
		s.follow(order, age)
	}
	// An elastic gang starts without all that it has asked for. Under FCFS there is no gang.
	gang := slices.ContainsFunc(ready.Records, func(r api.Record) bool { return r.Kind == api.GangStarted })
	if !s.closed && (gang || (!missing && s.unordered == 0 && s.unconfirmed > 0)) {
		maps.DeleteFunc(s.tasks, func(_ string, task *lap) bool { return task.ordered == 0 })
		s.closed = true
	}
	s.whole = s.closed || (s.whole && !missing)
}

func (s *stopwatch) follow(order core.Order, age time.Duration) {
	switch task := s.tasks[order.Container]; {
	case task == nil || task.settled:
	case order.Action == api.Run && task.ordered == 0:
		task.ordered, s.unordered, s.unconfirmed = age, s.unordered-1, s.unconfirmed+1
	case order.Action == api.Leave && task.ordered == 0:
		task.settled, s.unordered = true, s.unordered-1
	case order.Action == api.Leave:
		task.settled, s.unconfirmed = true, s.unconfirmed-1
	}
}

// hear takes an executor's report, and says whether that completed the launch.
func (s *stopwatch) hear(container string, report api.Report, age time.Duration) (complete bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	task := s.tasks[container]
	if task == nil || task.settled {
		return false
	}
	// The first report is late by a handshake, so a later one tells the start better.
	if started := max(task.granted, age-report.Age); task.started == 0 || started < task.started {
		task.started = started
	}
	if task.ordered == 0 || report.Phase < api.Running {
		return false
	}
	if task.settled, s.unconfirmed = true, s.unconfirmed-1; !s.closed || s.unconfirmed > 0 {
		return false
	}
	s.times, s.tasks = s.tally(), nil
	s.times.Running = age
	return true
}

// read returns nil while the launch goes on, unless the job has ended first.
func (s *stopwatch) read(age time.Duration, ended bool) *api.LaunchTimes {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.times.Running == 0 && !ended {
		return nil
	}
	times := s.tally()
	times.Now = age
	return &times
}

func (s *stopwatch) tally() api.LaunchTimes {
	times := s.times
	if s.tasks != nil && s.whole {
		times.Granted = s.last(func(l *lap) time.Duration { return l.granted })
		times.Started = s.last(func(l *lap) time.Duration { return l.started })
		times.Ordered = s.last(func(l *lap) time.Duration { return l.ordered })
	}
	return times
}

// last returns when the last task took a step, or zero if one has yet to.
func (s *stopwatch) last(step func(*lap) time.Duration) (at time.Duration) {
	for _, task := range s.tasks {
		if step(task) == 0 {
			return 0
		}
		at = max(at, step(task))
	}
	return at
}
