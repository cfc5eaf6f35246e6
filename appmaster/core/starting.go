package core

import (
	"cmp"
	"fmt"
	"slices"

	"tony/conf"
	"tony/internal/api"
	"tony/internal/framework"
)

// beginEpoch starts the job again from a stage, in the containers that it already holds.
func (m *Machine) beginEpoch(from conf.Stage) {
	var kept []*task
	for _, t := range m.tasks {
		keeps := t.role.Stage < from && t.ended && t.outcome.Status == api.StateSucceeded
		if keeps {
			kept = append(kept, t)
		}
		if c := t.container; c != nil && (keeps || c.preempted || t.role.Stage > from) {
			m.sendAway(c) // one of a later stage would keep its GPUs idle through the earlier ones
		}
	}
	if from == m.stages[0] {
		m.modelParams = nil
	}
	m.layOut()
	for _, t := range kept {
		m.keepFinished(t, t.outcome)
	}
	m.openStage(from)
}

// layOut leaves every task new, with the container that it has.
func (m *Machine) layOut() {
	m.counts, m.suspects, m.loners, m.ending, m.pulse = counts{}, nil, nil, api.Ending{}, pulse{}
	m.deadlines.dependencies = make([]dependency, len(m.job.Dependencies))
	for i, r := range m.roles {
		if *r = (role{Role: m.job.Roles[i], ask: r.ask, target: r.target, tasks: r.tasks}); r.IsElastic() {
			r.Instances = 0
			m.counts.unsized++
		} else if r.Opportunistic {
			r.Instances = 0
		}
		for _, t := range r.tasks {
			t.opened = false
		}
		m.fitTarget(r)
		for _, t := range r.tasks {
			t.registered, t.started, t.ended, t.rejoining, t.keepPorts, t.retired = false, false, false, false, false, false
			t.epoch, t.spare, t.excused = m.epoch, r.IsElastic() || r.Opportunistic, false
		}
		if m.counts.members += r.Instances; r.Kind == conf.Tracked {
			m.counts.tracked += r.Instances
		}
	}
}

// keepFinished carries a result over from an earlier epoch or master.
func (m *Machine) keepFinished(t *task, end api.Record) {
	m.countRegistered(t, true)
	m.countStarted(t)
	m.tally(t, end)
	t.retired = true
}

// openStage asks for the containers of all stages up to one.
func (m *Machine) openStage(stage conf.Stage) {
	for _, t := range m.open(stage) {
		m.recruit(t)
	}
	m.deadlines.state, m.arrivals.gatheringSince = after(m.now, m.job.AllocationTimeout), m.now
	m.remind(firstReminder, firstReminder)
}

// open returns the tasks that have yet to run.
func (m *Machine) open(stage conf.Stage) (due []*task) {
	m.state, m.stage = gathering, stage
	for _, t := range m.tasks {
		if t.opened || t.role.Stage > stage {
			continue
		}
		if t.opened = true; !t.ended {
			due = append(due, t)
		}
		if !t.spare {
			if m.counts.opened++; t.role.Kind == conf.Tracked {
				m.counts.awaited++
			}
		}
	}
	return due
}

// recruit prepares a task's container for the task's epoch, or asks for one.
func (m *Machine) recruit(t *task) {
	if c := t.container; c != nil {
		c.task, c.epoch, c.phase, c.exit, c.usage, c.pausedFor, c.running = t, t.epoch, api.Preparing, nil, nil, 0, false
		c.progress.stop()
		m.orderOnceSaved(c, api.Prepare)
		m.placed(c)
	} else if at, asked := t.role.placeInLine(t); !asked {
		t.role.unplaced = slices.Insert(t.role.unplaced, at, t)
	}
	if m.invite(t); t.role.IsColocated() {
		t.role.invited = append(t.role.invited, t)
	}
}

func (r *role) placeInLine(t *task) (int, bool) {
	return slices.BinarySearchFunc(r.unplaced, t.id.Index, func(other *task, index int) int { return other.id.Index - index })
}

// renew gives one task a new epoch, in which it has yet to register.
func (m *Machine) renew(t *task) {
	m.issued++
	t.epoch = m.issued
	m.mustSave()
	m.countRegistered(t, false)
	if at, asked := t.role.placeInLine(t); asked {
		t.role.unplaced = slices.Delete(t.role.unplaced, at, at+1)
	}
	m.recruit(t)
}

// mayStart is the gate before every command.
func (m *Machine) mayStart() bool {
	return m.state < stopping && m.saved() && len(m.fence.ghosts) == 0 && !m.backingOff()
}

// advance opens the barrier, and then the next stage, as far as the tasks allow.
func (m *Machine) advance() {
	if m.mayStart() && m.passed(m.resizeDue()) {
		m.resize()
	}
	if m.orderRanks(); m.mayStart() {
		m.startLoners()
	}
	sized := m.counts.unsized == 0 || !m.lastStage()
	if m.state == gathering && m.counts.registered == m.counts.opened && sized && m.mayStart() {
		m.state, m.deadlines.state, m.deadlines.reminder = running, never, never
		if m.arrivals.runningSince = m.now; !m.job.FCFS {
			m.startGang()
		}
	}
	if (m.state == running || (m.state == gathering && m.job.FCFS)) && m.counts.awaited == 0 && !m.lastStage() {
		m.mustSave()
		m.openStage(m.stages[slices.Index(m.stages, m.stage)+1])
	}
}

func (m *Machine) countRegistered(t *task, registered bool) {
	if t.registered == registered {
		return
	}
	step := -1
	if registered {
		step = 1
	}
	t.registered, t.role.registered = registered, t.role.registered+step
	if !t.spare {
		m.counts.registered += step
	}
}

func memberAt(host string, ports api.Ports) *framework.Member {
	return &framework.Member{Host: cmp.Or(ports.Address, host), Ports: ports}
}

func (m *Machine) registered(t *task) {
	m.countRegistered(t, true)
	if t.member = memberAt(t.container.Host, t.container.ports); t.role.Opportunistic {
		t.role.followers = append(t.role.followers, t)
		return
	}
	if t.started || (!m.job.FCFS && !t.rejoining) {
		return
	}
	leader := m.rolesByName[framework.Leader(m.job, t.role.Stage)]
	if leader == nil {
		m.loners = append(m.loners, t)
	} else {
		leader.followers = append(leader.followers, t)
	}
	for _, r := range []*role{leader, t.role} {
		if r != nil && r.tasks[0].registered {
			m.loners, r.followers = append(m.loners, r.followers...), nil
		}
	}
}

func (m *Machine) startLoners() {
	loners, gangs := m.loners, map[conf.Stage]framework.Gang{}
	m.loners = nil
	for _, t := range loners {
		leader := m.rolesByName[framework.Leader(m.job, t.role.Stage)]
		switch stage := t.role.Stage; {
		case !t.registered || t.started || t.ended:
			continue
		case leader != nil && !leader.tasks[0].registered: // it was lost while the gate was shut
			leader.followers = append(leader.followers, t)
			continue
		case gangs[stage] != nil:
		case !m.job.FCFS:
			gangs[stage] = m.gangUpTo(stage)
		case leader != nil:
			gangs[stage] = framework.Gang{leader.Name: {*leader.tasks[0].member}}
		}
		m.start(t, gangs[t.role.Stage])
		m.record(api.Record{Kind: api.TaskRunning, Task: t.id})
	}
}

func (m *Machine) gangUpTo(stage conf.Stage) framework.Gang {
	gang := framework.Gang{}
	for _, t := range m.tasks {
		if !t.spare && t.role.Stage <= stage {
			gang[t.id.Role] = append(gang[t.id.Role], *cmp.Or(t.member, &framework.Member{}))
		}
	}
	return gang
}

// startGang runs when every task up to this stage has registered, so every address is known.
func (m *Machine) startGang() {
	gang, hosts, count := m.gangUpTo(m.stage), map[string]bool{}, 0
	for _, t := range m.tasks {
		if t.opened && !t.started && !t.spare {
			m.start(t, gang)
			hosts[t.member.Host], count = true, count+1
		}
	}
	shortfall := m.recordSizes()
	m.record(api.Record{Kind: api.GangStarted})
	purpose := map[conf.Stage]string{conf.Preprocessing: " for preprocessing", conf.Preparation: " for the prepare stage"}[m.stage]
	m.note(fmt.Sprintf("running %s on %s%s%s", conf.Plural(count, "task"), conf.Plural(len(hosts), "host"), purpose, shortfall))
}

func (m *Machine) countStarted(t *task) {
	t.started, m.pulse.last = true, m.now
	if !t.rejoining {
		t.role.started++
	}
	if t.role.Kind == conf.Tracked {
		m.counts.working++
	}
}

func (m *Machine) start(t *task, gang framework.Gang) {
	m.countStarted(t)
	t.container.running, t.voidGrants, t.launchFaults = true, 0, 0
	start := framework.Start{Self: *t.member, Gang: gang, Attempt: m.ledger.Attempts, ModelParams: m.modelParams}
	if m.ledger.Last != nil {
		start.Cause = m.ledger.Last.Cause
	}
	order := m.order(t.container, api.Run)
	order.Start, order.GangEpoch = start, m.epoch
	if m.job.IsTensorBoard(t.id.Role) {
		m.note("TensorBoard: " + t.member.TensorBoardURL())
		if !m.job.NoForward {
			m.note("if your browser cannot reach that, tony forward brings it to this machine")
		}
	}
}
