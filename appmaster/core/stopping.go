package core

import (
	"cmp"
	"fmt"

	"tony/conf"
	"tony/internal/api"
)

// maxPortRetries bounds the restarts that are spent on ports that other programs took.
const maxPortRetries = 3

// stop withdraws every ask and ends every command. The first verdict sticks.
func (m *Machine) stop(verdict api.Result) {
	if m.state >= stopping {
		return
	}
	if left := m.counts.opened - m.counts.ended; left > 0 && (m.state == running || m.job.FCFS) {
		why := verdict.Reason
		if verdict.State == api.StateSucceeded {
			why = "the tracked tasks are done"
		}
		m.note(fmt.Sprintf("%s; stopping %s", why, conf.Plural(left, "task")))
	}
	m.state, m.verdict, m.blameAround = stopping, verdict, m.now
	m.deadlines.state, m.deadlines.reminder = m.now.Add(m.job.StopGrace+stopMargin), never
	for _, r := range m.roles {
		r.unplaced = nil
	}
	for _, t := range m.tasks {
		switch c := t.container; {
		case c != nil && c.heard:
			m.order(c, api.Stop)
		case !t.ended:
			m.abandon(t)
		}
	}
}

// abandon ends a task whose executor cannot be counted on to confirm it.
func (m *Machine) abandon(t *task) {
	m.end(t, api.StateFinished, api.NoCode)
	if t.container != nil {
		m.discard(t.container)
	}
}

// conclude runs when every command is gone: it starts the job again, or sends the containers away.
func (m *Machine) conclude() {
	culprit, found := m.blame()
	// A kill or a clean success has no cause, whatever happened to tasks on their way out.
	if found && m.verdict.Failure == nil && m.verdict.State != api.StateKilled && m.verdict.Reason != "" {
		m.verdict.Failure = culprit.failure
	}
	switch {
	case m.lostPort():
		m.portRetries--
		m.restart(culprit.failure.Task + " lost its port to another program; starting again with new ports")
	case m.willRetry():
		m.attempt++
		m.restart(fmt.Sprintf("warning: attempt %d of %d failed, so the job starts again (tony.am.retry-count): %s", m.attempt, m.job.Retries+1, m.verdict.Summary()))
	default:
		m.state, m.deadlines.state = leaving, never
		for _, t := range m.tasks {
			if t.container != nil {
				m.dismiss(t.container)
			}
		}
	}
}

func (m *Machine) restart(note string) {
	m.epoch++
	m.record(api.Record{Kind: api.GangReset, Reason: m.verdict.Reason, Failure: m.verdict.Failure})
	m.note(note)
	m.beginEpoch()
}

func (m *Machine) mayRestart() bool {
	return m.state == stopping && m.verdict.State == api.StateFailed && !m.lastEpoch
}

func (m *Machine) lostPort() bool {
	culprit, found := m.blame()
	return m.mayRestart() && found && culprit.rank == rankPortLost && m.portRetries > 0
}

func (m *Machine) willRetry() bool { return m.mayRestart() && m.attempt < m.job.Retries }

func (m *Machine) willRestart() bool { return m.willRetry() || m.lostPort() }

// stopForGood ends the job for a reason that another try would not cure.
func (m *Machine) stopForGood(verdict api.Result) {
	if m.willRestart() {
		m.verdict = verdict // the job had not really ended
	}
	m.lastEpoch = true
	m.stop(verdict)
}

func (e Kill) apply(m *Machine) {
	m.killedAt = cmp.Or(m.killedAt, m.now)
	m.stopForGood(api.Result{State: api.StateKilled, Reason: e.Reason})
}

func (e ClusterFailed) apply(m *Machine) {
	m.stopForGood(api.Result{State: api.StateFailed, Reason: "the ResourceManager stopped serving the job", Failure: &api.Failure{
		Cause:  e.Error,
		Remedy: "if the message names a limit, a label or placement, ask for something else or use another queue; otherwise show it to the cluster's administrator",
	}})
}
