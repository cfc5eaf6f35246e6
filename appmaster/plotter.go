package appmaster

import (
	"sync"
	"time"

	"tony/conf"
	"tony/internal/api"
)

const (
	// maxPlotted is how many tasks have a series. Every task has its totals.
	maxPlotted = 64
	// resolution is the job's age over the time between two points. So a task has about 400 after a day, and 750 after a year.
	resolution = 60
)

// plotter thins samples out into points for charts.
type plotter struct {
	chronicle *chronicle

	mu     sync.Mutex
	traces map[api.TaskID]*trace
}

// trace holds the samples since a task's last point.
type trace struct {
	tally               api.Tally
	plotted, lastSample time.Time
}

// newPlotter takes the first tasks of each role in turn.
func newPlotter(job conf.Job, c *chronicle) *plotter {
	p := &plotter{chronicle: c, traces: map[api.TaskID]*trace{}}
	for index := range maxPlotted {
		for _, role := range job.Roles {
			if index < role.Instances && len(p.traces) < maxPlotted {
				p.traces[api.TaskID{Role: role.Name, Index: index}] = &trace{}
			}
		}
	}
	return p
}

// add goes by the master's clock, as the rest of history does.
func (p *plotter) add(task api.TaskID, sample api.Sample, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.traces[task] == nil && len(p.traces) < maxPlotted {
		p.traces[task] = &trace{} // its role has grown
	}
	if t := p.traces[task]; t != nil {
		a, _ := p.chronicle.Get()
		t.tally.Add(sample)
		if t.lastSample = now; now.Sub(t.plotted) >= now.Sub(a.began)/resolution {
			p.plot(task, t)
		}
	}
}

// flush plots what tasks used since their last points, which is what led up to their ends.
func (p *plotter) flush(ended []api.Record) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, r := range ended {
		if t := p.traces[r.Task]; r.Kind == api.TaskEnded && t != nil && t.lastSample.After(t.plotted) {
			p.plot(r.Task, t)
		}
	}
}

func (p *plotter) plot(task api.TaskID, t *trace) {
	point := taskPoint{task.String(), t.tally.Point(t.lastSample)}
	t.tally, t.plotted = api.Tally{}, t.lastSample
	p.chronicle.Update(func(a *annals) { a.points = append(a.points, point) })
}
