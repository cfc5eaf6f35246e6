package core

import (
	"cmp"
	"slices"
	"time"

	"tony/internal/api"
)

// blameWindow is how far apart two failures can be and still count as one event.
const blameWindow = 10 * time.Second

// A crash takes its peers down with it, and their reports can arrive first. So failures are
// ranked by what they look like, and only then by time.
const (
	rankPortLost = iota
	rankOwnFault
	rankDiedSilently
	rankRaisedThenStopped
	rankVictim
)

// suspect is a failure that may have caused the job's.
type suspect struct {
	failure *api.Failure
	// at is when the task is known to have died, and noticed when its failure was settled.
	at, noticed time.Time
	rank        int
}

func (c *container) failure(why explanation) *api.Failure {
	f := &api.Failure{Task: c.task.id.String(), Host: c.Host, Container: c.ID, Cause: why.cause, Remedy: why.remedy}
	if c.exit != nil {
		f.Stderr = c.exit.Stderr
	}
	return f
}

func (m *Machine) suspectFailed(c *container, failure *api.Failure, portLost bool) {
	s := suspect{failure: failure, at: m.now, noticed: m.now, rank: rankOwnFault}
	switch {
	case portLost:
		s.rank = rankPortLost
	case !c.interrupted.IsZero():
		s.at = c.interrupted
	case c.exit == nil:
		s.rank = rankDiedSilently
	case c.exit.LostPeer() || (c.exit.Stopped && c.exit.SaveError != ""):
		s.rank = rankVictim
	}
	m.suspects = append(m.suspects, s)
}

// suspectStopped catches a task that had crashed, but was slower to exit than its victim.
func (m *Machine) suspectStopped(c *container, exit api.Exit) {
	if exit.Raised() {
		why := explanation{"the command raised an error, and was stopped while it was exiting", readStderr}
		m.suspects = append(m.suspects, suspect{c.failure(why), m.now, m.now, rankRaisedThenStopped})
	}
}

func (m *Machine) blame() (suspect, bool) {
	near := slices.DeleteFunc(slices.Clone(m.suspects), func(s suspect) bool { return s.noticed.Before(m.blameAround.Add(-blameWindow)) })
	if len(near) == 0 {
		return suspect{}, false
	}
	return slices.MinFunc(near, func(a, b suspect) int { return cmp.Or(cmp.Compare(a.rank, b.rank), a.at.Compare(b.at)) }), true
}
