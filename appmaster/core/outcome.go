package core

import (
	"cmp"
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
	{func(_ *Machine, t *task) bool { return !t.started && !t.rejoining }, "%s failed before the job could start"},
	{func(_ *Machine, t *task) bool { return t.role.Stage == conf.Preprocessing }, "preprocessing, in %s, failed"},
	{func(_ *Machine, t *task) bool { return t.role.Name == conf.MasterRole }, "the job's one task, %s, failed"},
	{func(m *Machine, t *task) bool { return m.job.IsChief(t.id.Role, t.id.Index) }, "the chief, %s, failed"},
	{func(_ *Machine, t *task) bool { return t.role.StopOnFailure }, "%s failed, and its role is in tony.application.stop-on-failure-jobtypes"},
	{func(_ *Machine, t *task) bool { return t.role.Kind == conf.Sidecar }, ""},
	{func(_ *Machine, t *task) bool { return t.role.Kind == conf.Untracked }, "the untracked task %s failed"},
	{func(m *Machine, _ *task) bool { return !m.lastStage() }, "%s failed, and the training stage depends on it"},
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

// fail deals with a task's failure as lightly as the budgets allow: another container, another
// run of that task, or else the end of the epoch. A container that is unfit has been detached.
func (m *Machine) fail(c *container, code int, why explanation, cause api.RestartCause) {
	t := c.task
	s := m.suspectOf(c, why, cause)
	if t.role.Opportunistic {
		m.failOpportunist(c, code, s)
		return
	}
	if t.spare {
		m.failSpare(c, s)
		return
	}
	if m.state < stopping && isFault(cause) && !t.started && !t.needsOldAddress(m.job) && !m.homeless(t) {
		if m.replace(c, s) {
			return
		}
		s.cause = api.ByFailure // a new gang would meet the same
	}
	reason := m.fatalReason(t)
	if reason != "" && s.cause == api.ByEviction {
		reason = t.id.String() + " made way"
	} else if reason != "" && t.launchFaults >= maxLaunches {
		reason += fmt.Sprintf(", in %d containers in a row", maxLaunches)
	}
	if m.state < stopping && reason == "" && m.restartAlone(c, code, s) {
		return
	}
	if t.role.Kind != conf.Sidecar && reason == "" {
		// What the job would put up with is still mended, if that is at no cost to the user.
		if cause == api.ByLostPort && m.ledger.Ports < maxPortRetries {
			reason = t.id.String() + " lost its port"
		} else if m.absorbs(s.cause) && (m.job.OnWorkerFailure != conf.Tolerate || !m.chiefSucceeded()) {
			reason = t.id.String() + " was lost"
		}
	}
	if t.role.Kind != conf.Sidecar || reason != "" {
		m.suspects = append(m.suspects, s)
	}
	if !t.started && reason == "" {
		m.countRegistered(t, true) // it was rejoining, and no barrier may wait for it
		m.countStarted(t)
	}
	m.settle(t, c.endRecord(api.StateFailed, code, s.failure))
	switch {
	case reason != "":
		m.stop(api.Result{State: api.StateFailed, Reason: reason})
	case m.state < stopping:
		t.retired = true
		m.note(fmt.Sprintf("warning: %s failed on %s: %s", t.id, c.Host, why.cause))
		if m.stopIfDone(); t.role.IsColocated() {
			m.vacate(m.home(t))
		}
	}
}

func (m *Machine) chiefSucceeded() bool {
	first := m.tasks[0]
	return m.job.IsChief(first.id.Role, 0) && first.ended && first.outcome.Status == api.StateSucceeded
}

// failToSave also takes back a success, since a server that is stopped at the end may hold the model.
func (m *Machine) failToSave(c *container, exit api.Exit) {
	why := explanation{"its results could not be uploaded: " + exit.SaveError, "check that you may write to tony.application.output, that it has room, and that no older file is in the way"}
	if m.state == stopping && m.ending.Verdict.State == api.StateSucceeded && c.task.role.Kind != conf.Sidecar {
		m.ending.Verdict = api.Result{State: api.StateFailed, Reason: "the results of " + c.task.id.String() + " are lost", Failure: c.failure(why)}
	}
	m.fail(c, exit.Code, why, api.ByFailure)
}

// end gives a task a status other than FAILED.
func (m *Machine) end(t *task, status string, code int) {
	c := cmp.Or(t.container, &container{task: t})
	m.settle(t, c.endRecord(status, code, nil))
	if m.stopIfDone(); m.state >= stopping || !m.job.IsChief(t.id.Role, t.id.Index) {
		return
	}
	switch lastChief := t.id.Role != "chief" || t.role.ended == t.role.Instances; {
	case m.job.EndsWithChief():
		m.giveVerdict()
	case lastChief && m.state == running && m.lastStage():
		m.remind(stragglerPause, time.Minute)
	}
}

func (c *container) endRecord(status string, code int, failure *api.Failure) api.Record {
	return api.Record{Kind: api.TaskEnded, Task: c.task.id, Host: c.Host, Container: c.ID, Status: status, ExitCode: code, Failure: failure, Usage: c.usage, PausedFor: c.pausedFor}
}

func (m *Machine) settle(t *task, end api.Record) {
	if m.tally(t, m.record(end)); m.state < stopping || end.Status == api.StateSucceeded {
		m.changed()
	}
}

// tally counts a task as ended.
func (m *Machine) tally(t *task, end api.Record) {
	if t.ended, t.outcome = true, end; t.role.Opportunistic {
		return
	}
	m.invite(t)
	t.role.ended++
	if m.counts.ended++; t.role.Kind != conf.Tracked {
		return
	}
	m.counts.awaited--
	m.counts.trackedEnded++
	if t.started {
		m.counts.working--
	}
	switch end.Status {
	case api.StateFailed:
		m.counts.trackedFailed++
	case api.StateSucceeded:
		m.counts.trackedSucceeded++
	}
}

// stopIfDone gives the verdict once every tracked task has ended.
func (m *Machine) stopIfDone() {
	if m.counts.trackedEnded == m.counts.tracked && m.counts.unsized == 0 {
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
		m.ending.Since, m.foundStopped = m.suspects[0].noticed, never // those were no victims of a stop
	}
}
