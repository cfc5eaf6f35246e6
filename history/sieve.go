package history

import (
	"slices"
	"time"

	"tony/internal/api"
)

// Sieve tells news from the records that a new master only restates.
type Sieve struct {
	state *folder
	// epoch is that of the latest reset. Some were missed just before doubted, so tasks that had ended by then may have run again.
	epoch, doubted int
}

// NewSieve starts from the records of earlier masters.
func NewSieve(plan api.Plan, past []api.Record) *Sieve {
	s := &Sieve{state: plannedFolder(plan, time.Time{})}
	for _, r := range past {
		s.learn(r)
	}
	return s
}

// Sift returns the records that say something new.
func (s *Sieve) Sift(records []api.Record) (news []api.Record) {
	for _, r := range records {
		if !s.knows(r) {
			s.learn(r)
			news = append(news, r)
		}
	}
	return news
}

func (s *Sieve) learn(r api.Record) {
	if r.Kind == api.GangReset || r.Kind == api.TaskReset {
		if r.Epoch > s.epoch+1 {
			s.doubted = r.Epoch
		}
		s.epoch = max(s.epoch, r.Epoch)
	}
	s.state.apply(r)
}

func (s *Sieve) knows(r api.Record) bool {
	f := s.state
	var task Task
	if at, known := f.position[r.Task]; known {
		task = f.job.Tasks[at]
	}
	switch r.Kind {
	case api.GangReset, api.TaskReset:
		return r.Epoch <= s.epoch && s.repeats(r)
	case api.RoleResized:
		size, known := f.sizes[r.Task.Role]
		return known && size == r.Task.Index
	case api.TaskPlaced:
		at, known := f.latest[r.Container]
		if !known || task.Container != r.Container {
			return task.Container == r.Container // its run may be one of those omitted
		}
		run := f.job.Runs[at]
		return run.Name() == task.Name() && (!task.Ended() || run.Epoch >= s.doubted)
	case api.TaskRunning:
		return task.Status == api.StateRunning || task.Ended()
	case api.TaskEnded:
		return task.Ended() && (r.Container == "" || r.Container == task.Container)
	}
	return false
}

// repeats is false for a reset that only reuses a number, as a master does whose saved state is older than the history.
func (s *Sieve) repeats(reset api.Record) bool {
	f := s.state
	if slices.ContainsFunc(f.job.Restarts, func(r Restart) bool { return r.Epoch == reset.Epoch && r.Time.UnixMilli() == reset.Time.UnixMilli() }) {
		return true
	}
	for at := range f.current {
		task := f.job.Tasks[at]
		if (reset.Kind == api.GangReset || task.Name() == reset.Task.String()) && (task.Ended() || task.Status == api.StateRunning) {
			return false
		}
	}
	return true
}
