package appmaster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"tony/appmaster/core"
	"tony/internal/api"
	"tony/internal/checkpoint"
	"tony/internal/store"
	"tony/internal/watch"
)

const (
	// successorWait is how long, beyond YARN's expiry of a master, executors wait for the next to get a container.
	successorWait = 20 * time.Minute
	// unreadableLimit outlasts a DataNode's restart. After it, a checkpoint that cannot be read counts as damaged.
	unreadableLimit = 2 * time.Minute
	// looksPerSecond bounds what a whole job that has lost its master asks of the NameNode.
	looksPerSecond = 500
	// folderLease is how long a look at the job's folder vouches for this master. A successor takes longer to act.
	folderLease = 5 * time.Second
)

var errSuperseded = errors.New("another application master may have taken over, so this one leaves the job to it")

func (m *master) replaceable() bool { return m.plan.Hadoop != nil }

func (m *master) succession() api.Succession {
	if !m.replaceable() {
		return api.Succession{}
	}
	job := m.plan.Job
	interval := max(min(job.HeartbeatInterval, time.Second), time.Duration(job.TaskCount())*time.Second/looksPerSecond)
	return api.Succession{
		Folder: m.plan.Dir, Master: m.cluster.Self().Attempt, Limit: m.plan.MasterExpiry() + successorWait,
		LookInterval: min(interval, job.HeartbeatDeadline/3),
	}
}

// inherit returns the job as the last master left it, with what the cluster holds of it.
func (m *master) inherit(ctx context.Context, stores *store.Stores) (*core.Machine, error) {
	from := core.Inheritance{Master: m.cluster.Self().Attempt, Began: m.began}
	var damaged []string
	var unusable error
	var failingSince time.Time
	err := m.persevere(ctx, stores, "read the last one's state", func(dir store.Path) (err error) {
		from.Saved, damaged, err = (&checkpoint.Reader{Dir: dir, SkipUnreadable: !failingSince.IsZero() && time.Since(failingSince) > unreadableLimit}).Read()
		if errors.Is(err, checkpoint.ErrUnreadable) && failingSince.IsZero() {
			failingSince = time.Now()
		}
		if errors.Is(err, checkpoint.ErrDamaged) || errors.Is(err, checkpoint.ErrJobOver) {
			unusable, err = err, nil
		}
		return err
	})
	if err = cmp.Or(err, unusable); err != nil {
		return nil, fmt.Errorf("%w, in %s", err, m.plan.Dir)
	}
	if began := from.Saved.Began; !began.IsZero() && began.Before(from.Began) {
		from.Began = began
	}
	if from.Outdated = len(damaged) > 0; from.Outdated {
		m.note("warning: the last master's state is cut short or damaged in " + strings.Join(damaged, " and ") + ", so the one before is used")
	}
	// The core's patience with missing tasks must not run while the cluster has yet to list them.
	update, err := m.cluster.Allocate(ctx, core.Demand{Missing: make([]int, len(m.plan.Job.Roles))}, nil)
	if err != nil {
		return nil, err
	}
	machine := core.Resume(m.plan.Job, time.Now(), from)
	for _, e := range m.allocator.accept(answer{update: update, asked: time.Now()}) {
		machine.Step(time.Now(), e)
	}
	return machine, nil
}

func cannotInherit(err error) api.Result {
	return api.Result{State: api.StateFailed, Reason: "the application master died, and the next one could not take over", Failure: &api.Failure{
		Cause: err.Error(), Remedy: "submit again; a script that keeps checkpoints resumes from its last",
	}}
}

// awaitSuccessor returns when this master can no longer be sure that it is the job's only one. Its
// answers renew the executors' leases, so a master that is cut off with some of them must go. YARN
// starts no other within the expiry interval, and after that only the job's folder can tell.
func (m *master) awaitSuccessor(ctx context.Context, stores *store.Stores) error {
	expiry := m.plan.MasterExpiry()
	var vouched watch.Value[time.Time]
	superseded, supersede := context.WithCancelCause(ctx)
	defer supersede(nil)
	served := func() time.Time {
		at, _ := m.allocator.served.Get()
		return at
	}
	go func() {
		for reader := (checkpoint.Reader{}); watch.Sleep(superseded, max(storePause, time.Until(served().Add(expiry-folderLease)))) == nil; {
			dir, err := stores.Resolve(m.plan.Dir)
			if err != nil || time.Since(served()) < expiry-folderLease {
				continue
			}
			began := time.Now()
			reader.Dir = dir
			if c, _, err := reader.Read(); errors.Is(err, checkpoint.ErrJobOver) || c.Master > m.cluster.Self().Attempt {
				supersede(errSuperseded)
			} else if err == nil {
				vouched.Set(began)
			}
		}
	}()
	for {
		looked, _ := vouched.Get()
		left := max(time.Until(served().Add(expiry)), time.Until(looked.Add(folderLease)))
		if left <= 0 {
			return fmt.Errorf("neither the ResourceManager nor the job's folder answers: %w", errSuperseded)
		}
		if watch.Sleep(superseded, left) != nil {
			return context.Cause(superseded)
		}
	}
}
