package core

import (
	"fmt"
	"slices"
	"strings"

	"tony/internal/api"
)

const statusSIGKILL = 128 + 9

const (
	// maxVoidGrants ends the asking if a node goes on refusing.
	maxVoidGrants = 3
	// maxLaunches is how many containers in a row may fail a task before its command starts.
	maxLaunches = 3
)

// expiredUnused is what the ResourceManager says of a grant that no node started in time.
const expiredUnused = "Container expired since it was unused"

func (e Completed) apply(m *Machine) {
	// The ResourceManager gives these statuses on its own, before the node has acted or whether it can. So does a borrower, of a lender that has vanished.
	unconfirmed := slices.Contains([]int{api.StatusLost, api.StatusDisksFailed, api.StatusPreempted, api.StatusKilledByRM, api.StatusAfterJob, api.StatusEvicted}, e.ExitStatus)
	if !unconfirmed {
		Gone{e.Container}.apply(m)
	}
	c := m.containers[e.Container]
	if c == nil {
		return
	}
	if e.ExitStatus == api.StatusLost && strings.Contains(e.Diagnostics, expiredUnused) && m.askAgain(c) {
		return
	}
	if c.running && !c.discarded {
		m.ready.Stop = append(m.ready.Stop, c.Container) // for the node's word
	}
	live := c.live()
	if m.forget(c); live {
		m.lose(c, e)
	}
	for _, lodger := range c.lodgers {
		Completed{lodger.ID, e.ExitStatus, e.Diagnostics}.apply(m)
	}
}

func (m *Machine) lose(c *container, e Completed) {
	cause, why := causeOfEnd(c, e.ExitStatus), containerFailure(e, c.task.role.Role)
	switch {
	case cause == api.ByFault:
		m.strike(c, e.ExitStatus < 0 || !c.task.started)
	case e.ExitStatus == api.StatusMemory:
		why.remedy += m.sharedWith(c)
	case e.ExitStatus == api.StatusOverLimit && m.job.Borrow != "":
		why.remedy += "; the owner's lend-memory must have room for that"
	}
	m.fail(c, api.NoCode, why, cause)
}

func causeOfEnd(c *container, status int) api.RestartCause {
	switch status {
	case api.StatusPreempted:
		return api.ByPreemption
	case api.StatusEvicted:
		return api.ByEviction
	case api.StatusKilledByNode:
		if c.task.role.Opportunistic {
			return api.ByEviction
		}
	case api.StatusVirtualMemory, api.StatusMemory, api.StatusTooMuchLog, api.StatusOverLimit:
		return api.ByFailure
	case statusSIGKILL:
		// A control group's limit can kill the executor along with its task.
		if c.usage != nil && c.usage.MemoryBytes.Max > 0.9*float64(c.task.role.Size.MemoryMB)*(1<<20) {
			return api.ByFailure
		}
	}
	return api.ByFault
}

func (e StartFailed) apply(m *Machine) {
	switch c := m.containers[e.Container]; {
	case c == nil:
	case e.Void && m.askAgain(c):
		m.ready.Release = append(m.ready.Release, c.Container)
	default:
		m.loseAndDiscard(c, explanation{
			"the node did not start the container: " + e.Error,
			"submit again; if it happens again on this host, show the message to the cluster's administrator",
		})
	}
}

// askAgain replaces a grant that was never used, at no cost to the job or to the host, if it may.
func (m *Machine) askAgain(c *container) bool {
	if !c.live() || !c.heard.IsZero() || m.state >= stopping || c.task.voidGrants >= maxVoidGrants {
		return false
	}
	c.task.voidGrants++
	m.forget(c)
	m.renew(c.task)
	return true
}

// loseAndDiscard fails a task whose executor can no longer speak for it.
func (m *Machine) loseAndDiscard(c *container, why explanation) {
	live := c.live()
	if m.discard(c); live {
		m.strike(c, true)
		m.fail(c, api.NoCode, why, api.ByFault)
	}
}

// replace gets another container for a task that has not started, which disturbs no other.
func (m *Machine) replace(c *container, s suspect) bool {
	t := c.task
	switch {
	case s.cause == api.ByPreemption && m.job.FaultRetries == 0:
		return false
	case !madeWay(s.cause):
		if t.launchFaults++; t.launchFaults >= maxLaunches || !m.chargeFault(t, s.cause) {
			return false
		}
	}
	m.retry(c, s)
	return true
}

func (m *Machine) retry(c *container, s suspect) {
	t := c.task
	m.record(c.endRecord(api.StateFailed, api.NoCode, s.failure))
	m.remark(fmt.Sprintf("warning: %s lost its container on %s before it could start, and gets another: %s", t.id, c.Host, s.failure.Cause))
	if t.container != nil {
		m.sendAway(t.container)
	}
	if t.keepPorts = false; t.role.IsElastic() && m.state == gathering {
		m.unenrol(t.role)
	}
	m.renew(t)
}

// remark is a note of a kind that a thousand tasks may cause at once.
func (m *Machine) remark(text string) {
	if m.incidents.remarks++; m.incidents.remarks <= maxRemarks {
		m.note(text)
	}
}
