package core

import (
	"fmt"
	"time"

	"tony/conf"
	"tony/internal/api"
)

// failureRules decide whether a task's failure ends the job. The first that applies decides.
var failureRules = []struct {
	applies func(m *Machine, t *task) bool
	// reason is empty if the job goes on.
	reason string
}{
	{func(_ *Machine, t *task) bool { return !t.started }, "%s failed before the job could start"},
	{func(_ *Machine, t *task) bool { return t.role.Stage == conf.Preprocessing }, "preprocessing, in %s, failed"},
	{func(_ *Machine, t *task) bool { return t.role.Name == conf.MasterRole }, "the job's one task, %s, failed"},
	{func(m *Machine, t *task) bool { return m.job.IsChief(t.id.Role, t.id.Index) }, "the chief, %s, failed"},
	{func(_ *Machine, t *task) bool { return t.role.StopOnFailure }, "%s failed, and its role is in tony.application.stop-on-failure-jobtypes"},
	{func(_ *Machine, t *task) bool { return t.role.Kind == conf.Sidecar }, ""},
	{func(_ *Machine, t *task) bool { return t.role.Kind == conf.Untracked }, "the untracked task %s failed"},
	{func(m *Machine, _ *task) bool { return len(m.stagesLeft) > 0 }, "%s failed, and the training stage depends on it"},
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
	case m.state < stopping:
		m.note(fmt.Sprintf("warning: %s failed on %s: %s", t.id, c.Host, why.cause))
		m.stopIfDone()
	}
}

// failToSave also takes back a success, since a server that is stopped at the end may hold the model.
func (m *Machine) failToSave(c *container, exit api.Exit) {
	why := explanation{"its results could not be uploaded: " + exit.SaveError, "check that you may write to tony.application.output, that it has room, and that no older file is in the way"}
	if m.state == stopping && m.verdict.State == api.StateSucceeded && c.task.role.Kind != conf.Sidecar {
		m.verdict = api.Result{State: api.StateFailed, Reason: "the results of " + c.task.id.String() + " are lost", Failure: c.failure(why)}
	}
	m.fail(c, exit.Code, why)
}

// end gives a task a status other than FAILED.
func (m *Machine) end(t *task, status string, code int) {
	m.settle(t, status, code, nil)
	if m.stopIfDone(); m.state >= stopping || !m.job.IsChief(t.id.Role, t.id.Index) {
		return
	}
	switch lastChief := t.id.Role != "chief" || t.role.ended == t.role.Instances; {
	case m.job.EndsWithChief():
		m.giveVerdict()
	case lastChief && m.state == running && len(m.stagesLeft) == 0:
		m.remind(stragglerPause, time.Minute)
	}
}

func (m *Machine) settle(t *task, status string, code int, failure *api.Failure) {
	t.ended = true
	t.role.ended++
	m.counts.ended++
	if t.role.Kind == conf.Tracked {
		m.counts.awaited--
		m.counts.trackedEnded++
		if failure != nil {
			m.counts.trackedFailed++
		}
	}
	r := api.Record{Kind: api.TaskEnded, Task: t.id, Status: status, ExitCode: code, Failure: failure}
	if c := t.container; c != nil {
		r.Host, r.Container, r.Usage = c.Host, c.ID, c.usage
	}
	m.record(r)
}

// stopIfDone gives the verdict once every tracked task has ended.
func (m *Machine) stopIfDone() {
	if m.counts.trackedEnded == m.counts.tracked {
		m.giveVerdict()
	}
}

func (m *Machine) giveVerdict() {
	tracked, failed := m.counts.tracked, m.counts.trackedFailed
	if !m.job.SingleNode {
		tracked -= m.job.Role(conf.MasterRole).Instances // preprocessing is no part of the job's success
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
	if m.state < stopping {
		m.stop(api.Result{State: state, Reason: reason})
		m.blameAround = m.suspects[0].noticed
	}
}
