// Package core makes every decision of the application master. It does no I/O and reads no clock:
// the caller feeds it events with Step, and carries out what Ready returns.
package core

import (
	"time"

	"tony/conf"
	"tony/internal/api"
)

// stage is where a job stands. Stopping leads back to gathering when the gang restarts.
type stage int

const (
	gathering stage = iota // collecting containers, and waiting for every task to register
	running
	stopping // ending every command, after which the first failure is known
	leaving  // waiting for the containers to go
)

// Machine is the state of one job. It is not safe for concurrent use.
type Machine struct {
	job   conf.Job
	now   time.Time
	ready Ready

	stage       stage
	epoch       int
	portRetries int
	// verdict is set from stopping on. Its cause is sought among the failures near blameAround.
	verdict     api.Result
	blameAround time.Time

	roles       []*role
	rolesByName map[string]*role
	tasks       []*task
	containers  map[string]*container
	counts      counts
	suspects    []suspect
	// expected counts the containers whose end the cluster is about to report.
	expected int

	deadlines deadlines
}

// counts spares events a scan of all tasks. It holds for one epoch.
type counts struct {
	registered    int
	ended         int
	tracked       int
	trackedEnded  int
	trackedFailed int
}

type role struct {
	conf.Role
	// unplaced holds the tasks that want a container, in index order.
	unplaced []*task
}

type task struct {
	id        api.TaskID
	role      *role
	container *container
	ended     bool
}

// New returns a job that has just begun.
func New(job conf.Job, now time.Time) *Machine {
	m := &Machine{job: job, now: now, portRetries: maxPortRetries, rolesByName: map[string]*role{}, containers: map[string]*container{}}
	for _, spec := range job.Roles {
		r := &role{Role: spec}
		m.roles = append(m.roles, r)
		m.rolesByName[r.Name] = r
		for index := range r.Instances {
			m.tasks = append(m.tasks, &task{id: api.TaskID{Role: r.Name, Index: index}, role: r})
		}
	}
	m.setUpDeadlines()
	m.gather()
	return m
}

// Step applies an event that happened at now.
func (m *Machine) Step(now time.Time, e Event) {
	m.now = now
	e.apply(m)
	if m.stage == stopping && m.counts.ended == len(m.tasks) {
		m.conclude()
	}
	if m.stage == gathering && m.counts.registered == len(m.tasks) {
		m.run()
	}
}

// Ready returns the work that is due, once.
func (m *Machine) Ready() Ready {
	ready := m.ready
	m.ready = Ready{}
	ready.Demand = Demand{Urgent: m.expected > 0, Progress: float32(m.counts.trackedEnded) / float32(m.counts.tracked)}
	for _, r := range m.roles {
		ready.Demand.Missing = append(ready.Demand.Missing, len(r.unplaced))
		ready.Demand.Urgent = ready.Demand.Urgent || len(r.unplaced) > 0
	}
	if m.stage == leaving && len(m.containers) == 0 {
		ready.Result = new(m.verdict)
	} else {
		ready.WakeAt = m.deadlines.next()
	}
	return ready
}

func (m *Machine) record(r api.Record) {
	r.Time, r.Epoch = m.now, m.epoch
	m.ready.Records = append(m.ready.Records, r)
}

func (m *Machine) note(text string) { m.ready.Notes = append(m.ready.Notes, text) }
