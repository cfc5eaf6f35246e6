package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"
	"sync/atomic"
	"time"

	"tony/history"
	"tony/internal/api"
	"tony/internal/link"
	"tony/internal/store"
	"tony/internal/watch"
)

// Job is the handle of one job. It is safe for concurrent use.
type Job struct {
	cluster *Cluster
	id      string
	// began is when the submission started, if this handle made it.
	began  time.Time
	launch launchClock

	plan atomic.Pointer[api.Plan]
	// heard says that the cluster has answered a wait, so that an outage is no wrong address.
	heard atomic.Bool
}

// ID returns the job's application id.
func (j *Job) ID() string { return j.id }

// loadPlan works only for the job's owner, and only until the job has ended.
func (j *Job) loadPlan() (*api.Plan, error) {
	if plan := j.heldPlan(); plan != nil {
		return plan, nil
	}
	dir, err := j.cluster.inStaging(jobsDir, j.id)
	if err != nil {
		return nil, err
	}
	data, err := fs.ReadFile(dir, api.PlanFile)
	if err != nil {
		return nil, err
	}
	var plan api.Plan
	if err := json.Unmarshal(data, &plan); err != nil {
		return nil, err
	}
	j.plan.Store(&plan)
	return &plan, nil
}

// historyDir finds the job's history folder, even if a portal has moved it.
func (j *Job) historyDir(s Status) (store.Path, error) {
	dir, err := j.firstHistoryDir(s)
	if err != nil || (s.State != "" && !s.Ended()) {
		return dir, err
	}
	if _, err := dir.Stat(); !errors.Is(err, fs.ErrNotExist) {
		return dir, err
	}
	places := []store.Path{dir.Join("..", "..", "finished")}
	if configured, _ := setting(j.cluster.hadoop, "tony.history.finished"); configured != "" {
		if place, err := j.cluster.stores.Resolve(configured); err == nil {
			places = append(places, place)
		}
	}
	for _, place := range slices.Backward(places) {
		if moved, err := history.Find(place, j.id, s.Finished); err == nil {
			return moved, nil
		}
	}
	return dir, nil
}

func (j *Job) readHistory(s Status) (dir store.Path, recorded history.Job, err error) {
	if dir, err = j.historyDir(s); err == nil {
		recorded, err = history.Read(dir)
	}
	return dir, recorded, err
}

// heldPlan is the plan if it has been read already, and so never waits for HDFS.
func (j *Job) heldPlan() *api.Plan { return j.plan.Load() }

// Page returns the address of the live page of a job that has just been submitted, or "" if
// there is none. YARN knows it at once, and a local master within moments.
func (j *Job) Page(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	for {
		s, err := j.cluster.manager.report(ctx, j.id)
		if err != nil || s.State != api.StateAccepted || j.cluster.hadoop != nil || watch.Sleep(ctx, 5*time.Millisecond) != nil {
			return cmp.Or(s.Page, s.futurePage)
		}
	}
}

// portalLink prefers the portal that the job was submitted with.
func (j *Job) portalLink() string {
	if plan := j.heldPlan(); plan != nil && plan.Job.PortalURL != "" {
		return plan.PortalPage()
	}
	return api.PortalPage(j.cluster.portalURL(), j.id)
}

// firstHistoryDir is where the master wrote. It asks the job's diagnostics, then its plan, then the configuration.
func (j *Job) firstHistoryDir(s Status) (store.Path, error) {
	c := j.cluster
	if s.History != "" {
		return c.stores.Resolve(s.History)
	}
	plan, err := j.loadPlan()
	if err == nil {
		return c.stores.Resolve(history.JobDir(plan.History, j.id))
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return store.Path{}, err
	}
	configured, err := setting(c.hadoop, "tony.history.location")
	if err != nil {
		return store.Path{}, err
	}
	root, err := c.historyRoot(configured, true)
	if err != nil {
		return store.Path{}, err
	}
	return c.stores.Resolve(history.JobDir(root.URI(), j.id))
}

func dial(plan *api.Plan, address string) *link.Client {
	return link.NewClient(ownerAccess(plan, address))
}

// hasRun reports whether a job has had a master, even if the cluster names none now.
func (j *Job) hasRun(s Status) bool {
	if s.State == Running || s.master != "" {
		return true
	}
	dir, err := j.firstHistoryDir(s)
	if err == nil {
		_, err = dir.Stat()
	}
	return err == nil
}

// tidy does what a master that was killed or crashed could not. It is best effort: the job's
// result must reach a user who cannot reach HDFS.
func (j *Job) tidy(s *Status) {
	if s.User != j.cluster.identity.User || s.concluded {
		return
	}
	if dir, err := j.historyDir(*s); err == nil && history.Seal(dir, s.State, s.Finished) == nil {
		s.History = dir.URI()
	}
	if plan, err := j.loadPlan(); err == nil {
		if staged, err := j.cluster.stores.Resolve(plan.Staged()); err == nil {
			_ = staged.RemoveAll()
		}
	}
}
