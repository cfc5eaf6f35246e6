package client

import (
	"context"
	"time"

	"tony/internal/api"
	"tony/internal/watch"
)

// Those who can be waited for in a launch.
const (
	ByTony = "tony"
	ByYARN = "YARN"
)

// Timing is one phase of a launch. Tasks pass through a phase together, so it lasts until the slowest has.
type Timing struct {
	// Phase is a name that stays the same between releases, and Description is for people.
	Phase       string `json:"phase"`
	Description string `json:"-"`
	// By is ByTony or ByYARN.
	By      string    `json:"by"`
	Began   time.Time `json:"began"`
	Seconds float64   `json:"seconds"`
	// Unfinished marks the phase in which the job ended.
	Unfinished bool `json:"unfinished,omitempty"`
}

// moments are when the phases of a launch ended, by the client's clock. Those still to come are zero.
type moments struct {
	prepared, staged, accepted, masterGranted, masterStarted time.Time
	asked, granted, started, ordered, running                time.Time
	// heard is when the master told its part.
	heard time.Time
}

type launchClock struct{ watch.Value[moments] }

func (l *launchClock) seeMasterGranted(now time.Time) {
	l.Update(func(m *moments) {
		if m.masterGranted.IsZero() {
			m.masterGranted = now
		}
	})
}

func (l *launchClock) hear(times api.LaunchTimes, now time.Time) {
	l.Update(func(m *moments) {
		if !m.heard.IsZero() {
			return
		}
		m.heard, m.masterStarted = now, now.Add(-times.Now)
		at := func(age time.Duration) time.Time {
			if age == 0 {
				return time.Time{}
			}
			return m.masterStarted.Add(age)
		}
		m.asked, m.granted, m.started, m.ordered, m.running = at(times.Asked), at(times.Granted), at(times.Started), at(times.Ordered), at(times.Running)
	})
}

// Timings splits the launch of a job that this handle submitted into phases. It waits until [Job.Watch]
// has heard that the first commands run. If ctx ends first, it returns the phases that are known.
func (j *Job) Timings(ctx context.Context) []Timing {
	if j.began.IsZero() {
		return nil
	}
	j.launch.Wait(ctx, func(m moments) bool { return !m.heard.IsZero() })
	m, _ := j.launch.Get()
	return m.timings(j.began, j.cluster.hadoop != nil)
}

func (m moments) timings(began time.Time, onYARN bool) (all []Timing) {
	cluster := ByTony
	if onYARN {
		cluster = ByYARN
	}
	if !m.masterStarted.IsZero() && (m.masterGranted.IsZero() || m.masterGranted.After(m.masterStarted)) {
		m.masterGranted = m.masterStarted // the client's polls missed it
	}
	for _, p := range []struct {
		name, by, description string
		end                   time.Time
	}{
		{"check", ByTony, "check the job, and look its files up in the cache", m.prepared},
		{"stage", ByTony, "upload what is new", m.staged},
		{"accept", cluster, "accept the job", m.accepted},
		{"grant-master", cluster, "grant the master's container", m.masterGranted},
		{"start-master", cluster, "fetch the master's files, and start it", m.masterStarted},
		{"ask", ByTony, "register the master, and ask for containers", m.asked},
		{"grant", cluster, "grant the tasks' containers", m.granted},
		{"start", cluster, "fetch the tasks' files, and start their executors", m.started},
		{"gather", ByTony, "prepare the tasks' folders, and gather their addresses", m.ordered},
		{"run", ByTony, "start the commands", m.running},
	} {
		t := Timing{Phase: p.name, Description: p.description, By: p.by, Began: began, Unfinished: p.end.IsZero()}
		switch {
		case t.Unfinished && m.heard.IsZero():
			return all
		case t.Unfinished:
			p.end = m.heard
		}
		// A phase can be over before the client hears that the one before it is.
		length := max(0, p.end.Sub(began))
		t.Seconds, began = length.Seconds(), began.Add(length)
		if all = append(all, t); t.Unfinished {
			break
		}
	}
	return all
}
