package core

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"tony/conf"
	"tony/internal/api"
)

// container is one that was started, and is not yet known to be gone.
type container struct {
	Container
	// task is whom it serves. It stays set after the task has let go of it.
	task   *task
	epoch  int
	action api.Action
	// awaits numbers the save that its order waits for, or is 0 if that has gone out.
	awaits int
	// running is set from the order to run until the command is known to be gone.
	running bool

	// What its executor has reported in this epoch.
	phase     api.Phase
	ports     api.Ports
	exit      *api.Exit
	usage     *api.Usage
	pausedFor time.Duration
	activity  int64
	note      string
	saving    bool
	// heard is when it last reported, and interrupted when it said that something outside had signalled it.
	heard, interrupted time.Time
	// began is when an opportunistic task's command was ordered.
	began time.Time
	lodging

	discarded, expected bool
	// preempted says that it goes back after its command, and warned that the job could only say so.
	preempted, warned bool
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
	if r == nil || len(r.unplaced) == 0 || m.standingBack() || r.IsColocated() || (r.Opportunistic && (m.state != running || m.gangIsShort())) {
		m.ready.Release = append(m.ready.Release, granted) // asks race with grants
		return
	}
	// Vcores are not compared: a scheduler that counts only memory grants 1, and limits nothing.
	if granted.Size.GPUs < r.ask.GPUs || granted.Size.MemoryMB < r.ask.MemoryMB || !granted.Size.Others.Covers(r.ask.Others) {
		m.ready.Release = append(m.ready.Release, granted)
		if r.Opportunistic {
			r.restUntil = m.now.Add(lastRest)
			return
		}
		m.stopForGood(api.Result{State: api.StateFailed, Reason: "the cluster granted less than was asked for", Failure: shortGrant(r.ask, granted)})
		return
	}
	t := r.unplaced[0]
	r.unplaced = r.unplaced[1:]
	if m.place(t, granted); !r.Opportunistic {
		m.arrivals.last, m.hosts.relentAt, r.inOrder = m.now, never, false
		m.gangGrew(t)
	}
}

// place starts a task's executor.
func (m *Machine) place(t *task, granted Container) *container {
	c := &container{Container: granted, task: t, epoch: t.epoch}
	t.container, m.containers[c.ID] = c, c
	m.ready.Start = append(m.ready.Start, Launch{granted, t.id, t.epoch})
	if !t.role.Opportunistic || t.role.IsColocated() { // a node queues opportunistic containers for as long as it is full
		m.deadlines.registration.start(&c.progress, c, m.now)
	}
	m.placed(c)
	return c
}

func (m *Machine) placed(c *container) {
	m.record(api.Record{Kind: api.TaskPlaced, Task: c.task.id, Host: c.Host, Container: c.ID})
}

func (e Reported) apply(m *Machine) {
	c, r := m.containers[e.Container], e.Report
	m.heedGhost(e.Container, r)
	if c == nil {
		m.turnAway(e.Container)
		return
	}
	if r.Epoch == c.epoch && r.Phase >= api.Exited {
		c.running = false
	}
	if m.heedLodging(c, r); c.discarded {
		return
	}
	if c.heard.IsZero() {
		m.invite(c.task)
	}
	c.heard = m.now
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
	if r.Epoch > c.epoch && c.action != api.Leave {
		m.loseAndDiscard(c, explanation{"the task followed a master that had been replaced", "submit again"})
		return
	}
	// The fence: nothing from another epoch counts, nor a report that was overtaken.
	if r.Epoch != c.epoch {
		return
	}
	c.pausedFor = max(c.pausedFor, r.PausedFor)
	if m.heedActivity(c, r); r.Reading != nil && c.exit == nil {
		c.usage = &r.Reading.Usage // all that is known, should the executor die with its task
	}
	if r.Phase <= c.phase {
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
	t := c.task
	switch {
	case exit.SaveError != "":
		m.failToSave(c, exit)
	case exit.Stopped && m.state == stopping && !exit.PortLost && !t.spare:
		m.suspectStopped(c, exit)
		m.keepStack(c, exit)
		m.end(t, api.StateFinished, exit.Code)
	case exit.Code == 0 && !exit.Stopped && !exit.TimedOut:
		if t.role.Stage == conf.Preprocessing {
			m.modelParams = exit.ModelParams
		}
		m.end(t, api.StateSucceeded, 0)
	default:
		m.commandFailed(c, exit)
	}
	if t.container == c && (c.preempted || exit.FolderLost) {
		m.dismiss(c)
	}
	m.vacate(t) // while the job goes on, a finished task should not keep its GPUs
}

func (m *Machine) commandFailed(c *container, exit api.Exit) {
	why, cause := commandFailure(exit, m.job, c.task.role.Role), api.ByFailure
	switch {
	case c.preempted:
		why, cause = preemption, api.ByPreemption
		m.dismiss(c)
	case exit.FolderLost:
		why, cause = explanation{"the node removed the container's folder, as a NodeManager does when it restarts without recovery", submitAgain}, api.ByFault
		m.dismiss(c)
	case exit.PortLost:
		cause = api.ByLostPort
	case exit.Stopped:
		cause = api.ByFault
	case exit.BrokenDevice():
		cause = api.ByFault
		m.strike(c, true)
		m.dismiss(c)
	}
	m.fail(c, exit.Code, why, cause)
}

func shortGrant(asked conf.Size, granted Container) *api.Failure {
	const check = "ask the cluster's administrator to check that yarn.resource-types has %s, and that the scheduler uses DominantResourceCalculator"
	remedy := fmt.Sprintf("lower tony.%s.memory, or ask the cluster's administrator about the queue's limits", granted.Role)
	if granted.Size.GPUs < asked.GPUs {
		remedy = fmt.Sprintf(check, "yarn.io/gpu")
	} else if !granted.Size.Others.Covers(asked.Others) {
		remedy = fmt.Sprintf(check, strings.Join(slices.Sorted(maps.Keys(asked.Others.ByType())), " and "))
	}
	return &api.Failure{Cause: fmt.Sprintf("%s asked for %s and was granted %s on %s", granted.Role, asked, granted.Size, granted.Host), Remedy: remedy}
}
