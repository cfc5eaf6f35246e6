package core

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"tony/conf"
	"tony/internal/api"
)

// pulse watches for signs of progress in one epoch.
type pulse struct {
	last, stuckSince time.Time
	// stacks has each stopped task's as its Stderr.
	stacks []*api.Failure
}

// heedActivity passes over sidecars, which chatter whatever the training does.
func (m *Machine) heedActivity(c *container, r api.Report) {
	if (r.Activity != c.activity || r.Saving) && c.task.role.Kind != conf.Sidecar {
		m.pulse.last = m.now
	}
	c.activity = r.Activity
}

func (m *Machine) hangDue() time.Time {
	if m.state >= stopping || m.counts.working == 0 {
		return never
	}
	return after(m.pulse.last, m.job.HangTimeout)
}

func (m *Machine) hung() {
	m.pulse.stuckSince = m.pulse.last
	reason := fmt.Sprintf("the job hung for %s (tony.application.hang-timeout)", m.job.HangTimeout)
	m.endEpoch(api.Ending{Verdict: api.Result{State: api.StateFailed, Reason: reason}, Cause: api.ByHang, Since: m.now})
}

func (m *Machine) keepStack(c *container, exit api.Exit) {
	if m.ending.Cause == api.ByHang && c.task.role.Kind == conf.Tracked {
		f := c.failure(explanation{})
		f.Stderr = exit.Stack
		m.pulse.stacks = append(m.pulse.stacks, f)
	}
}

// collectives are in the innermost frame of a rank that only waits for the others.
var collectives = []string{"allreduce", "all_reduce", "allgather", "all_gather", "reduce_scatter", "broadcast", "barrier", "synchronize", "backward", "distributed", "horovod"}

// waits is 1 for a task that is in a collective, so that it sorts last.
func waits(stuck *api.Failure) int {
	frame := strings.ToLower(lastLine(stuck.Stderr))
	if slices.ContainsFunc(collectives, func(word string) bool { return strings.Contains(frame, word) }) {
		return 1
	}
	return 0
}

// explainHang blames the task that is somewhere else than the rest, which are most likely waiting for it.
func (m *Machine) explainHang() *api.Failure {
	f := &api.Failure{
		Cause:  fmt.Sprintf("no task wrote output or touched $TONY_PROGRESS_FILE for %s", m.job.HangTimeout),
		Remedy: "tony logs has every thread's stack; if the job is only quiet, have it touch $TONY_PROGRESS_FILE, or raise tony.application.hang-timeout",
	}
	stacks, alike := m.pulse.stacks, map[string]int{}
	for _, s := range stacks {
		alike[s.Stderr]++
	}
	if len(stacks) == alike[""] {
		f.Remedy = "no Python stack could be had, so read the tasks' last output" + f.Remedy[strings.Index(f.Remedy, ";"):]
		return f
	}
	slices.SortFunc(stacks, func(a, b *api.Failure) int {
		return cmp.Or(cmp.Compare(waits(a), waits(b)), cmp.Compare(alike[a.Stderr], alike[b.Stderr]), cmp.Compare(len(a.Task), len(b.Task)), cmp.Compare(a.Task, b.Task))
	})
	odd, usual := stacks[0], stacks[len(stacks)-1]
	if f.Stderr = odd.Stderr; len(alike) == 1 && len(stacks) > 1 {
		f.Cause += fmt.Sprintf("; all %d tasks were at the stack below", len(stacks))
		return f
	}
	f.Task, f.Host, f.Container = odd.Task, odd.Host, odd.Container
	if odd.Stderr == "" {
		f.Cause += "; " + odd.Task + " gave no stack"
	} else {
		f.Cause += "; " + odd.Task + " was at the stack below"
	}
	if odd.Stderr != usual.Stderr && usual.Stderr != "" {
		f.Cause += fmt.Sprintf(", and %s at %s", conf.Plural(alike[usual.Stderr], "other task"), lastLine(usual.Stderr))
	}
	return f
}

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return strings.TrimSpace(text[strings.LastIndex(text, "\n")+1:])
}
