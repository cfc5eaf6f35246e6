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
	// settleTime passes before the first reading, and idleTime between it and the last.
	settleTime = 5 * time.Second
	idleTime   = 70 * time.Second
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
	// Memory rises between the times when a process gives it back, so it is read every second.
	var masters, executors []map[int]footprint
	for began := time.Now(); len(masters) <= int(idleTime/time.Second); {
		if err := watch.Sleep(running, time.Until(began.Add(time.Duration(len(masters))*time.Second))); err != nil {
			return nil, err
		}
		m, e := footprints(site.Cluster)
		masters, executors = append(masters, m), append(executors, e)
	}
	masterUse, masterErr := idleUse(masters, idleJobs)
	executorUse, err := idleUse(executors, idleJobs*twoWorkers.workers)
	if err := errors.Join(masterErr, err); err != nil {
		return nil, err
	}
	resident := func(f footprint) float64 { return f.residentMB }
	return []row{
		limitRow("Idle executor and its watchdog, at their peak, MB", executorUse, resident, 15),
		limitRow("Idle executor and its watchdog, % of a core", executorUse, func(f footprint) float64 { return 100 * f.cpu.Seconds() / idleTime.Seconds() }, 0.2),
		limitRow("AM with 2 idle tasks, at its peak, MB", masterUse, resident, smallMasterMB),
	}, nil
}

// idleUse returns each process's highest memory, and its CPU time from the first reading to the last.
func idleUse(readings []map[int]footprint, want int) (used []footprint, err error) {
	for pid, first := range readings[0] {
		last, lived := readings[len(readings)-1][pid]
		if !lived {
			continue
		}
		use := footprint{cpu: last.cpu - first.cpu}
		for _, reading := range readings {
			use.residentMB = max(use.residentMB, reading[pid].residentMB)
		}
		used = append(used, use)
	}
	if len(used) != want {
		return nil, fmt.Errorf("%d processes lived through the idle time, and %d should have", len(used), want)
	}
	return used, nil
}
