// Package core makes every decision of the application master. It does no I/O and reads no clock:
// the caller feeds it events with Step, and carries out what Ready returns.
package core

import (
	"time"

	"tony/conf"
	"tony/internal/api"
	"tony/internal/framework"
)

// state is where a job stands. Running leads back to gathering for the next stage, and so does
// stopping when the job starts again.
type state int

const (
	gathering state = iota // collecting a stage's containers, and waiting for its tasks to register
	running
	stopping // ending every command, after which the first failure is known
	leaving  // waiting for the containers to go
)

// Machine is the state of one job. It is not safe for concurrent use.
type Machine struct {
	job   conf.Job
	now   time.Time
	ready Ready

	state      state
	stage      conf.Stage
	stagesLeft []conf.Stage
	// An epoch follows a lost port, at no cost, or a failure, which also counts as an attempt.
	epoch, attempt int
	portRetries    int
	lastEpoch      bool
	killedAt       time.Time
	modelParams    *string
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
	// opened counts the tasks of the stages so far, and awaited the tracked ones among them that have not ended.
	opened        int
	awaited       int
	registered    int
	ended         int
	tracked       int
	trackedEnded  int
	trackedFailed int
	remarks       int
}

type role struct {
	conf.Role
	tasks []*task
	// unplaced holds the tasks that want a container, in index order.
	unplaced []*task
	// followers holds, under FCFS, the tasks that wait for this role's first to register.
	followers      []*task
	started, ended int
}

type task struct {
	// voidGrants counts the containers that it was given and that no node would start.
	voidGrants int

	id        api.TaskID
	role      *role
	container *container
	// member is set once the task has registered, and outlasts its container.
	member         *framework.Member
	started, ended bool
}

// New returns a job that has just begun.
func New(job conf.Job, now time.Time) *Machine {
	m := &Machine{job: job, now: now, portRetries: maxPortRetries, rolesByName: map[string]*role{}, containers: map[string]*container{}}
	for _, spec := range job.Roles {
		r := &role{Role: spec}
		m.roles = append(m.roles, r)
		m.rolesByName[r.Name] = r
		for index := range r.Instances {
			r.tasks = append(r.tasks, &task{id: api.TaskID{Role: r.Name, Index: index}, role: r})
		}
		m.tasks = append(m.tasks, r.tasks...)
	}
	m.setUpDeadlines()
	m.beginEpoch()
	return m
}

// Step applies an event that happened at now.
func (m *Machine) Step(now time.Time, e Event) {
	m.now = now
	e.apply(m)
	// A new epoch waits for the containers that are being killed, or two copies of a task could run.
	if m.state == stopping && m.counts.ended == len(m.tasks) && (m.expected == 0 || !m.willRestart()) {
		m.conclude()
	}
	if m.advance(); m.state < stopping {
		m.armDependencies()
	}
}

// Ready returns the work that is due, once.
func (m *Machine) Ready() Ready {
	ready := m.ready
	m.ready = Ready{}
	ready.Demand = Demand{Urgent: m.expected > 0, Progress: float32(m.counts.trackedEnded) / float32(max(1, m.counts.tracked))}
	for _, r := range m.roles {
		ready.Demand.Missing = append(ready.Demand.Missing, len(r.unplaced))
		ready.Demand.Urgent = ready.Demand.Urgent || len(r.unplaced) > 0
	}
	if m.state == leaving && len(m.containers) == 0 {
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
