package main

import (
	"context"
	"fmt"

	"tony/conf"
)

// smallMasterMB is the target for a master with two tasks.
const smallMasterMB = 30

func launchTime(s sample) float64 { return s.launch }

// launch measures two workers' start, and then their chief's failure.
func (s *suite) launch(ctx context.Context) ([]row, error) {
	site, err := s.unsecured(ctx)
	if err != nil {
		return nil, err
	}
	failing := func(l *launcher, oneIn int) *entrant {
		return &entrant{name: l.name, launcher: l, oneIn: oneIn, run: func(ctx context.Context, at offset) (sample, error) {
			// The launch ends just after a heartbeat, so this spreads the failures between two.
			return site.measureLaunch(ctx, l, twoWorkers, "", heartbeat/4+at[0])
		}}
	}
	tony, skein, floor := failing(site.tony, 1), failing(site.skein, slowOneIn), site.launching(site.floor, twoWorkers, "")
	if err := s.compare(ctx, s.offsets, tony, floor, skein); err != nil {
		return nil, err
	}
	s.launches = tony.samples
	s.keepProfile("2 workers", tony)
	memory := func(s sample) float64 { return s.masterMB }
	master := limitRow("AM as its 2 tasks start, MB", tony.samples, memory, smallMasterMB)
	master.against = fmt.Sprint(skein.name, " ", spreadOf(skein.samples, memory))
	return []row{
		ratioRow("Command to 2 workers running, s", tony, floor, launchTime, 1.25),
		ratioRow("Command to 2 workers running, s", tony, skein, launchTime, 1.0/4),
		ratioRow("Chief's failure to client's exit, s", tony, skein, func(s sample) float64 { return s.failure }, 1.0/8),
		master,
	}, nil
}

// wide launches many of the smallest containers.
func (s *suite) wide(ctx context.Context, workers, rounds int) ([]row, error) {
	site, err := s.unsecured(ctx)
	if err != nil {
		return nil, err
	}
	j := job{workers: workers, memoryMB: 1024}
	tony, floor := site.launching(site.tony, j, ""), site.launching(site.floor, j, "")
	if err := s.compare(ctx, spreadOffsets(rounds), tony, floor); err != nil {
		return nil, err
	}
	s.keepProfile(fmt.Sprint(workers), tony)
	return []row{ratioRow(fmt.Sprintf("Command to %d workers running, s", workers), tony, floor, launchTime, 1.25)}, nil
}

func (s *suite) nothing(ctx context.Context) ([]row, error) {
	site, err := s.unsecured(ctx)
	if err != nil {
		return nil, err
	}
	idling := func(l *launcher, oneIn int) *entrant {
		return &entrant{name: l.name, launcher: l, oneIn: oneIn, run: func(ctx context.Context, _ offset) (sample, error) { return measureNothing(ctx, l) }}
	}
	tony, skein := idling(site.tony, 1), idling(site.skein, slowOneIn)
	if err := s.compare(ctx, spreadOffsets(s.mostRounds()), tony, skein); err != nil {
		return nil, err
	}
	return []row{ratioRow("Whole job that does nothing, s", tony, skein, func(s sample) float64 { return s.whole }, 1.0/5)}, nil
}

// kerberos repeats tony's launches, at the same offsets, on a cluster with Kerberos and privacy.
func (s *suite) kerberos(ctx context.Context) (_ []row, err error) {
	unsecured := &entrant{samples: s.launches}
	if len(s.launches) == 0 {
		site, err := s.unsecured(ctx)
		if err != nil {
			return nil, err
		}
		unsecured = site.launching(site.tony, twoWorkers, "")
		if err := s.compare(ctx, s.offsets, unsecured); err != nil {
			return nil, err
		}
	}
	unsecured.name = "unsecured"
	s.stopSite()
	if s.site, err = startSite(ctx, conf.Privacy, s.tony, s.floor); err != nil {
		return nil, err
	}
	defer s.stopSite()
	s.site.tony.warmUps *= 2 // here no other launcher warms the daemons
	secured := s.site.launching(s.site.tony, twoWorkers, "")
	if err := s.compare(ctx, s.offsets, secured); err != nil {
		return nil, err
	}
	s.keepProfile("Kerberos", secured)
	return []row{ratioRow("Command to 2 workers running, with Kerberos, s", secured, unsecured, launchTime, 1.25)}, nil
}
