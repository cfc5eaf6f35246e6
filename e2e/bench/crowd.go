package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"tony/e2e/crowd"
)

// crowdIdleTime lets the master's peak memory include that of a running job.
const crowdIdleTime = 10 * time.Second

// crowd runs the real master for simulated tasks, with no cluster to compete for the cores.
func (s *suite) crowd(ctx context.Context) ([]row, error) {
	s.stopSite()
	var few, many []crowd.Measures
	sizes := []struct {
		tasks    int
		measured *[]crowd.Measures
	}{{1000, &few}, {10_000, &many}}
	rounds := s.fewRounds()
	for round := range rounds {
		for _, i := range rand.Perm(len(sizes)) {
			running, cancel := context.WithTimeout(ctx, runLimit)
			m, err := crowd.Run(running, crowd.Options{Tony: s.tony, Tasks: sizes[i].tasks, Idle: crowdIdleTime})
			if cancel(); err != nil {
				return nil, fmt.Errorf("%d tasks: %w", sizes[i].tasks, err)
			}
			progress("round %d of %d: %d tasks %.2f s", round+1, rounds, sizes[i].tasks, m.Launch.Time.Seconds())
			*sizes[i].measured = append(*sizes[i].measured, m)
		}
	}
	rows := []row{limitRow("AM with 10,000 tasks, at its peak, MB", many, func(m crowd.Measures) float64 { return float64(m.PeakResident) / 1e6 }, 700)}
	for _, p := range []struct {
		name string
		of   func(crowd.Measures) crowd.Phase
	}{
		{"launch", func(m crowd.Measures) crowd.Phase { return m.Launch }},
		{"gang restart", func(m crowd.Measures) crowd.Phase { return m.Restart }},
		{"shutdown", func(m crowd.Measures) crowd.Phase { return m.Shutdown }},
	} {
		rows = append(rows,
			comparisonRow("10,000 tasks' "+p.name+", s", many, "1,000 tasks", few, func(m crowd.Measures) float64 { return p.of(m).Time.Seconds() }, 12),
			comparisonRow("10,000 tasks' "+p.name+", AM's CPU, s", many, "1,000 tasks", few, func(m crowd.Measures) float64 { return p.of(m).CPU.Seconds() }, 12))
	}
	return rows, nil
}
