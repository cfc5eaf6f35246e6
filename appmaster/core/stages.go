package core

import (
	"fmt"
	"strings"

	"tony/conf"
	"tony/internal/api"
	"tony/internal/framework"
)

// maxPortRetries bounds the restarts that are spent on ports that other programs took.
const maxPortRetries = 3

// gather begins an epoch, in the containers that are already held and new ones for the rest.
func (m *Machine) gather() {
	m.stage, m.counts, m.suspects, m.verdict = gathering, counts{tracked: m.job.TrackedCount()}, nil, api.Result{}
	for _, t := range m.tasks {
		t.ended = false
		if c := t.container; c != nil {
			c.epoch, c.phase, c.exit = m.epoch, api.Preparing, nil
			m.order(c, api.Prepare, nil)
			m.placed(c)
		} else {
			t.role.unplaced = append(t.role.unplaced, t)
		}
	}
	m.deadlines.stage = after(m.now, m.job.AllocationTimeout)
	m.deadlines.remindEvery = firstReminder
	m.deadlines.reminder = m.now.Add(firstReminder)
}

// run opens the barrier: every task has registered, so every address is known.
func (m *Machine) run() {
	m.stage = running
	m.deadlines.stage, m.deadlines.reminder = never, never
	gang := framework.Gang{}
	hosts := map[string]bool{}
	for _, t := range m.tasks {
		gang[t.id.Role] = append(gang[t.id.Role], framework.Member{Host: t.container.Host, Ports: t.container.ports})
		hosts[t.container.Host] = true
	}
	for _, t := range m.tasks {
		m.order(t.container, api.Run, gang)
	}
	m.record(api.Record{Kind: api.GangStarted})
	m.note(fmt.Sprintf("running %s on %s", conf.Plural(len(m.tasks), "task"), conf.Plural(len(hosts), "host")))
}

// stop withdraws every ask and ends every command. The first verdict sticks.
func (m *Machine) stop(verdict api.Result) {
	if m.stage >= stopping {
		return
	}
	if left := len(m.tasks) - m.counts.ended; left > 0 && m.stage == running {
		why := verdict.Reason
		if verdict.State == api.StateSucceeded {
			why = "the tracked tasks are done"
		}
		m.note(fmt.Sprintf("%s; stopping %s", why, conf.Plural(left, "task")))
	}
	m.stage, m.verdict, m.blameAround = stopping, verdict, m.now
	m.deadlines.stage, m.deadlines.reminder = m.now.Add(m.job.StopGrace+stopMargin), never
	for _, r := range m.roles {
		r.unplaced = nil
	}
	for _, t := range m.tasks {
		switch c := t.container; {
		case c != nil && c.heard:
			m.order(c, api.Stop, nil)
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

// conclude runs when every command is gone: it restarts the gang, or sends the containers away.
func (m *Machine) conclude() {
	culprit, found := m.blame()
	if m.willRestart() {
		m.portRetries--
		m.epoch++
		m.record(api.Record{Kind: api.GangReset, Failure: culprit.failure})
		m.note(culprit.failure.Task + " lost its port to another program; starting again with new ports")
		m.gather()
		return
	}
	// A kill or a clean success has no cause, whatever happened to tasks on their way out.
	if found && m.verdict.Failure == nil && m.verdict.State != api.StateKilled && m.verdict.Reason != "" {
		m.verdict.Failure = culprit.failure
	}
	m.stage, m.deadlines.stage, m.deadlines.job = leaving, never, never
	for _, t := range m.tasks {
		if t.container != nil {
			m.dismiss(t.container)
		}
	}
}

func (m *Machine) willRestart() bool {
	culprit, found := m.blame()
	return m.stage == stopping && m.verdict.State == api.StateFailed && found && culprit.rank == rankPortLost && m.portRetries > 0
}

func (e Kill) apply(m *Machine) {
	killed := api.Result{State: api.StateKilled, Reason: e.Reason}
	if m.willRestart() {
		m.verdict = killed // the job had not really ended
	}
	m.portRetries = 0
	m.stop(killed)
}

func (e ClusterFailed) apply(m *Machine) {
	m.portRetries = 0
	m.stop(api.Result{State: api.StateFailed, Reason: "the ResourceManager stopped serving the job", Failure: &api.Failure{
		Cause:  e.Error,
		Remedy: "if the message names a limit, ask for less or use another queue; otherwise show it to the cluster's administrator",
	}})
}

// waitingFor says what keeps the barrier closed.
func (m *Machine) waitingFor() string {
	var parts []string
	unregistered := len(m.tasks) - m.counts.registered
	for _, r := range m.roles {
		if n := len(r.unplaced); n > 0 {
			parts = append(parts, fmt.Sprintf("%d of %d %s containers (%s each) from queue %s", n, r.Instances, r.Name, r.Size, m.job.Queue))
			unregistered -= n
		}
	}
	if unregistered > 0 {
		parts = append(parts, conf.Plural(unregistered, "task")+" to download files and register")
	}
	return "waiting for " + strings.Join(parts, ", and for ")
}
