package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"tony/client"
	"tony/conf"
	"tony/history"
)

// maxRestartsShown keeps a job that restarts without end from burying the rest.
const maxRestartsShown = 10

// recoveryFacts sums up what the job has been through, and what that has cost.
func recoveryFacts(s client.Status) (rows [][]string) {
	if len(s.Restarts) > 0 {
		text := strconv.Itoa(len(s.Restarts))
		var causes []string
		for _, c := range history.CountCauses(s.Restarts) {
			causes = append(causes, fmt.Sprintf("%s: %d", c.Cause, c.Count))
		}
		if len(causes) > 0 {
			text += " (" + strings.Join(causes, ", ") + ")"
		}
		rows = append(rows, []string{"restarts:", text})
	}
	if n := len(s.Replacements); n > 0 {
		rows = append(rows, []string{"master:", "replaced " + conf.Plural(n, "time")})
	}
	for _, r := range s.Elastic {
		text := fmt.Sprintf("%s runs with %s", r.Role, conf.Plural(r.Instances, "task"))
		if r.Instances < r.Target {
			text += fmt.Sprintf(", below its target of %d; it grows when containers arrive", r.Target)
		}
		rows = append(rows, []string{"size:", text})
	}
	if t := s.Training; t != nil {
		held := "containers"
		if t.ByGPU {
			held = "GPUs"
		}
		// Rounded down, so that only a job that lost nothing has 100%.
		rows = append(rows, []string{"training:", fmt.Sprintf("%.1f%% of the time for which %s were held", math.Floor(1000*t.Share)/10, held)})
	}
	return append(rows, gpuFacts(s)...)
}

// restartRows lists the latest restarts, with the masters' replacements among them.
func restartRows(p palette, s client.Status) [][]string {
	type line struct {
		time  time.Time
		cells []string
	}
	var lines []line
	add := func(number string, at time.Time, cells ...string) {
		lines = append(lines, line{at, append([]string{number, at.Local().Format(time.DateTime)}, cells...)})
	}
	for i, r := range s.Restarts {
		blamed, lost := cmp.Or(r.Failure, &history.Failure{}), ""
		task := blamed.Task
		if r.Task != "" {
			task = r.Task + " alone"
		}
		if r.LostSeconds != nil {
			lost = lostTime(*r.LostSeconds)
		}
		add(strconv.Itoa(i+1), r.Time, r.Cause, task, blamed.Host, lost, oneLine(cmp.Or(blamed.Cause, r.Reason)))
	}
	for _, r := range s.Replacements {
		add("", r.Time, "master", "", r.FormerHost, "", fmt.Sprintf("application master %d took over, on %s", r.Attempt, r.Host))
	}
	if len(lines) == 0 {
		return nil
	}
	slices.SortStableFunc(lines, func(a, b line) int { return a.time.Compare(b.time) })
	rows, earlier := [][]string{p.heading("RESTART", "TIME", "CAUSE", "TASK", "HOST", "LOST", "REASON")}, max(0, len(lines)-maxRestartsShown)
	for _, l := range lines[earlier:] {
		rows = append(rows, l.cells)
	}
	if earlier > 0 {
		rows = append(rows, []string{fmt.Sprintf("and %d before these, which --json lists", earlier)})
	}
	return rows
}

func lostTime(seconds float64) string {
	if seconds < 10 {
		return fmt.Sprintf("%.1fs", seconds)
	}
	return (time.Duration(math.Round(seconds)) * time.Second).String()
}
