package core

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"tony/conf"
	"tony/internal/api"
)

const (
	// epochsPerMaster keeps a master's epochs above all of its predecessor's, saved or not.
	epochsPerMaster = 1 << 32
	// leastTakeover gives a ResourceManager that has also restarted time to hear from its nodes.
	leastTakeover = 5 * time.Second
)

// Inheritance is what a master that is not the job's first starts from.
type Inheritance struct {
	// Master numbers it, from 2, and Began is when the first one started.
	Master int
	Began  time.Time
	Saved  api.Checkpoint
	// Outdated says that a later checkpoint could not be read.
	Outdated bool
}

// takeover matches what the cluster holds with what executors say of themselves. Meanwhile nothing is decided.
type takeover struct {
	saved    api.Checkpoint
	outdated bool
	// published says that executors can find this master, or that it has given up on that.
	published bool
	// It ends at latest, or at earliest if no container is unmatched, or when no task is missing.
	began, earliest, latest time.Time
	held                    map[string]Container
	claims                  map[string]api.Report
	unmatched, ended        map[string]bool
	missing                 map[api.TaskID]int
	// tasks lists those that should have containers, and deferred the events that must wait.
	tasks    []*task
	deferred []Event
}

// Resume returns a job whose master has died. Its commands go on undisturbed if all are found running.
func Resume(job conf.Job, now time.Time, from Inheritance) *Machine {
	m, saved := newMachine(job, from.Began, now), from.Saved
	if saved.Sequence == 0 {
		saved.Stage = int(m.stages[0])
	}
	saved.Unfenced = saved.Unfenced || from.Outdated
	m.epoch, m.issued, m.modelParams, m.turnedAway = saved.Epoch, (from.Master-1)*epochsPerMaster, saved.ModelParams, map[string]bool{}
	maps.Copy(m.ledger.Strikes, saved.Ledger.Strikes)
	strikes := m.ledger.Strikes
	m.ledger = saved.Ledger
	m.ledger.Strikes = strikes
	for _, host := range slices.Sorted(maps.Keys(strikes)) {
		m.avoid(host)
	}
	m.takeover = &takeover{
		saved: saved, outdated: from.Outdated, began: now, earliest: now.Add(min(leastTakeover, job.HeartbeatDeadline)), latest: now.Add(job.HeartbeatDeadline),
		held: map[string]Container{}, claims: map[string]api.Report{}, unmatched: map[string]bool{}, ended: map[string]bool{}, missing: map[api.TaskID]int{},
	}
	m.restoreTasks(saved)
	m.mustSave() // which tells the executors where we are
	return m
}

func (m *Machine) restoreTasks(saved api.Checkpoint) {
	for _, r := range m.roles {
		r.target = max(cmp.Or(saved.Targets[r.Name], r.target), saved.Sizes[r.Name])
	}
	m.layOut()
	o := m.takeover
	o.tasks = m.open(conf.Stage(saved.Stage))
	for _, r := range m.roles {
		if r.target = cmp.Or(saved.Targets[r.Name], r.target); saved.Sizes[r.Name] > 0 {
			m.enrol(r, saved.Sizes[r.Name])
		}
	}
	for _, f := range saved.Finished {
		if t := m.task(f.Record.Task); t != nil && !t.spare {
			t.member = memberAt(f.Record.Host, f.Ports)
			m.keepFinished(t, f.Record)
			if at := f.Record.Time; f.Record.Failure != nil && t.role.Kind != conf.Sidecar {
				m.suspects = append(m.suspects, suspect{f.Record.Failure, at, at, at, rankOwnFault, api.ByFailure})
			}
		}
	}
	slices.SortStableFunc(m.suspects, func(a, b suspect) int { return a.at.Compare(b.at) })
	o.tasks = slices.DeleteFunc(o.tasks, func(t *task) bool { return t.ended })
	for _, t := range o.tasks {
		t.epoch = max(m.epoch, saved.Renewed[t.id.String()])
		o.missing[t.id] = t.epoch
		if t.spare && m.counts.unsized == 0 {
			delete(o.missing, t.id) // the gang does not wait for it
		}
	}
}

func (m *Machine) task(id api.TaskID) *task {
	if r := m.rolesByName[id.Role]; r != nil && id.Index >= 0 && id.Index < len(r.tasks) {
		return r.tasks[id.Index]
	}
	return nil
}

func (o *takeover) due() time.Time {
	switch {
	case !o.published:
		return never
	case len(o.missing) == 0 && len(o.unmatched) == 0 && len(o.held) > 0:
		return o.began
	case len(o.missing) == 0 || len(o.unmatched) == 0:
		return o.earliest
	}
	return o.latest
}

func (o *takeover) hear(m *Machine, e Event) {
	switch e := e.(type) {
	case Inherited:
		o.held[e.Container.ID] = e.Container
		o.match(e.Container.ID)
	case Reported:
		if old := o.claims[e.Container]; cmp.Or(cmp.Compare(e.Report.Epoch, old.Epoch), cmp.Compare(e.Report.Phase, old.Phase)) >= 0 {
			o.claims[e.Container] = e.Report
		}
		o.match(e.Container)
	case Completed:
		o.ended[e.Container], o.deferred = true, append(o.deferred, e)
		o.match(e.Container)
	case Saved:
		e.apply(m)
		o.published = true
		o.earliest, o.latest = o.earliest.Add(m.now.Sub(o.began)), o.latest.Add(m.now.Sub(o.began))
	case Stalled:
		o.latest = m.now.Add(m.job.HeartbeatDeadline)
	case Tick:
		m.heedSlowSave()
	default:
		o.deferred = append(o.deferred, e)
	}
}

func (o *takeover) match(id string) {
	claim, claimed := o.claims[id]
	_, held := o.held[id]
	if o.unmatched[id] = true; claimed == held || o.ended[id] {
		delete(o.unmatched, id)
	}
	if epoch, missed := o.missing[claim.Task]; claimed && held && missed && claim.Epoch == epoch {
		delete(o.missing, claim.Task)
	}
}

func (e Inherited) apply(m *Machine) {
	if m.containers[e.Container.ID] == nil {
		m.ready.Stop = append(m.ready.Stop, e.Container) // its task has been given up
	}
}

// takeOver adopts what has been found, and then replays what happened meanwhile.
func (m *Machine) takeOver() {
	o := m.takeover
	m.takeover, m.tookOver = nil, m.now
	m.adoptContainers(o)
	m.restate()
	if o.saved.Unfenced {
		m.haunt("unknown", 0, m.now)
	}
	var adopted []*container
	var adrift []*task
	for _, t := range o.tasks {
		switch c := t.container; {
		case t.spare:
		case c != nil && c.epoch == t.epoch && hasRun(o.claims[c.ID]):
			adopted = append(adopted, c)
		default:
			adrift = append(adrift, t)
		}
		m.resumeTask(t, o)
	}
	m.note(fmt.Sprintf("the application master was replaced, and the new one has found %d of %s", len(adopted), conf.Plural(len(adopted)+len(adrift), "running task")))
	m.resumeState(o)
	m.replay(o, adopted, adrift)
	for _, id := range slices.Sorted(maps.Keys(o.claims)) {
		if m.containers[id] == nil {
			Reported{id, o.claims[id]}.apply(m)
		}
	}
	for _, e := range o.deferred {
		e.apply(m)
	}
}

func hasRun(r api.Report) bool {
	return r.Phase == api.Running || (r.Exit != nil && (r.Exit.Code != api.NoCode || !r.Exit.Stopped))
}

// adoptContainers gives each task the container of its own epoch or, failing that, any that served it.
func (m *Machine) adoptContainers(o *takeover) {
	for _, exact := range []bool{true, false} {
		for _, id := range slices.Sorted(maps.Keys(o.held)) {
			claim, claimed := o.claims[id]
			t := m.task(claim.Task)
			if !claimed || t == nil || t.container != nil || !t.opened || m.containers[id] != nil || (exact && claim.Epoch != t.epoch) {
				continue
			}
			c := &container{Container: o.held[id], task: t, epoch: claim.Epoch, heard: m.now, activity: claim.Activity}
			c.Role, t.container, m.containers[id] = t.id.Role, c, c
			m.deadlines.heartbeat.start(&c.silence, c, m.now)
			m.ready.Adopt = append(m.ready.Adopt, Launch{c.Container, t.id, c.epoch})
		}
	}
	for _, id := range slices.Sorted(maps.Keys(o.held)) {
		if m.containers[id] == nil {
			m.ready.Stop = append(m.ready.Stop, o.held[id])
		}
	}
}

// restate records what history may lack, if the last master died before it could write it.
func (m *Machine) restate() {
	if m.ledger.Last != nil {
		m.ready.Records = append(m.ready.Records, *m.ledger.Last)
	}
	m.recordSizes()
	for _, t := range m.tasks {
		if end := t.outcome; t.ended && end.Container != "" {
			m.record(api.Record{Kind: api.TaskPlaced, Task: t.id, Host: end.Host, Container: end.Container})
		}
		if t.ended {
			m.ready.Records = append(m.ready.Records, t.outcome)
		}
	}
}

// resumeTask assumes the worst of a task whose own container has not shown what it is doing.
func (m *Machine) resumeTask(t *task, o *takeover) {
	c := t.container
	exact := c != nil && c.epoch == t.epoch
	if c != nil && o.claims[c.ID].Phase < api.Exited && !t.spare {
		// An order to run may have been on its way when it last reported.
		if c.running = exact && hasRun(o.claims[c.ID]); !c.running {
			m.haunt(c.ID, c.epoch, m.now)
		}
	}
	if t.spare {
		return
	}
	if m.countStarted(t); !exact {
		m.haunt(ghostName(t.id, t.epoch), t.epoch, m.now)
		return
	}
	t.member = memberAt(c.Host, o.claims[c.ID].Ports)
	m.countRegistered(t, true)
	m.record(api.Record{Kind: api.TaskPlaced, Task: t.id, Host: c.Host, Container: c.ID})
	if hasRun(o.claims[c.ID]) {
		m.record(api.Record{Kind: api.TaskRunning, Task: t.id})
	}
}

func (m *Machine) resumeState(o *takeover) {
	if m.counts.unsized == 0 || !m.lastStage() {
		m.state, m.arrivals.runningSince = running, m.now
	} else {
		m.deadlines.state, m.arrivals.gatheringSince = after(m.now, m.job.AllocationTimeout), m.now
		m.remind(firstReminder, firstReminder)
	}
	for _, t := range o.tasks {
		if t.spare && o.saved.Ending == nil {
			m.renew(t)
		}
	}
	if e := o.saved.Ending; e != nil {
		m.pulse.stuckSince = e.Since.Add(-m.job.HangTimeout)
		m.endEpoch(*e)
	}
	for _, t := range m.tasks {
		if t.ended && t.container != nil && m.state < stopping {
			m.dismiss(t.container)
		}
	}
}

// replay takes the ends that no master saw in the order that is kindest to the job: a success may
// complete it, and a command that was stopped may have been so for another's failure.
func (m *Machine) replay(o *takeover, adopted []*container, adrift []*task) {
	report := func(wanted func(exit api.Exit) bool) {
		for _, c := range adopted {
			if claim := o.claims[c.ID]; claim.Exit == nil || wanted(*claim.Exit) {
				Reported{c.ID, claim}.apply(m)
			}
		}
	}
	report(func(exit api.Exit) bool { return !exit.Stopped && exit.Code == 0 })
	why := explanation{"the task was not running when a new application master looked for it", "submit again; tony logs --master may say why the last one died"}
	if reason := m.cannotGoOn(o, adrift); reason != "" {
		verdict := api.Result{State: api.StateFailed, Reason: "the application master died", Failure: &api.Failure{Cause: reason, Remedy: why.remedy}}
		m.endEpoch(api.Ending{Verdict: verdict, Cause: api.ByFault, Since: o.began})
	}
	report(func(exit api.Exit) bool { return !exit.Stopped })
	for _, t := range adrift {
		c := cmp.Or(t.container, &container{task: t})
		if c.heard = o.began; o.saved.Ending != nil {
			c.heard = o.saved.Ending.Since // it may be what the epoch ended of
		}
		if m.state == stopping && (m.ending.Cause != "" || m.ending.Final || m.ending.Verdict.State != api.StateFailed) {
			m.end(t, api.StateFinished, api.NoCode)
		} else if m.fail(c, api.NoCode, why, api.ByFault); t.ended && t.container != nil && m.state < stopping {
			m.dismiss(c)
		}
	}
	report(func(api.Exit) bool { return true })
}

// cannotGoOn says why the gang must start again as a whole, if it must.
func (m *Machine) cannotGoOn(o *takeover, adrift []*task) string {
	for _, claim := range o.claims {
		if t := m.task(claim.Task); o.outdated && hasRun(claim) && (t == nil || t.spare || !t.opened || claim.Epoch > t.epoch) {
			return "the application master died, and its latest state was damaged"
		}
	}
	// A task can rejoin only a gang that has started.
	ofStage := func(tasks []*task) int {
		return len(slices.DeleteFunc(slices.Clone(tasks), func(t *task) bool { return t.spare || t.role.Stage != m.stage }))
	}
	if len(adrift) > 0 && !m.job.FCFS && ofStage(adrift) == ofStage(m.tasks) {
		return "the application master died while none of the tasks was running"
	}
	return ""
}
