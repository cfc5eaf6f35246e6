package client

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"tony/internal/api"
	"tony/internal/link"
)

// ErrEnded means that a job, or the task that was asked for, is no longer running.
var ErrEnded = link.ErrEnded

// ownPlan returns the plan of a job that has not ended, which holds what it takes to call its master.
func (j *Job) ownPlan(s Status) (*api.Plan, error) {
	if s.Ended() {
		return nil, link.Ended(fmt.Sprintf("%s has ended: %s; tony logs shows its output", j.id, s.State))
	}
	if user := j.cluster.identity.User; s.User != user {
		return nil, fmt.Errorf("%s is %s's job, and only its owner can reach its tasks; you are %s", j.id, s.User, user)
	}
	plan, err := j.loadPlan()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is ending, or was not submitted by tony: %w", j.id, err)
	}
	return plan, err
}

// needMaster says why a job that has not ended cannot be called just now, if that is so.
func (j *Job) needMaster(s Status) error {
	switch {
	case s.activeMaster().address != "":
		return nil
	case j.hasRun(s):
		return fmt.Errorf("%s has no application master just now, though running tasks go on; try again once tony status shows it RUNNING", j.id)
	}
	return fmt.Errorf("%s has not started; tony status says what it is waiting for", j.id)
}

func ownerAccess(plan *api.Plan, address string) api.Access {
	return link.Secret(plan.Secret).Access(address, link.Owner)
}

// openSession returns a session that its executor has accepted, with reply. ctx ends the session too.
func openSession(ctx context.Context, access api.Access, request api.Session, reply any) (*session, error) {
	opened, err := link.Open(ctx, access, api.RouteSession, request)
	if err != nil {
		return nil, unreachable(access.Address, err)
	}
	s := &session{opened, context.AfterFunc(ctx, func() { _ = opened.Close() })}
	if err := s.AwaitAnswer(reply); err != nil {
		s.release()
		return nil, err
	}
	return s, nil
}

type session struct {
	*link.Session
	release func() bool
}

func (s *session) Close() error {
	s.release()
	return s.Session.Close()
}

var errUnreachable = errors.New("cannot reach the application master")

// unreachable explains a failed call, unless the master itself has.
func unreachable(address string, err error) error {
	if _, refused := errors.AsType[link.Refusal](err); err == nil || refused || errors.Is(err, link.ErrEnded) || errors.Is(err, link.ErrNoRoute) {
		return err
	}
	remedy := "use a machine that can reach the cluster's nodes, or have tony.port-range opened"
	if seemsDead(err) {
		remedy = "if it has just died, try again once it is replaced; otherwise " + remedy
	}
	return fmt.Errorf("%w at %s (%w); %s", errUnreachable, address, err, remedy)
}
