package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"tony/internal/watch"
)

const (
	idleJobs = 3
	// settleTime passes before the first reading, and idleTime between it and the second.
	settleTime = 5 * time.Second
	idleTime   = time.Minute
)

// idle watches a few jobs at once, each with default settings and its client attached, while their tasks sleep.
func (s *suite) idle(ctx context.Context) (_ []row, err error) {
	site, err := s.unsecured(ctx)
	if err != nil {
		return nil, err
	}
	if err := site.awaitCleanUp(ctx); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, site.killAll(ctx)) }()
	running, cancel := context.WithTimeout(ctx, runLimit)
	defer cancel()
	for range idleJobs {
		c, err := site.startHeld(running, site.tony, twoWorkers, "")
		if err == nil {
			_, err = c.awaitWorkers()
		}
		if err != nil {
			return nil, err
		}
	}
	if err := watch.Sleep(running, settleTime); err != nil {
		return nil, err
	}
	masters, executors := footprints(site.Cluster)
	if err := watch.Sleep(running, idleTime); err != nil {
		return nil, err
	}
	laterMasters, laterExecutors := footprints(site.Cluster)
	masterUse, masterErr := idleUse(masters, laterMasters, idleJobs)
	executorUse, err := idleUse(executors, laterExecutors, idleJobs*twoWorkers.workers)
	if err := errors.Join(masterErr, err); err != nil {
		return nil, err
	}
	resident := func(f footprint) float64 { return f.residentMB }
	return []row{
		limitRow("Idle executor and its watchdog, MB", executorUse, resident, 15),
		limitRow("Idle executor and its watchdog, % of a core", executorUse, func(f footprint) float64 { return 100 * f.cpu.Seconds() / idleTime.Seconds() }, 0.2),
		limitRow("AM with 2 tasks, MB", masterUse, resident, 30),
	}, nil
}

// idleUse returns each process's larger memory of two readings, and its CPU time between them.
func idleUse(first, second map[int]footprint, want int) (used []footprint, err error) {
	for pid, before := range first {
		if after, lived := second[pid]; lived {
			used = append(used, footprint{max(before.residentMB, after.residentMB), after.cpu - before.cpu})
		}
	}
	if len(used) != want {
		return nil, fmt.Errorf("%d processes lived through the idle time, and %d should have", len(used), want)
	}
	return used, nil
}
