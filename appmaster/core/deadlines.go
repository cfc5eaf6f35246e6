package core

import (
	"container/list"
	"fmt"
	"time"

	"tony/internal/api"
)

const (
	// stopMargin is what an executor gets, beyond its own limits, to confirm a stop or a departure.
	stopMargin = 10 * time.Second
	// deathLimit bounds the wait for the cluster to confirm a kill.
	deathLimit = 5 * time.Second
)

var never time.Time

func after(now time.Time, limit time.Duration) time.Time {
	if limit == 0 {
		return never
	}
	return now.Add(limit)
}

type deadlines struct {
	// state bounds gathering or stopping, whichever is under way.
	job, state, reminder time.Time
	remindEvery          time.Duration
	dependencies         []dependency

	registration, heartbeat, departure, eviction, death queue
}

func (d *deadlines) queues() [5]*queue {
	return [...]*queue{&d.registration, &d.heartbeat, &d.departure, &d.eviction, &d.death}
}

func (m *Machine) nextDeadline() (earliest time.Time) {
	consider := func(times ...time.Time) {
		for _, t := range times {
			if !t.IsZero() && (earliest.IsZero() || t.Before(earliest)) {
				earliest = t
			}
		}
	}
	d := &m.deadlines
	if consider(m.saving.due); m.takeover != nil {
		consider(m.takeover.due())
		return earliest
	}
	consider(d.job, d.state, d.reminder, m.hangDue(), m.fenceDue(&m.fence), m.fenceDue(&m.sideFence), m.restDue(), m.hosts.relentAt, m.holding.due, m.backOff.cutAt, m.saveRestsUntil())
	// These open a gate, which another may still keep shut.
	for _, t := range [...]time.Time{m.incidents.resumeAt, m.resizeDue(), m.backOff.end} {
		if t.After(m.now) {
			consider(t)
		}
	}
	for _, dependency := range d.dependencies {
		consider(dependency.due)
	}
	for _, q := range d.queues() {
		if first := q.first(); first != nil {
			consider(first.due)
		}
	}
	return earliest
}

// queue holds timers of one length, so the order in which they start is the order in which they expire.
type queue struct {
	limit  time.Duration
	expire func(*container)
	timers list.List
}

// timer is a container's place in at most one queue.
type timer struct {
	container *container
	due       time.Time
	queue     *queue
	element   *list.Element
}

func (q *queue) start(t *timer, c *container, now time.Time) {
	t.stop()
	if q.limit > 0 {
		*t = timer{c, now.Add(q.limit), q, q.timers.PushBack(t)}
	}
}

func (q *queue) first() *timer {
	if q.timers.Len() == 0 {
		return nil
	}
	return q.timers.Front().Value.(*timer)
}

func (t *timer) stop() {
	if t.queue != nil {
		t.queue.timers.Remove(t.element)
		t.queue = nil
	}
}

func (m *Machine) setUpDeadlines(began time.Time) {
	job := m.job
	m.deadlines = deadlines{
		job: after(began, job.Timeout),
		registration: queue{limit: job.RegistrationTimeout, expire: func(c *container) {
			m.loseAndDiscard(c, explanation{
				fmt.Sprintf("the task did not register within %s of getting its container", job.RegistrationTimeout),
				"raise tony.container.registration.timeout if its files are large, and check that the node can reach the application master",
			})
		}},
		heartbeat: queue{limit: job.HeartbeatDeadline, expire: m.fellSilent},
		departure: queue{limit: api.DrainLimit + stopMargin, expire: m.discard},
		eviction:  queue{limit: api.GuestGrace + time.Second, expire: m.discard},
		death:     queue{limit: deathLimit, expire: m.forget},
	}
}

// fellSilent blames a lodger's host if that is silent too, so that one fault does not cost two retries.
func (m *Machine) fellSilent(c *container) {
	limit := m.job.HeartbeatDeadline
	if host := c.host; host != nil && !host.discarded && !c.task.role.Opportunistic && m.now.Sub(host.heard) > limit/2 {
		m.loseAndDiscard(host, silence(limit))
	}
	m.loseAndDiscard(c, silence(limit))
}

func silence(length time.Duration) explanation {
	return explanation{
		fmt.Sprintf("the task missed its heartbeats for %s", length),
		"check whether the host is frozen, swapping or cut off; tony.task.max-missed-heartbeats sets the patience",
	}
}

func (Stalled) apply(m *Machine) {
	for _, q := range m.deadlines.queues() {
		for range q.timers.Len() {
			q.start(q.first(), q.first().container, m.now)
		}
	}
	if m.pulse.last = m.now; m.state == stopping {
		m.deadlines.state = m.now.Add(m.job.StopGrace + stopMargin)
	}
}

func (Tick) apply(m *Machine) {
	d, passed := &m.deadlines, m.passed
	m.heedSlowSave()
	if passed(d.job) {
		d.job = never
		Kill{api.TimeoutReason(m.job.Timeout)}.apply(m)
	}
	for _, q := range d.queues() {
		for t := q.first(); t != nil && passed(t.due); t = q.first() {
			t.stop()
			q.expire(t.container)
		}
	}
	for i, dependency := range d.dependencies {
		if passed(dependency.due) {
			d.dependencies[i].due = never
			m.dependencyExpired(m.job.Dependencies[i])
		}
	}
	if passed(m.hangDue()) {
		m.hung()
	}
	if passed(d.state) {
		d.state = never
		m.stateExpired()
	}
	if passed(d.reminder) {
		m.note(m.waitingFor())
		m.makeRoom()
		every := min(2*d.remindEvery, lastReminder)
		m.remind(every, every)
	}
}

func (m *Machine) stateExpired() {
	if m.state == gathering && !m.mayStart() {
		m.deadlines.state = m.now.Add(m.job.AllocationTimeout) // the wait is ours, and not the cluster's
		return
	}
	if m.state == gathering {
		m.stop(api.Result{State: api.StateFailed, Reason: "the job could not start in time", Failure: &api.Failure{
			Cause:  fmt.Sprintf("after %s it was still %s", m.job.AllocationTimeout, m.waitingFor()),
			Remedy: "ask for fewer or smaller containers, use another queue, or raise tony.container.allocation.timeout",
		}})
		return
	}
	for _, t := range m.tasks {
		if !t.ended && !t.spare {
			m.abandon(t)
		}
	}
}
