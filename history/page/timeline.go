package page

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"tony/history"
	"tony/internal/api"
)

type timeline struct {
	Axis  timeAxis
	Lanes []lane
	// Note says what is left out.
	Note string
	// Stalls says that some bar is of the kind stalled.
	Stalls bool
}

type lane struct {
	history.Task
	Bars []bar
	// Failures are where runs failed.
	Failures []mark
	// Summary tells the lane to those who cannot see it.
	Summary string
}

// bar is a stretch of a lane. Its Kind is queued, placed, run or stalled.
type bar struct{ Kind, At, Width, Label string }

func (v jobView) timeline(urgent []history.Task) timeline {
	j, shown := v.Job, urgent[:min(len(urgent), overviewTasks)]
	from, skipped := j.Started, max(0, len(j.Restarts)-maxRestartMarks)
	var t timeline
	if len(shown) < len(urgent) {
		t.Note = fmt.Sprintf("%d of %s, failed ones first", len(shown), plural(len(urgent), "task"))
	}
	if skipped > 0 {
		from, t.Note = j.Restarts[skipped-1].Time, listed(t.Note, fmt.Sprintf("since restart %s of %s", count(skipped), count(len(j.Restarts))))
	}
	t.Axis = v.timeAxis(from)
	runs := v.runsOf(shown, from)
	for _, task := range shown {
		t.Lanes = append(t.Lanes, v.lane(t.Axis, task, runs[idOf(task)]))
		t.Stalls = t.Stalls || slices.ContainsFunc(runs[idOf(task)], func(r history.Run) bool { return !r.Stalled.IsZero() })
	}
	return t
}

func (v jobView) lane(axis timeAxis, task history.Task, runs []history.Run) lane {
	l := lane{Task: task}
	add := func(kind, what string, from, to time.Time) time.Duration {
		if to.Before(from) || to.Equal(from) && kind != "run" {
			return 0
		}
		label := fmt.Sprintf("%s %s for %s, from %s", task.Name(), what, span(to.Sub(from)), v.elapsed(from))
		l.Bars = append(l.Bars, bar{kind, share(axis.fraction(from)), share(max(0.002, axis.fraction(to)-axis.fraction(from))), label})
		return to.Sub(from)
	}
	var waited, ran time.Duration
	free := axis.from
	for _, run := range runs[max(0, len(runs)-2*maxRestartMarks):] { // a task can be placed many times in an epoch
		waited += add("queued", "waited for a container", free, run.Placed)
		if free = v.until(run); run.Started.IsZero() {
			waited += add("placed", "waited on "+run.Host, run.Placed, free)
		} else {
			waited += add("placed", "waited on "+run.Host, run.Placed, run.Started)
			ran += add("run", "ran on "+run.Host, run.Started, cmp.Or(run.Stalled, free))
			add("stalled", "no longer trained on "+run.Host, cmp.Or(run.Stalled, free), free)
		}
		if run.Status == api.StateFailed {
			l.Failures = append(l.Failures, mark{share(axis.fraction(free)), listed(task.Name()+" failed at "+v.elapsed(free), v.cause(run.Failure))})
		}
		if run.Reused.After(free) {
			waited += add("placed", "waited on "+run.Host, free, run.Reused)
			free = run.Reused
		}
	}
	if task.Host == "" && task.Status != api.StateSucceeded {
		waited += add("queued", "waited for a container", free, v.End)
	}
	l.Summary = fmt.Sprintf("Waited %s and ran %s, with %s", span(waited), span(ran), plural(len(l.Failures), "failure"))
	return l
}
