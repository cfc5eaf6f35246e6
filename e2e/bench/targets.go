package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"tony/e2e/lab"
)

const (
	// defaultRounds keeps the whole benchmark to about 20 minutes on two cores.
	defaultRounds = 15
	// slowOneIn is the share of the rounds in which skein runs.
	slowOneIn = 3
)

// group measures some rows of the table.
type group struct {
	name    string
	measure func(*suite, context.Context) ([]row, error)
}

// groups run in this order: the environment is new only once, and the last two stop the unsecured cluster.
var groups = []group{
	{"launch", (*suite).launch},
	{"16", func(s *suite, ctx context.Context) ([]row, error) { return s.wide(ctx, 16, s.fewRounds()) }},
	{"64", func(s *suite, ctx context.Context) ([]row, error) { return s.wide(ctx, 64, s.fewRounds()) }},
	{"nothing", (*suite).nothing},
	{"first", (*suite).firstEnvironment},
	{"edit", (*suite).editedSource},
	{"idle", (*suite).idle},
	{"kerberos", (*suite).kerberos},
	{"crowd", (*suite).crowd},
}

func groupNames() (names []string) {
	for _, g := range groups {
		names = append(names, g.name)
	}
	return names
}

// suite is what the groups share.
type suite struct {
	rounds int
	// tony and floor are the binaries.
	tony, floor string
	// offsets are those of every launch of two workers, and launches are tony's at them on the unsecured cluster.
	offsets  []offset
	launches []sample
	// site is nil while no cluster runs.
	site     *site
	profiles []profile
	// faults are printed under the table, and fail the benchmark.
	faults []error
}

// fewRounds is a fifth of them, for a row whose runs are long.
func (s *suite) fewRounds() int { return (s.rounds + 4) / 5 }

// mostRounds is about three fifths of them, and gives skein an even share.
func (s *suite) mostRounds() int { return min(s.rounds, slowOneIn*s.fewRounds()) }

func benchTargets(ctx context.Context, rounds int, only string) error {
	chosen := groupNames()
	if only != "" {
		chosen = strings.Split(only, ",")
	}
	for _, name := range chosen {
		if !slices.Contains(groupNames(), name) {
			return fmt.Errorf("-only: there is no group %q; choose from %s", name, strings.Join(groupNames(), ", "))
		}
	}
	dir, err := os.MkdirTemp("", "tony-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	s := &suite{rounds: rounds, offsets: spreadOffsets(rounds)}
	if s.tony, err = lab.Build(dir); err != nil {
		return err
	}
	if s.floor, err = buildFloor(ctx, dir); err != nil {
		return err
	}
	defer s.stopSite()

	var rows []row
	began := time.Now()
	for _, g := range groups {
		if !slices.Contains(chosen, g.name) || ctx.Err() != nil {
			continue
		}
		progress("== %s, at %s", g.name, time.Since(began).Round(time.Second))
		measured, err := g.measure(s, ctx)
		if err != nil {
			s.fault(fmt.Errorf("the group %s failed: %w", g.name, err))
		} else {
			_ = printRows(os.Stderr, measured) // they come again at the end
		}
		rows = append(rows, measured...)
	}
	progress("== done in %s\n", time.Since(began).Round(time.Second))
	return errors.Join(printRows(os.Stdout, rows), printProfiles(os.Stdout, s.profiles), errors.Join(s.faults...), ctx.Err())
}

func (s *suite) fault(err error) {
	progress("%v", err)
	s.faults = append(s.faults, err)
}

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

// unsecured returns the cluster of all rows but one, and starts it if need be.
func (s *suite) unsecured(ctx context.Context) (_ *site, err error) {
	if s.site == nil {
		s.site, err = startSite(ctx, "", s.tony, s.floor)
	}
	return s.site, err
}

func (s *suite) stopSite() {
	if s.site != nil {
		s.site.Stop()
		s.site = nil
	}
}
