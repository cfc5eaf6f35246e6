package core

import (
	"cmp"
	"fmt"
	"slices"

	"tony/conf"
	"tony/internal/api"
	"tony/internal/framework"
)

// beginEpoch starts the job afresh, from its first stage, in the containers that it already holds.
func (m *Machine) beginEpoch() {
	m.counts, m.suspects, m.verdict, m.modelParams = counts{tracked: m.job.TrackedCount()}, nil, api.Result{}, nil
	m.stagesLeft, m.deadlines.dependencies = nil, make([]dependency, len(m.job.Dependencies))
	for i, r := range m.roles {
		*r = role{Role: m.job.Roles[i], tasks: r.tasks}
		m.stagesLeft = append(m.stagesLeft, r.Stage)
	}
	slices.Sort(m.stagesLeft)
	m.stagesLeft = slices.Compact(m.stagesLeft)
	for _, t := range m.tasks {
		t.started, t.ended, t.member = false, false, nil
		if t.container != nil && t.role.Stage != m.stagesLeft[0] {
			m.dismiss(t.container) // it would keep its GPUs idle through the earlier stages
		}
	}
	m.openStage()
}

// openStage asks for the next stage's containers.
func (m *Machine) openStage() {
	m.state, m.stage, m.stagesLeft = gathering, m.stagesLeft[0], m.stagesLeft[1:]
	for _, t := range m.tasks {
		if t.role.Stage != m.stage {
			continue
		}
		if m.counts.opened++; t.role.Kind == conf.Tracked {
			m.counts.awaited++
		}
		if c := t.container; c != nil {
			c.epoch, c.phase, c.exit, c.usage = m.epoch, api.Preparing, nil, nil
			m.order(c, api.Prepare)
			m.placed(c)
		} else {
			t.role.unplaced = append(t.role.unplaced, t)
		}
	}
	m.deadlines.state = after(m.now, m.job.AllocationTimeout)
	m.remind(firstReminder, firstReminder)
}

// advance opens the barrier, and then the next stage, as far as the tasks allow.
func (m *Machine) advance() {
	if m.state == gathering && m.counts.registered == m.counts.opened {
		m.state, m.deadlines.state, m.deadlines.reminder = running, never, never
		if !m.job.FCFS {
			m.startGang()
		}
	}
	if (m.state == running || (m.state == gathering && m.job.FCFS)) && m.counts.awaited == 0 && len(m.stagesLeft) > 0 {
		m.openStage()
	}
}

func (m *Machine) registered(t *task) {
	m.counts.registered++
	t.member = &framework.Member{Host: cmp.Or(t.container.ports.Address, t.container.Host), Ports: t.container.ports}
	if !m.job.FCFS || m.state >= stopping {
		return
	}
	leader := m.rolesByName[framework.Leader(m.job, t.role.Stage)]
	if leader == nil {
		m.startAlone(t, nil)
	} else {
		leader.followers = append(leader.followers, t)
	}
	for _, r := range []*role{leader, t.role} {
		if r != nil && r.tasks[0].member != nil {
			for _, follower := range r.followers {
				m.startAlone(follower, framework.Gang{r.Name: {*r.tasks[0].member}})
			}
			r.followers = nil
		}
	}
}

func (m *Machine) startAlone(t *task, gang framework.Gang) {
	m.start(t, gang)
	m.record(api.Record{Kind: api.TaskRunning, Task: t.id})
}

// startGang runs when every task up to this stage has registered, so every address is known.
func (m *Machine) startGang() {
	gang := framework.Gang{}
	for _, t := range m.tasks {
		if t.member != nil {
			gang[t.id.Role] = append(gang[t.id.Role], *t.member)
		}
	}
	hosts, count := map[string]bool{}, 0
	for _, t := range m.tasks {
		if t.role.Stage == m.stage {
			m.start(t, gang)
			hosts[t.member.Host], count = true, count+1
		}
	}
	m.record(api.Record{Kind: api.GangStarted})
	purpose := map[conf.Stage]string{conf.Preprocessing: " for preprocessing", conf.Preparation: " for the prepare stage"}[m.stage]
	m.note(fmt.Sprintf("running %s on %s%s", conf.Plural(count, "task"), conf.Plural(len(hosts), "host"), purpose))
}

func (m *Machine) start(t *task, gang framework.Gang) {
	t.started = true
	t.role.started++
	m.order(t.container, api.Run).Start = framework.Start{Self: *t.member, Gang: gang, Attempt: m.attempt, ModelParams: m.modelParams}
	if m.job.IsTensorBoard(t.id.Role) {
		m.note("TensorBoard: " + t.member.TensorBoardURL())
		if !m.job.NoForward {
			m.note("if your browser cannot reach that, tony forward brings it to this machine")
		}
	}
}
