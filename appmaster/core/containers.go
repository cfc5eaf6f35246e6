package core

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"tony/conf"
	"tony/internal/api"
)

// container is one that was started, and is not yet known to be gone.
type container struct {
	Container
	// task is whom it was started for. It stays set after the task has let go of it.
	task   *task
	epoch  int
	action api.Action

	// What its executor has reported in this epoch.
	heard  bool
	phase  api.Phase
	ports  api.Ports
	exit   *api.Exit
	usage  *api.Usage
	note   string
	saving bool
	// interrupted is when the executor said that something outside had signalled it.
	interrupted time.Time

	discarded bool
	expected  bool
	// silence waits for the next heartbeat; progress for registration, departure or death.
	silence, progress timer
}

// live reports whether the container holds a task that has not ended.
func (c *container) live() bool { return c.task.container == c && !c.task.ended }

func (e Allocated) apply(m *Machine) {
	granted := e.Container
	if m.containers[granted.ID] != nil {
		return // a restarted ResourceManager may repeat itself
	}
	r := m.rolesByName[granted.Role]
	if r == nil || len(r.unplaced) == 0 {
		m.ready.Release = append(m.ready.Release, granted) // asks race with grants
		return
	}
	// Vcores are not compared: a scheduler that counts only memory grants 1, and limits nothing.
	if granted.Size.GPUs < r.Size.GPUs || granted.Size.MemoryMB < r.Size.MemoryMB {
		m.ready.Release = append(m.ready.Release, granted)
		m.stopForGood(api.Result{State: api.StateFailed, Reason: "the cluster granted less than was asked for", Failure: shortGrant(r.Role, granted)})
		return
	}
	t := r.unplaced[0]
	r.unplaced = r.unplaced[1:]
	t.container = &container{Container: granted, task: t, epoch: m.epoch}
	m.containers[granted.ID] = t.container
	m.ready.Start = append(m.ready.Start, Launch{granted, t.id, m.epoch})
	m.placed(t.container)
}

func (m *Machine) placed(c *container) {
	m.deadlines.registration.start(&c.progress, c, m.now)
	m.record(api.Record{Kind: api.TaskPlaced, Task: c.task.id, Host: c.Host, Container: c.ID})
}

func (e Reported) apply(m *Machine) {
	c, r := m.containers[e.Container], e.Report
	if c == nil || c.discarded {
		return
	}
	c.heard = true
	m.deadlines.heartbeat.start(&c.silence, c, m.now)
	m.heedUpload(c, r)
	if r.Phase == api.Left && c.action == api.Leave {
		m.forget(c)
		return
	}
	if r.Interrupted && c.interrupted.IsZero() {
		c.interrupted = m.now
		m.expect(c)
	}
	if r.Reading != nil && r.Epoch == c.epoch && c.exit == nil {
		c.usage = &r.Reading.Usage // all that is known, should the executor die with its task
	}
	// The fence: nothing from another epoch counts, nor a report that was overtaken.
	if r.Epoch != c.epoch || r.Phase <= c.phase {
		return
	}
	c.phase, c.ports, c.exit = r.Phase, r.Ports, r.Exit
	if r.Exit != nil {
		c.usage = cmp.Or(r.Exit.Usage, c.usage)
	}
	switch {
	case !c.live() || !c.interrupted.IsZero():
		// Only the cluster can tell why an executor was signalled, so its word is awaited.
	case r.Phase == api.Registered:
		c.progress.stop()
		m.registered(c.task)
	case r.Exit != nil:
		c.progress.stop()
		m.exited(c, *r.Exit)
	}
}

const (
	// maxRemarks keeps a thousand tasks from all saying the same.
	maxRemarks = 5
	// killedUploadLimit leaves the master time to end a killed job before its client loses patience.
	killedUploadLimit = 20 * time.Second
)

// heedUpload waits for results that are on their way out of a container, unless the job was killed.
func (m *Machine) heedUpload(c *container, r api.Report) {
	if r.Note != "" && r.Note != c.note {
		c.note = r.Note
		if m.counts.remarks++; m.counts.remarks <= maxRemarks {
			m.note(r.Note)
		}
	}
	if c.saving = r.Saving; !r.Saving || (!m.killedAt.IsZero() && m.now.Sub(m.killedAt) > m.job.StopGrace+killedUploadLimit) {
		return
	}
	if q := c.progress.queue; q != nil {
		q.start(&c.progress, c, m.now)
	}
	if extended := m.now.Add(stopMargin); m.state == stopping && extended.After(m.deadlines.state) {
		m.deadlines.state = extended
	}
}

func (m *Machine) exited(c *container, exit api.Exit) {
	switch {
	case exit.SaveError != "":
		m.failToSave(c, exit)
	case exit.Stopped && m.state == stopping && !exit.PortLost:
		m.suspectStopped(c, exit)
		m.end(c.task, api.StateFinished, exit.Code)
	case exit.Code == 0 && !exit.Stopped && !exit.TimedOut:
		if c.task.role.Stage == conf.Preprocessing {
			m.modelParams = exit.ModelParams
		}
		m.end(c.task, api.StateSucceeded, 0)
	default:
		m.fail(c, exit.Code, commandFailure(exit, m.job, c.task.role.Role))
	}
	// While the job goes on, a finished task should not keep its GPUs.
	if m.state < stopping {
		m.dismiss(c)
	}
}

func (e Completed) apply(m *Machine) {
	c := m.containers[e.Container]
	if c == nil {
		return
	}
	if c.live() {
		m.lose(c, containerFailure(e, c.task.role.Role))
	}
	m.forget(c)
}

// maxVoidGrants ends the asking if a node goes on refusing.
const maxVoidGrants = 3

func (e StartFailed) apply(m *Machine) {
	switch c := m.containers[e.Container]; {
	case c == nil:
	case e.Void && c.live() && !c.heard && m.state < stopping && c.task.voidGrants < maxVoidGrants:
		t, r := c.task, c.task.role
		t.voidGrants++
		m.forget(c)
		m.ready.Release = append(m.ready.Release, c.Container)
		at, _ := slices.BinarySearchFunc(r.unplaced, t.id.Index, func(other *task, index int) int { return other.id.Index - index })
		r.unplaced = slices.Insert(r.unplaced, at, t)
	default:
		m.loseAndDiscard(c, explanation{
			"the node did not start the container: " + e.Error,
			"submit again; if it happens again on this host, show the message to the cluster's administrator",
		})
	}
}

// lose fails a task whose executor can no longer speak for it.
func (m *Machine) lose(c *container, why explanation) {
	c.heard = false
	m.fail(c, api.NoCode, why)
}

func (m *Machine) loseAndDiscard(c *container, why explanation) {
	if c.live() {
		m.lose(c, why)
	}
	m.discard(c)
}

// order returns a pointer that is good until the next call.
func (m *Machine) order(c *container, action api.Action) *Order {
	c.action = action
	m.ready.Orders = append(m.ready.Orders, Order{Container: c.ID, Epoch: c.epoch, Action: action})
	return &m.ready.Orders[len(m.ready.Orders)-1]
}

// dismiss asks a container to leave of its own accord.
func (m *Machine) dismiss(c *container) {
	m.detach(c)
	m.deadlines.departure.start(&c.progress, c, m.now)
}

// discard has a container killed.
func (m *Machine) discard(c *container) {
	if c.discarded {
		return
	}
	if c.discarded = true; c.saving {
		m.note(fmt.Sprintf("warning: %s was killed before all its results were uploaded", c.task.id))
	}
	m.detach(c)
	m.expect(c)
	c.silence.stop()
	m.deadlines.death.start(&c.progress, c, m.now)
	m.ready.Stop = append(m.ready.Stop, c.Container)
}

// detach parts a container from its task. Should its executor still ask, it is told to leave.
func (m *Machine) detach(c *container) {
	if c.task.container == c {
		c.task.container = nil
		m.order(c, api.Leave)
	}
}

func (m *Machine) expect(c *container) {
	if !c.expected {
		c.expected = true
		m.expected++
	}
}

func (m *Machine) forget(c *container) {
	m.detach(c)
	c.silence.stop()
	c.progress.stop()
	if c.expected {
		m.expected--
	}
	delete(m.containers, c.ID)
}

func shortGrant(r conf.Role, granted Container) *api.Failure {
	remedy := fmt.Sprintf("lower tony.%s.memory, or ask the cluster's administrator about the queue's limits", r.Name)
	if granted.Size.GPUs < r.Size.GPUs {
		remedy = "ask the cluster's administrator to check that yarn.resource-types has yarn.io/gpu, and that the scheduler uses DominantResourceCalculator"
	}
	return &api.Failure{Cause: fmt.Sprintf("%s asked for %s and was granted %s on %s", r.Name, r.Size, granted.Size, granted.Host), Remedy: remedy}
}
