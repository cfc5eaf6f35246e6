package core

import (
	"cmp"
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
	// lodgers has, by host, those that have reported.
	lodgers map[string][]string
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
		lodgers: map[string][]string{},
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
		if t := m.task(f.Record.Task); t != nil && t.role.Opportunistic {
			m.tally(t, f.Record)
			t.retired = true
		} else if t != nil && !t.spare {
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
		if t.spare && (m.counts.unsized == 0 || t.role.Opportunistic) && !t.role.IsColocated() {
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
		for _, id := range o.lodgers[e.Container.ID] {
			o.match(id)
		}
	case Reported:
		e.Report.Lodging = nil // the next report repeats it, when the lodgers are known
		if host, _, lodged := api.SplitLodgerID(e.Container); lodged && !slices.Contains(o.lodgers[host], e.Container) {
			o.lodgers[host] = append(o.lodgers[host], e.Container)
		}
		if _, again := o.claims[e.Container]; !again { // a large job's executors take a while to get through
			o.latest = later(o.latest, m.now.Add(min(leastTakeover, m.job.HeartbeatDeadline/5)))
		}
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
	if host, _, lodged := api.SplitLodgerID(id); lodged && claimed && o.held[host].ID != "" {
		o.held[id] = Container{ID: id, Host: o.held[host].Host} // the cluster knows only its host
	}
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
