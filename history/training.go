package history

import (
	"cmp"
	"slices"
	"time"
)

// Training sets the time in which commands trained against the time for which their containers were held.
// Both are summed over containers, leaving out the master's and those of sidecars.
type Training struct {
	// Share is Seconds over HeldSeconds.
	Share       float64 `json:"share"`
	Seconds     float64 `json:"seconds"`
	HeldSeconds float64 `json:"heldSeconds"`
	// ByGPU says that a container counts once for each of its GPUs, as it does in GPUHours.
	ByGPU bool `json:"byGPU"`
}

// Training returns nil if no container was held, or if the history is TonY's. What still runs counts until now.
func (j Job) Training(now time.Time) *Training {
	roles := map[string]Role{}
	for _, role := range slices.Backward(j.Roles) {
		roles[role.Name] = role
	}
	t := j.OmittedTraining
	t.ByGPU = j.trainsOnGPUs()
	for _, run := range j.Runs {
		t.add(run, roles[run.Role], t.ByGPU, now)
	}
	if !j.Timed || t.HeldSeconds <= 0 {
		return nil
	}
	t.Share = t.Seconds / t.HeldSeconds
	return &t
}

func (j Job) trainsOnGPUs() bool {
	return j.BorrowedFrom == "" && slices.ContainsFunc(j.Roles, func(r Role) bool { return r.GPUs > 0 && !r.Sidecar })
}

func (t *Training) add(run Run, role Role, byGPU bool, now time.Time) {
	weight := 1.0
	switch {
	case role.Sidecar || role.ColocateWith != "":
		return
	case byGPU:
		weight = float64(max(0, run.GPUs))
	}
	held := run.held(now)
	if t.HeldSeconds += weight * held.Seconds(); !run.Started.IsZero() {
		ran := min(held, cmp.Or(run.Stalled, run.Finished, now).Sub(run.Started))
		t.Seconds += weight * max(0, ran.Seconds()-run.PausedSeconds)
	}
}

// Released is when the run stopped holding its container, or is zero if it has not.
func (r Run) Released() time.Time { return cmp.Or(r.Reused, r.Finished) }

// Acquired is when the run began to hold its container.
func (r Run) Acquired() time.Time { return cmp.Or(r.Inherited, r.Placed) }

func (r Run) held(now time.Time) time.Duration {
	return max(0, cmp.Or(r.Released(), now).Sub(r.Acquired()))
}
