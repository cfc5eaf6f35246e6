package core

import (
	"slices"
	"time"

	"tony/internal/api"
)

// fault is something that befalls one task's container or, from masterDies on, the job.
type fault int

const (
	crash         fault = iota // the command exits 1
	memoryKill                 // the node signals the executor, and says why later
	hang                       // the command makes no more progress
	portTaken                  // the command finds its port in use
	freeze                     // the executor goes silent, and its command runs on
	executorDies               // and the node says so
	nodeDies                   // with all that runs on it, and YARN notices late
	managerDies                // YARN gives the container up, but it runs on
	cutOff                     // from everything, and runs on
	cutFromMaster              // but it still sees the job's folder
	preempted                  // with notice

	masterDies
	masterDiesDamaged // and its last checkpoint is lost
	masterStalls
	storeOutage
	rmOutage
	rescale
	ownerKill
	// These follow from the others, or from chance.
	refusal
	lapse
	faultKinds
)

var (
	ownFaults     = []fault{crash, memoryKill, hang, portTaken}
	clusterFaults = []fault{freeze, executorDies, nodeDies, managerDies, cutOff, cutFromMaster, preempted, refusal, lapse}
)

// blow is a fault, and the task that it strikes.
type blow struct {
	fault
	task api.TaskID
}

// blowsOn lists all that can be aimed at the job and the given tasks.
func blowsOn(tasks ...api.TaskID) (blows []blow) {
	for f := range refusal {
		for _, task := range tasks {
			if blows = append(blows, blow{f, task}); f >= masterDies {
				break
			}
		}
	}
	return blows
}

func (w *world) strike(b blow) {
	w.logf("fault %d strikes %s", b.fault, b.task)
	if w.result != nil {
		return
	}
	if b.fault >= masterDies {
		w.struck[b.fault]++
		w.strikeJob(b.fault)
		return
	}
	at := slices.IndexFunc(w.all, func(c *simContainer) bool {
		return c.order.Task == b.task && !c.dead && c.order.Action != api.Leave && w.held[c.outermost().ID] != nil
	})
	if at >= 0 && (w.all[at].running || b.fault >= freeze || b.fault == memoryKill) {
		if w.struck[b.fault]++; !w.all[at].running {
			w.struckIdle++
		}
		w.strikeContainer(w.all[at], b.fault)
	}
}

func (w *world) strikeContainer(c *simContainer, f fault) {
	if f >= nodeDies && f != preempted {
		c = c.outermost()
		defer func() {
			for _, l := range c.lodgers {
				l.nodeDown, l.cutFromMaster, l.cutFromFolder = c.nodeDown, c.cutFromMaster, c.cutFromFolder
			}
		}()
	}
	if guest := c.host != nil && w.job.Role(c.Role).Opportunistic; guest && f == preempted {
		c.exitProcess(api.StatusEvicted)
		return
	} else if f == preempted || (f == memoryKill && !guest) {
		c = c.outermost()
	}
	expire := func() { w.within(4*w.job.HeartbeatDeadline, func() { w.complete(c, api.StatusLost) }) }
	switch f {
	case crash, portTaken:
		c.endCommand(api.Exit{Code: 1, PortLost: f == portTaken, Stderr: "ValueError: bad batch"})
	case memoryKill:
		c.report.Interrupted = true
		c.endCommand(api.Exit{Code: 143, Stopped: true})
		c.exitProcess(api.StatusMemory)
	case hang:
		c.hung = true
	case freeze:
		if c.frozen = !c.nodeDown && c.booted; c.frozen {
			c.hung = true // nobody reads its output
			// It has set a kernel timer for this.
			w.after(c.leaseEnd.Sub(w.now)+2*time.Second, func() { c.exitProcess(statusSIGKILL) })
		}
	case executorDies:
		c.exitProcess(statusSIGKILL)
	case nodeDies:
		c.nodeDown = true
		c.die()
		expire()
	case managerDies, cutOff:
		if c.frozen {
			return // nothing at all could stop its command
		}
		c.nodeDown, c.cutFromMaster, c.cutFromFolder = true, c.cutFromMaster || f == cutOff, c.cutFromFolder || f == cutOff
		expire()
	case cutFromMaster:
		c.cutFromMaster = true
	case preempted:
		w.news = append(w.news, Preempting{[]string{c.ID}})
		w.within(4*time.Second, func() { w.reclaim(c, api.StatusPreempted) })
		// The other queue has the room for a while.
		room := w.capacity
		w.capacity = min(room, len(w.held)-1)
		w.within(20*time.Second, func() { w.capacity = max(room, w.capacity) })
	}
}

func (w *world) strikeJob(f fault) {
	outage := w.now.Add(time.Duration(w.rng.Int64N(int64(3 * w.job.HeartbeatDeadline))))
	switch f {
	case masterDies, masterDiesDamaged:
		w.killMaster(f == masterDiesDamaged)
	case masterStalls:
		if w.m != nil {
			w.stalledUntil = later(w.stalledUntil, outage)
		}
	case storeOutage:
		w.storeDownUntil = later(w.storeDownUntil, outage)
	case rmOutage:
		w.rmDownUntil = later(w.rmDownUntil, outage)
	case rescale:
		r := w.job.Roles[0]
		w.send(Scale{r.Name, r.MinInstances + w.rng.IntN(r.Instances+2)})
	case ownerKill:
		w.send(Kill{"killed"})
	}
}

func (w *world) count(faults ...fault) (n int) {
	for _, f := range faults {
		n += w.struck[f]
	}
	return n
}

func (w *world) launchesKeptFailing() bool {
	return w.struckIdle+w.count(refusal, lapse) >= maxLaunches
}
