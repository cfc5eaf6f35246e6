package main

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"text/tabwriter"
)

// phase is a line of the table that submit --timings prints.
type phase struct{ name, by string }

// timing is how long a phase took.
type timing struct {
	phase
	seconds float64
}

var timingLine = regexp.MustCompile(`(?m)^([a-z-]+) +(\d+\.\d+) +(tony|YARN)  `)

// parseTimings finds none in another launcher's log.
func parseTimings(log string) (timings []timing) {
	for _, match := range timingLine.FindAllStringSubmatch(log, -1) {
		seconds, _ := strconv.ParseFloat(match[2], 64) // the pattern admits only numbers
		timings = append(timings, timing{phase{match[1], match[3]}, seconds})
	}
	return timings
}

// profile is one kind of tony's launches.
type profile struct {
	name    string
	samples []sample
}

// median is that of the time which each launch spent in some of its phases.
func (p profile) median(counts func(phase) bool) float64 {
	return spreadOf(p.samples, func(s sample) (sum float64) {
		for _, t := range s.timings {
			if counts(t.phase) {
				sum += t.seconds
			}
		}
		return sum
	}).median
}

// keepProfile leaves out the launches that printed no timings.
func (s *suite) keepProfile(name string, e *entrant) {
	timed := slices.DeleteFunc(slices.Clone(e.samples), func(s sample) bool { return len(s.timings) == 0 })
	if len(timed) < len(e.samples) {
		s.fault(fmt.Errorf("%s: %d of %d launches printed no timings", name, len(e.samples)-len(timed), len(e.samples)))
	}
	if len(timed) > 0 {
		s.profiles = append(s.profiles, profile{name, timed})
	}
}

func printProfiles(w io.Writer, profiles []profile) error {
	if len(profiles) == 0 {
		return nil
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, "\nMedian of each phase, s\tBy")
	var phases []phase
	for _, p := range profiles {
		fmt.Fprint(table, "\t", p.name)
		for _, t := range p.samples[0].timings {
			if !slices.Contains(phases, t.phase) {
				phases = append(phases, t.phase)
			}
		}
	}
	line := func(title phase, counts func(phase) bool) {
		fmt.Fprintf(table, "\n%s\t%s", title.name, title.by)
		for _, p := range profiles {
			fmt.Fprintf(table, "\t%.3f", p.median(counts))
		}
	}
	for _, one := range phases {
		line(one, func(p phase) bool { return p == one })
	}
	for _, by := range []string{"tony", "YARN"} {
		line(phase{"all", by}, func(p phase) bool { return p.by == by })
	}
	fmt.Fprintln(table)
	return table.Flush()
}
