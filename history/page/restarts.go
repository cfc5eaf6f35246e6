package page

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"tony/history"
)

// restartRow is a restart or, if Master is set, a new master's arrival.
type restartRow struct {
	Number  int
	Time    time.Time
	Reason  string
	Cost    string
	Failure *failureView
	Master  *history.Replacement
	// Log is the former master's.
	Log string
}

// latestRestarts gives the newest first.
func (v jobView) latestRestarts() (rows []restartRow) {
	j := v.Job
	for i := len(j.Restarts) - 1; i >= max(0, len(j.Restarts)-overviewRestarts); i-- {
		r := j.Restarts[i]
		rows = append(rows, restartRow{Number: i + 1, Time: r.Time, Reason: reason(r.Reason, r.Failure), Cost: cost(r), Failure: v.failure(r.Failure)})
	}
	for _, r := range j.Replacements[max(0, len(j.Replacements)-overviewRestarts):] {
		rows = append(rows, restartRow{Number: r.Attempt, Time: r.Time, Master: &r, Log: v.logLink(r.FormerContainer, "")})
	}
	slices.SortStableFunc(rows, func(a, b restartRow) int { return b.Time.Compare(a.Time) })
	return rows[:min(len(rows), overviewRestarts)]
}

// cost gives what is known of a restart's kind, reach and price.
func cost(r history.Restart) string {
	var alone, lost string
	if r.Task != "" {
		alone = "only " + r.Task
	}
	if r.LostSeconds != nil {
		lost = span(time.Duration(*r.LostSeconds*float64(time.Second))) + " lost"
	}
	return listed(r.Cause, alone, lost)
}

func causes(restarts []history.Restart) string {
	var parts []string
	for _, c := range history.CountCauses(restarts) {
		parts = append(parts, c.Cause+": "+count(c.Count))
	}
	return listed(parts...)
}

// trainingShare rounds down, so that only a job that lost nothing has 100%.
func trainingShare(t *history.Training) string {
	if t == nil {
		return ""
	}
	of := "held time"
	if t.ByGPU {
		of = "GPU time"
	}
	return decimal(math.Floor(1000*t.Share)/10, 1) + "% of " + of
}

func sizes(job history.Job) string {
	least, most, last := map[string]int{}, map[string]int{}, map[string]int{}
	for _, r := range job.Resizes {
		least[r.Role], most[r.Role], last[r.Role] = min(cmp.Or(least[r.Role], r.Instances), r.Instances), max(most[r.Role], r.Instances), r.Instances
	}
	var parts []string
	for _, role := range job.Roles {
		if size, runs := last[role.Name]; runs && least[role.Name] < most[role.Name] {
			parts = append(parts, fmt.Sprintf("%s × %s (%s to %s)", role.Name, count(size), count(least[role.Name]), count(most[role.Name])))
		} else if runs {
			parts = append(parts, role.Name+" × "+count(size))
		}
	}
	return strings.Join(parts, ", ")
}
