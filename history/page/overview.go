package page

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"tony/history"
	"tony/internal/api"
	"tony/internal/plaintext"
)

// How much of each thing the main page shows. The other pages have the rest.
const (
	overviewTasks    = 16
	overviewRestarts = 5
	overviewSettings = 20
	overviewProgress = 50
	// sourceLimit keeps a slow node from holding up the cause of a failure.
	sourceLimit = 3 * time.Second
)

type overviewView struct {
	jobView
	Reason   string
	Failure  *failureView
	Timeline timeline
	Restarts []restartRow
	// Causes sums all the restarts up.
	Causes string
	Charts []chart
	// ChartNote says what the charts leave out, or why there are none.
	ChartNote string
	Roles     []roleUse
	Counts    []statusCount
	Tasks     []taskRow
	Tails     []tail
	Progress  string
	Settings  settingGroup
	// ConfigProblem is why there are no Settings.
	ConfigProblem string
}

func (v jobView) overview(ctx context.Context) overviewView {
	ctx, cancel := context.WithTimeout(ctx, sourceLimit)
	defer cancel()
	j, urgent := v.Job, v.byUrgency()
	o := overviewView{jobView: v, Reason: reason(j.Reason, j.Failure), Failure: v.failure(j.Failure), Counts: v.statusCounts("")}

	var reading sync.WaitGroup
	if j.Withheld == nil {
		o.Progress = plaintext.Render(joinLines(j.Progress[max(0, len(j.Progress)-overviewProgress):]), lineWidth)
		o.Tails = v.tailsToShow(urgent)
		for i := range o.Tails {
			reading.Go(func() { o.Tails[i].read(ctx, j.Source) })
		}
		reading.Go(func() { o.Settings, o.ConfigProblem = v.ownSettings(ctx) })
	}
	series, err := j.Source.Series(ctx)
	series = inOrder(series)
	reading.Wait()

	o.Timeline, o.Tasks = v.timeline(urgent), v.taskRows(urgent[:min(len(urgent), overviewTasks)])
	o.Charts, o.Roles, o.ChartNote = v.charts(series), v.roleUses(series), v.chartNote(series, err)
	o.Restarts, o.Causes = v.latestRestarts(), causes(j.Restarts)
	return o
}

// reason is empty if it would only repeat the failure.
func reason(text string, f *history.Failure) string {
	if f != nil && text == f.Task+" failed" {
		return ""
	}
	return strings.TrimSuffix(sentence(text), ".")
}

func joinLines(lines []string) string {
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(strings.TrimSuffix(line, "\n") + "\n")
	}
	return text.String()
}

func (v jobView) chartNote(series []history.Series, err error) string {
	switch {
	case err != nil:
		return "The samples cannot be read in full: " + err.Error()
	case len(series) == 0 && v.Job.State == api.StateRunning:
		return "There are no samples to chart yet."
	case len(series) == 0:
		return "There are no samples to chart: TonY kept none, and a short job ends before its first."
	case len(series) < len(v.Job.Tasks):
		return "The charts have " + count(len(series)) + " of the " + plural(len(v.Job.Tasks), "task") + "."
	}
	return ""
}

// byUrgency puts the task that is blamed first, then those that failed, then those that caused a restart.
func (v jobView) byUrgency() []history.Task {
	blamed := map[string]int{}
	for _, r := range v.Job.Restarts {
		if r.Failure != nil {
			blamed[r.Failure.Task] = 2
		}
	}
	if f := v.Job.Failure; f != nil {
		blamed[f.Task] = 0
	}
	var ranks [4][]history.Task
	for _, task := range v.Job.Tasks {
		rank, isBlamed := blamed[task.Name()]
		if !isBlamed {
			rank = 3
		}
		if task.Status == api.StateFailed {
			rank = min(rank, 1)
		}
		ranks[rank] = append(ranks[rank], task)
	}
	return slices.Concat(ranks[:]...)
}

// focus is the container whose logs a viewer most likely wants.
func (v jobView) focus(urgent []history.Task) (logOwner, bool) {
	if f := v.Job.Failure; f != nil {
		if owner, found := v.findOwner(f.Container); found {
			return owner, true
		}
	}
	// Training reports its progress from the chief or the first worker, and not from a parameter server.
	speaks := func(t history.Task) bool {
		return t.Container != "" && (t.Status == api.StateFailed || slices.Contains([]string{"chief", "master", "worker"}, t.Role))
	}
	placed := func(t history.Task) bool { return t.Container != "" }
	if at := cmp.Or(slices.IndexFunc(urgent, speaks)+1, slices.IndexFunc(urgent, placed)+1); at > 0 {
		return v.findOwner(urgent[at-1].Container)
	}
	return v.findOwner(v.Job.Master.Container)
}
