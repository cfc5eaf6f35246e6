package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
)

// entrant is one side of a comparison.
type entrant struct {
	name     string
	launcher *launcher
	// oneIn, unless it is zero, has a slow entrant run at only every so-manyth offset.
	oneIn int
	// once says that a failed run has changed what a second would measure.
	once bool
	// before, unless it is nil, precedes each run, and is not timed.
	before func() error
	run    func(context.Context, offset) (sample, error)

	samples []sample
}

// launching returns an entrant that measures a job's launch.
func (s *site) launching(l *launcher, j job, check string) *entrant {
	return &entrant{name: l.name, launcher: l, run: func(ctx context.Context, _ offset) (sample, error) {
		return s.measureLaunch(ctx, l, j, check, 0)
	}}
}

// compare runs the entrants at the same offsets. The offsets come in random order, and so do the entrants at each.
func (s *suite) compare(ctx context.Context, offsets []offset, entrants ...*entrant) error {
	for _, e := range entrants {
		if err := s.warmUp(ctx, e.launcher); err != nil {
			return err
		}
	}
	for round, i := range rand.Perm(len(offsets)) {
		for _, k := range rand.Perm(len(entrants)) {
			e := entrants[k]
			if i%max(1, e.oneIn) != 0 {
				continue
			}
			measured, err := s.insist(ctx, e, offsets[i])
			if err != nil {
				return err
			}
			progress("round %d of %d, heartbeats in %s: %s %.2f s", round+1, len(offsets), offsets[i], e.name, max(measured.launch, measured.whole))
			e.samples = append(e.samples, measured)
		}
	}
	return nil
}

// warmUp has the nodes take turns at being the first, and so the master's.
func (s *suite) warmUp(ctx context.Context, l *launcher) error {
	turns := []offset{{heartbeat * 4 / 10, heartbeat * 9 / 10}, {heartbeat * 9 / 10, heartbeat * 4 / 10}}
	for ; l.warmUps > 0; l.warmUps-- {
		measured, err := s.insist(ctx, s.site.launching(l, twoWorkers, ""), turns[l.warmUps%2])
		if err != nil {
			return err
		}
		progress("warming up: %s %.2f s", l.name, measured.launch)
	}
	return nil
}

// insist repeats a failed run once, so that one fault does not cost a row. The fault is still reported.
func (s *suite) insist(ctx context.Context, e *entrant, at offset) (sample, error) {
	measured, err := s.site.runAt(ctx, e, at)
	if err == nil || e.once || ctx.Err() != nil {
		return measured, err
	}
	s.fault(fmt.Errorf("a run was repeated: %w", err))
	return s.site.runAt(ctx, e, at)
}

func (s *site) runAt(ctx context.Context, e *entrant, at offset) (sample, error) {
	if err := s.awaitCleanUp(ctx); err != nil {
		return sample{}, err
	}
	if e.before != nil {
		if err := e.before(); err != nil {
			return sample{}, err
		}
	}
	if err := s.setHeartbeats(ctx, at); err != nil {
		return sample{}, err
	}
	running, cancel := context.WithTimeout(ctx, runLimit)
	defer cancel()
	measured, err := e.run(running, at)
	if err != nil {
		return measured, errors.Join(fmt.Errorf("%s: %w", e.name, err), s.killAll(ctx))
	}
	return measured, nil
}
