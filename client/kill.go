package client

import (
	"context"
	"errors"
	"io"
	"syscall"
	"time"

	"tony/history"
	"tony/internal/api"
)

const (
	// masterSlack is what a master gets, beyond the tasks' grace period, to wind a job up.
	masterSlack = 45 * time.Second
	// The cluster gets deathNoticed to learn that a master has died, and successorPatience to start the next.
	deathNoticed      = 5 * time.Second
	successorPatience = 20 * time.Second
)

// Kill ends the job and waits for that. Tasks get their grace period if the master can be reached,
// or if its successor comes soon, and otherwise the cluster kills them. A job that has already ended is left as it is.
func (j *Job) Kill(ctx context.Context, reason string) (Status, error) {
	s, err := j.cluster.manager.report(ctx, j.id)
	if err != nil {
		return Status{}, err
	}
	if s.Ended() {
		j.tidy(&s)
		return s, nil
	}
	if plan, err := j.loadPlan(); err == nil && j.hasRun(s) {
		if s, err := j.killGently(ctx, plan, reason); err == nil && s.Ended() {
			return s, nil
		}
	}
	return j.ForceKill(ctx, reason)
}

// killGently asks each master that it meets, since one may die before it has saved the request.
// It gives up with a status that is not final.
func (j *Job) killGently(ctx context.Context, plan *api.Plan, reason string) (Status, error) {
	ctx, cancel := context.WithTimeout(ctx, plan.Job.StopGrace+masterSlack+successorPatience)
	defer cancel()
	var asked masterID
	lastInTouch := time.Now()
	return j.poll(ctx, func(string) {}, func(s Status) (Status, bool) {
		master := s.activeMaster()
		switch {
		case asked.address != "" && s.attempt == asked.attempt:
		case master.address == "":
			return s, time.Since(lastInTouch) > successorPatience
		default:
			if err := askToKill(ctx, plan, master.address, reason); err != nil {
				return s, !seemsDead(err) || time.Since(lastInTouch) > deathNoticed
			}
			asked = master
		}
		lastInTouch = time.Now()
		return s, false
	})
}

// seemsDead tells a master that has gone from one that this machine cannot reach.
func seemsDead(err error) bool {
	return errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

func askToKill(ctx context.Context, plan *api.Plan, address, reason string) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	master := dial(plan, address)
	defer master.Close()
	return master.Call(ctx, api.RouteKill, api.Kill{Reason: reason}, nil)
}

// ForceKill has the cluster end the job, with no grace period, and waits for that.
func (j *Job) ForceKill(ctx context.Context, reason string) (Status, error) {
	s, err := j.cluster.manager.report(ctx, j.id)
	if err != nil {
		return Status{}, err
	}
	if user := j.cluster.identity.User; s.User != user {
		reason += ", as " + user + ", and so without the grace period that only the job's owner can give"
	}
	// The plan is not fetched for this, since a forced kill must not wait for HDFS.
	if plan := j.heldPlan(); plan != nil {
		reason = api.JoinDiagnostics(reason, history.JobDir(plan.History, j.id))
	}
	if err := j.cluster.manager.kill(ctx, j.id, reason); err != nil {
		return Status{}, err
	}
	return j.Wait(ctx)
}
