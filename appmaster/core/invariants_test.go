package core

import (
	"tony/conf"
	"tony/internal/api"
	"tony/internal/framework"
)

// invariants follows a job from the outside, by its events and decisions alone.
type invariants struct {
	w     *world
	epoch int
	// unanswered holds grants that have been neither started nor released.
	unanswered map[string]bool
	// open holds started containers that are neither known to be gone nor ordered killed.
	open       map[string]bool
	registered map[string]int
	versions   map[string]int
	statuses   map[api.TaskID]string
	placed     map[string]int
	commands   map[api.TaskID]*simContainer
	fatal      bool
}

func newInvariants(w *world) invariants {
	return invariants{
		w: w, unanswered: map[string]bool{}, open: map[string]bool{}, registered: map[string]int{}, versions: map[string]int{},
		statuses: map[api.TaskID]string{}, placed: map[string]int{}, commands: map[api.TaskID]*simContainer{},
	}
}

func (v *invariants) require(holds bool, format string, args ...any) {
	if !holds {
		v.w.t.Helper()
		v.w.t.Fatalf("at %s: "+format, append([]any{v.w.now.Sub(start)}, args...)...)
	}
}

func (v *invariants) saw(e Event) {
	switch e := e.(type) {
	case Allocated:
		v.unanswered[e.Container.ID] = true
	case Completed:
		delete(v.open, e.Container)
	case Reported:
		if e.Report.Phase == api.Registered {
			v.registered[e.Container] = max(v.registered[e.Container], e.Report.Epoch+1)
		}
		if e.Report.Phase == api.Left {
			delete(v.open, e.Container)
		}
	}
}

func (v *invariants) decided(r Ready) {
	for _, l := range r.Start {
		v.require(v.unanswered[l.Container.ID], "%s is started twice", l.Container.ID)
		delete(v.unanswered, l.Container.ID)
		v.open[l.Container.ID] = true
	}
	for _, c := range r.Release {
		if delete(v.unanswered, c.ID); v.open[c.ID] { // its grant was void
			delete(v.open, c.ID)
			v.placed[c.Role]--
		}
	}
	for _, c := range r.Stop {
		delete(v.open, c.ID)
	}
	v.require(len(v.unanswered) == 0, "grants are neither used nor released: %v", v.unanswered)
	for _, record := range r.Records {
		v.recorded(record)
	}
	for _, o := range r.Orders {
		version := api.Order{Epoch: o.Epoch, Action: o.Action}.Version()
		v.require(version > v.versions[o.Container], "the order of %s goes back, or is repeated", o.Container)
		v.versions[o.Container] = version
		if o.Action == api.Run {
			leader := framework.Leader(v.w.job, v.w.job.Role(v.w.nodes[o.Container].task.Role).Stage)
			v.require(leader == "" || len(o.Gang[leader]) > 0, "%s runs without its leader's address", o.Container)
			v.require(v.registered[o.Container] == o.Epoch+1, "%s runs without having registered in epoch %d", o.Container, o.Epoch)
		}
	}
	for i, role := range v.w.job.Roles {
		missing := r.Demand.Missing[i]
		v.require(missing == 0 || missing+v.placed[role.Name] == role.Instances, "%s has %d and wants %d more", role.Name, v.placed[role.Name], missing)
		v.require(missing == 0 || v.succeededBefore(role.Stage), "%s is asked for before the earlier stages have succeeded", role.Name)
		v.require(missing == 0 || !v.fatal, "containers are wanted after the chief has failed")
	}
	v.require(r.WakeAt.IsZero() || !r.WakeAt.Before(v.w.now), "a deadline has passed unheeded")
	if r.Result != nil {
		v.ended(*r.Result)
	}
}

func (v *invariants) recorded(r api.Record) {
	job := v.w.job
	switch r.Kind {
	case api.TaskPlaced:
		v.placed[r.Task.Role]++
	case api.GangStarted:
		for _, role := range job.Roles {
			due := v.succeededBefore(role.Stage)
			v.require(!due || v.placed[role.Name] == role.Instances, "the barrier opens with %d of %s", v.placed[role.Name], role.Name)
			v.require(due || v.placed[role.Name] == 0, "%s is placed before its stage", role.Name)
		}
		v.require(!v.fatal, "the barrier opens after the chief has failed")
	case api.TaskEnded:
		v.require(v.statuses[r.Task] == "", "%s ends twice", r.Task)
		v.statuses[r.Task] = r.Status
		v.fatal = v.fatal || (r.Status == api.StateFailed && job.IsChief(r.Task.Role, r.Task.Index))
	case api.GangReset:
		v.require(len(v.statuses) == job.TaskCount(), "a new epoch begins before every task has ended")
		v.require(r.Epoch == v.epoch+1 && r.Epoch <= maxPortRetries+job.Retries, "epoch %d follows %d", r.Epoch, v.epoch)
		v.epoch, v.fatal = r.Epoch, false
		clear(v.statuses)
		clear(v.placed)
	}
}

func (v *invariants) succeededBefore(stage conf.Stage) bool {
	for _, role := range v.w.job.Roles {
		for index := 0; index < role.Instances && role.Stage < stage && role.Kind == conf.Tracked; index++ {
			if v.statuses[api.TaskID{Role: role.Name, Index: index}] != api.StateSucceeded {
				return false
			}
		}
	}
	return true
}

func (v *invariants) commandStarts(c *simContainer) {
	if old := v.commands[c.task]; old != nil && old != c {
		v.require(old.gone || old.report.Phase >= api.Exited, "two copies of %s run at once", c.task)
	}
	v.commands[c.task] = c
}

func (v *invariants) ended(result api.Result) {
	w := v.w
	v.require(len(v.open) == 0, "the job ends with containers left: %v", v.open)
	v.require(len(v.statuses) == w.job.TaskCount(), "the job ends with %d task results", len(v.statuses))
	switch result.State {
	case api.StateSucceeded:
		v.require(!v.fatal, "the job succeeds although its chief failed")
		for task, status := range v.statuses {
			if w.job.Role(task.Role).Kind == conf.Tracked && status != api.StateSucceeded {
				v.require(status == api.StateFailed && w.job.OnWorkerFailure == conf.Tolerate, "the job succeeds with %s %s", task, status)
				v.require(result.Reason != "" && result.Failure != nil, "the job succeeds with no word of %s", task)
			}
		}
	case api.StateFailed:
		v.require(w.faults > w.job.Retries, "the job fails after %d faults: %s", w.faults, result.Summary())
		v.require(result.Failure != nil && result.Failure.Cause != "" && result.Failure.Remedy != "", "the job fails without a cause and a remedy")
	default:
		v.require(result.State == api.StateKilled && w.killSent, "the job ends %q", result.State)
	}
}
