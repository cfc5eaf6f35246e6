package core

import (
	"fmt"

	"tony/conf"
	"tony/internal/api"
)

// failureRules decide whether a task's failure ends the job. The first that applies decides.
var failureRules = []struct {
	applies func(m *Machine, t *task) bool
	// reason is empty if the job goes on.
	reason string
}{
	{func(m *Machine, _ *task) bool { return m.stage == gathering }, "%s failed before the job could start"},
	{func(m *Machine, t *task) bool { return m.job.IsChief(t.id.Role, t.id.Index) }, "the chief, %s, failed"},
	{func(_ *Machine, t *task) bool { return t.role.StopOnFailure }, "%s failed, and its role is in tony.application.stop-on-failure-jobtypes"},
	{func(_ *Machine, t *task) bool { return t.role.Kind == conf.Sidecar }, ""},
	{func(_ *Machine, t *task) bool { return t.role.Kind == conf.Untracked }, "the untracked task %s failed"},
	{func(m *Machine, _ *task) bool { return m.job.OnWorkerFailure == conf.Fail }, "%s failed"},
}

// fatalReason returns why a task's failure ends the job, or "" if it does not.
func (m *Machine) fatalReason(t *task) string {
	for _, rule := range failureRules {
		if rule.applies(m, t) {
			if rule.reason == "" {
				break
			}
			return fmt.Sprintf(rule.reason, t.id)
		}
	}
	return ""
}

func (m *Machine) fail(c *container, code int, why explanation) {
	t, failure := c.task, c.failure(why)
	portLost := c.exit != nil && c.exit.PortLost
	reason := m.fatalReason(t)
	if reason == "" && portLost && m.portRetries > 0 && t.role.Kind != conf.Sidecar {
		reason = t.id.String() + " lost its port"
	}
	if t.role.Kind != conf.Sidecar || reason != "" {
		m.suspectFailed(c, failure, portLost)
	}
	m.settle(t, api.StateFailed, code, failure)
	switch {
	case reason != "":
		m.stop(api.Result{State: api.StateFailed, Reason: reason})
	case m.stage == running:
		m.note(fmt.Sprintf("warning: %s failed on %s: %s", t.id, c.Host, why.cause))
		m.stopIfDone()
	}
}

// end gives a task a status other than FAILED.
func (m *Machine) end(t *task, status string, code int) {
	m.settle(t, status, code, nil)
	m.stopIfDone()
}

func (m *Machine) settle(t *task, status string, code int, failure *api.Failure) {
	t.ended = true
	m.counts.ended++
	if t.role.Kind == conf.Tracked {
		m.counts.trackedEnded++
		if failure != nil {
			m.counts.trackedFailed++
		}
	}
	r := api.Record{Kind: api.TaskEnded, Task: t.id, Status: status, ExitCode: code, Failure: failure}
	if c := t.container; c != nil {
		r.Host, r.Container = c.Host, c.ID
	}
	m.record(r)
}

// stopIfDone gives the verdict once every tracked task has ended.
func (m *Machine) stopIfDone() {
	tracked, failed := m.counts.tracked, m.counts.trackedFailed
	if m.counts.trackedEnded < tracked {
		return
	}
	tally := fmt.Sprintf("%d of %d tracked tasks failed", failed, tracked)
	switch {
	case failed == 0:
		m.stop(api.Result{State: api.StateSucceeded})
	case failed == tracked || m.job.OnWorkerFailure != conf.Tolerate:
		m.stopOnTally(api.StateFailed, tally)
	default:
		m.stopOnTally(api.StateSucceeded, "WARNING: "+tally+"; to have that fail the job, set tony.application.on-worker-failure to report or fail")
	}
}

// stopOnTally ends a job that outlived its failures, so the earliest is the one to show.
func (m *Machine) stopOnTally(state, reason string) {
	if m.stage == running {
		m.stop(api.Result{State: state, Reason: reason})
		m.blameAround = m.suspects[0].noticed
	}
}
