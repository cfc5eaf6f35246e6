package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"tony/internal/api"
	"tony/internal/localjob"
	"tony/internal/stage"
	"tony/internal/store"
	"tony/yarnrpc"
)

// cacheUsers implements [stage.Jobs] for one listing or prune, whose later surveys ask only of what is new.
type cacheUsers struct {
	cluster *Cluster
	dir     store.Path
	// reports has the first that was heard of each job. One that has ended since only keeps its entries a little longer.
	reports map[string]Status
	jobs    map[string]*Job
	listed  bool
	// outage is the manager's failure, after which it is not asked again.
	outage error
}

func (c *Cluster) cacheKeeper() (stage.Keeper, *cacheUsers, error) {
	home, err := c.inStaging()
	users := &cacheUsers{cluster: c, dir: home.Join(jobsDir), reports: map[string]Status{}, jobs: map[string]*Job{}}
	return stage.Keeper{Cache: stage.Cache{Dir: home.Join(cacheDir)}, JobsDir: users.dir, Jobs: users}, users, err
}

// job keeps a plan once it has been read.
func (u *cacheUsers) job(id string) *Job {
	if u.jobs[id] == nil {
		u.jobs[id] = &Job{cluster: u.cluster, id: id}
	}
	return u.jobs[id]
}

func (u *cacheUsers) Fates(ctx context.Context, ids []string) map[string]stage.Fate {
	if !u.listed && len(ids) > 0 {
		var jobs []Status
		jobs, u.outage = u.cluster.manager.list(ctx, Filter{Users: []string{u.cluster.identity.User}, States: stateGroups["ACTIVE"]})
		for _, s := range jobs {
			u.reports[s.ID] = s
		}
		u.listed = true
	}
	fates := map[string]stage.Fate{}
	for _, id := range ids {
		fates[id] = u.fate(ctx, id)
	}
	return fates
}

func (u *cacheUsers) fate(ctx context.Context, id string) stage.Fate {
	if _, err := yarnrpc.ParseApplicationID(id); err != nil {
		return stage.Cleared // it is no job's folder
	}
	local := u.cluster.hadoop == nil
	s, known := u.reports[id]
	if !known && u.outage == nil {
		var err error
		switch s, err = u.cluster.manager.report(ctx, id); {
		case errors.Is(err, ErrUnknownJob) && u.ranLocally(id) && u.lacks(id, api.PlanFile):
			return stage.Cleared
		case errors.Is(err, ErrUnknownJob):
			return stage.Unheard
		case err == nil:
			u.reports[id], known = s, true
		case errors.Is(err, yarnrpc.ErrUnavailable):
			u.outage = err
		}
	}
	switch {
	case !known || !s.Ended():
		return stage.Active
	case local && u.lacks(id, api.PlanFile):
		return stage.Cleared
	}
	return stage.Ended
}

// ranLocally is asked on a cluster too, whose home may be the same folder as this machine's.
func (u *cacheUsers) ranLocally(id string) bool { return !u.lacks(id, path.Dir(localjob.MasterLog)) }

func (u *cacheUsers) lacks(id, name string) bool {
	_, err := u.dir.Join(id, name).Stat()
	return errors.Is(err, fs.ErrNotExist)
}

func (u *cacheUsers) Planned(id string) (uris []string, known bool) {
	plan, err := u.job(id).loadPlan()
	if err != nil {
		return nil, false
	}
	for _, files := range plan.Files {
		for _, file := range files {
			uris = append(uris, file.URI)
		}
	}
	return uris, true
}

func (u *cacheUsers) Elsewhere(id string) bool {
	plan, err := u.job(id).loadPlan()
	if _, cutOff := errors.AsType[*json.SyntaxError](err); err != nil {
		return !cutOff && !errors.Is(err, fs.ErrNotExist) // no job is submitted without a whole plan
	}
	ours := u.cluster.hadoop
	if ours == nil || plan.Hadoop == nil {
		return (ours == nil) != (plan.Hadoop == nil)
	}
	return !slices.ContainsFunc(plan.Hadoop.ResourceManagers, func(address string) bool {
		return slices.Contains(ours.ResourceManagers, address)
	})
}

// Clear first seals the history, which only the plan may lead to. A local job's logs stay.
func (u *cacheUsers) Clear(id string) error {
	if s, known := u.reports[id]; known {
		u.job(id).tidy(&s)
	}
	if u.ranLocally(id) {
		return u.dir.Join(id, api.PlanFile).RemoveAll()
	}
	return u.dir.Join(id).RemoveAll()
}

func (u *cacheUsers) warnings(opaque []string) (warnings []string) {
	if u.outage != nil {
		warnings = append(warnings, fmt.Sprintf("every job that has a folder in %s counts as running: %v", u.dir.URI(), u.outage))
	}
	for _, id := range opaque {
		warnings = append(warnings, fmt.Sprintf("%s may need any entry, as it has no plan that can be read yet; if no older tony is submitting it, delete %s", id, u.dir.Join(id).URI()))
	}
	return warnings
}
