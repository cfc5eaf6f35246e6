package appmaster

import (
	"context"
	"sync"
	"time"

	"tony/appmaster/core"
	"tony/conf"
	"tony/internal/api"
)

// gaugeResolution is the time since a role's latest start over that between two of its gauges. So a day's run has about 80.
const gaugeResolution = 10

// accountant follows how the job uses its GPUs: for history while the tasks run, and for the site's policy.
type accountant struct {
	mu       sync.Mutex
	idleness *idleness
	interval time.Duration
	epoch    int
	// gauges has the roles that hold GPUs.
	gauges map[string]*gauge
}

// gauge has what each of a role's running tasks has used so far.
type gauge struct {
	usage           map[int]api.Usage
	began, recorded time.Time
	// fresh says that a task has been measured since the last record.
	fresh bool
}

// newAccountant returns nil for a job that has nothing to account for.
func newAccountant(job conf.Job) *accountant {
	if job.HeldGPUs() == 0 {
		return nil
	}
	a := &accountant{idleness: newIdleness(job), interval: job.Sampling.Interval, gauges: map[string]*gauge{}}
	for _, role := range job.Roles {
		if job.HeldBy(role) > 0 {
			a.gauges[role.Name] = &gauge{usage: map[int]api.Usage{}}
		}
	}
	return a
}

func (a *accountant) add(task api.TaskID, reading api.Reading, now time.Time) {
	if a == nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.idleness.sample(task, reading.Sample.GPUs, now)
	if g := a.gauges[task.Role]; g != nil && a.idleness.holders[task] != nil {
		g.usage[task.Index], g.fresh = reading.Usage, g.fresh || reading.Usage.GPUUtilization.Measured()
	}
}

// account is for the event loop, so that nothing is recorded after the job's end.
func (m *master) account(ctx context.Context, ready core.Ready) {
	if m.accountant == nil || ready.Result != nil {
		return
	}
	records, ruling := m.accountant.review(ready, time.Now())
	m.chronicle.record(records...)
	if ruling.warning != "" {
		m.note(ruling.warning)
	}
	if ruling.stop != "" {
		go m.post(ctx, core.Kill{Reason: ruling.stop})
	}
}

func (a *accountant) review(ready core.Ready, now time.Time) (records []api.Record, _ ruling) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, r := range ready.Records {
		a.follow(r, now)
	}
	for role, g := range a.gauges {
		if g.fresh && now.Sub(g.recorded) >= max(a.interval, now.Sub(g.began)/gaugeResolution) {
			if g.recorded, g.fresh = now, false; g.mean().GPUUtilization.Measured() {
				records = append(records, api.Record{Time: now, Kind: api.GPUsGauged, Task: api.TaskID{Role: role}, Usage: g.mean()})
			}
		}
	}
	ruling := a.idleness.review(ready.Demand.Missing, now)
	if ruling.record != nil {
		records = append(records, *ruling.record)
	}
	for i := range records {
		records[i].Epoch = a.epoch
	}
	return records, ruling
}

func (a *accountant) follow(r api.Record, now time.Time) {
	a.idleness.follow(r)
	a.epoch = max(a.epoch, r.Epoch)
	switch g := a.gauges[r.Task.Role]; {
	case r.Kind == api.GangReset || r.Kind == api.GangStarted:
		for _, g := range a.gauges {
			g.usage, g.began = map[int]api.Usage{}, now
		}
	case g == nil:
	case r.Kind == api.TaskPlaced || r.Kind == api.TaskRunning:
		g.began = now
	case r.Kind == api.TaskEnded || r.Kind == api.TaskReset:
		delete(g.usage, r.Task.Index)
	}
}

// mean weighs each task by the share of its time that was measured.
func (g *gauge) mean() *api.Usage {
	var peak, sum, covered float64
	for _, u := range g.usage {
		if u.GPUUtilization.Measured() {
			peak, sum, covered = max(peak, u.GPUUtilization.Max), sum+u.GPUUtilization.Avg*(1-u.GPUGaps), covered+1-u.GPUGaps
		}
	}
	mean := new(api.Tally).Usage()
	if covered > 0 {
		mean.GPUUtilization, mean.GPUGaps = api.Figure{Max: peak, Avg: sum / covered}, max(0, 1-covered/float64(len(g.usage)))
	}
	return &mean
}
