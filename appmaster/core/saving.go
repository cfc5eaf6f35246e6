package core

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"tony/internal/api"
)

const (
	// slowSave is when the user hears of a save, and when a job that has ended stops waiting for one.
	slowSave = 10 * time.Second
	// saveLimit is how long a job holds its containers idle for want of a save.
	saveLimit = 15 * time.Minute
	// maxTracebacks bounds the size of a checkpoint in which many tasks have failed.
	maxTracebacks = 3
	// Each save lists every finished task. From manyFinished on, one that only lets more of them leave
	// first waits pausePerFinished for each, which keeps the store's load under 1 MB a second.
	manyFinished     = 100
	pausePerFinished = 500 * time.Microsecond
)

// saving holds decisions back until a successor would know of them. Saves are numbered from 1.
type saving struct {
	dirty      bool
	sent, done int
	// required is the save before which no command may start.
	required int
	// reset is the one that holds the latest restart.
	reset int
	// held lists the containers whose orders wait.
	held []*container
	// due is when the save under way is next looked at, and slow says that it has been once.
	due  time.Time
	slow bool
	// restUntil puts off a save that is not required.
	restUntil time.Time
}

// changed returns the number of the save that will hold the change.
func (m *Machine) changed() int {
	m.saving.dirty = true
	return m.saving.sent + 1
}

func (m *Machine) mustSave() { m.saving.required = m.changed() }

// saved reports whether nothing waits for a save. A job's end does not wait long for a NameNode that is down.
func (m *Machine) saved() bool {
	return m.saving.done >= m.saving.required || (m.state == leaving && m.saving.slow)
}

// save begins the next one, if there is news and the last is done.
func (m *Machine) save() {
	if s := &m.saving; s.dirty && s.sent == s.done && m.saveRestsUntil().IsZero() {
		s.dirty, s.sent, s.due, s.restUntil = false, s.sent+1, m.now.Add(slowSave), never
		m.ready.Save = new(m.checkpoint())
		if n := len(m.ready.Save.Finished); n >= manyFinished {
			s.restUntil = m.now.Add(time.Duration(n) * pausePerFinished)
		}
	}
}

// saveRestsUntil is zero unless there is news that waits.
func (m *Machine) saveRestsUntil() time.Time {
	if s := &m.saving; s.dirty && s.required <= s.sent && m.state == running && s.restUntil.After(m.now) {
		return s.restUntil
	}
	return never
}

func (Saved) apply(m *Machine) {
	s := &m.saving
	s.done, s.due, s.slow = s.sent, never, false
	m.heedRevocation()
	m.sendHeld()
}

func (m *Machine) sendHeld() {
	s := &m.saving
	s.held = slices.DeleteFunc(s.held, func(c *container) bool {
		if c.awaits > s.done && (m.state < leaving || !s.slow) {
			return false
		}
		if c.awaits != 0 {
			m.order(c, c.action)
		}
		return true
	})
}

func (m *Machine) heedSlowSave() {
	switch s := &m.saving; {
	case !m.passed(s.due):
	case !s.slow:
		s.slow, s.due = true, m.now.Add(saveLimit)
		m.sendHeld()
	case m.takeover != nil:
		m.takeover.published, s.due = true, m.now.Add(slowSave)
	case m.saved() || m.counts.working > 0 || m.now.Sub(m.arrivals.gatheringSince) < saveLimit:
		s.due = m.now.Add(time.Minute)
	default:
		s.due = never
		m.stopForGood(api.Result{State: api.StateFailed, Reason: "the job could not start again", Failure: &api.Failure{
			Cause:  fmt.Sprintf("the application master could not save its state in the job's folder for %s", saveLimit),
			Remedy: "check the NameNode and your quota; a job that outlives its tokens needs --keytab",
		}})
	}
}

func (m *Machine) checkpoint() api.Checkpoint {
	if m.takeover != nil {
		return m.takeover.saved
	}
	c := api.Checkpoint{
		Epoch: m.epoch, Renewed: map[string]int{}, Unfenced: len(m.fence.ghosts) > 0,
		Stage: int(m.stage), ModelParams: m.modelParams, Targets: map[string]int{}, Sizes: map[string]int{}, Ledger: m.ledger,
	}
	if c.Ledger.Strikes = maps.Clone(m.ledger.Strikes); m.state >= stopping {
		c.Ending = new(m.ending)
	}
	for _, r := range m.roles {
		if r.IsElastic() {
			c.Targets[r.Name], c.Sizes[r.Name] = r.target, r.Instances
		}
	}
	tracebacks := 0
	for _, t := range m.tasks {
		if t.epoch != m.epoch {
			c.Renewed[t.id.String()] = t.epoch
		}
		// What ended the epoch is left to the reports, which say more.
		if !t.ended || (!t.retired && t.outcome.Status != api.StateSucceeded && m.state < leaving) {
			continue
		}
		f := api.Finished{Record: t.outcome}
		if t.member != nil {
			f.Ports = t.member.Ports
		}
		if f.Record.Usage = nil; f.Record.Failure != nil {
			if tracebacks++; tracebacks > maxTracebacks {
				f.Record.Failure = new(*f.Record.Failure)
				f.Record.Failure.Stderr = ""
			}
		}
		c.Finished = append(c.Finished, f)
	}
	return c
}
