package client

import (
	"context"
	"errors"
	"testing"

	"tony/conf"
	"tony/internal/api"
	"tony/yarnrpc"
)

// unanswering loses the answer to a launch.
type unanswering struct {
	manager
	killErr error
}

func (unanswering) launch(context.Context, api.Plan, api.File, api.File, delegation) error {
	return yarnrpc.ErrUnavailable
}

func (u unanswering) kill(context.Context, string, string) error { return u.killErr }

func TestOnlyAJobThatMayRunKeepsItsFolderAfterAFailedSubmission(t *testing.T) {
	t.Setenv("TONY_HOME", t.TempDir())
	for killErr, mayRun := range map[error]bool{nil: false, yarnrpc.ErrUnavailable: true} {
		c, err := OpenLocal()
		if err != nil {
			t.Fatal(err)
		}
		c.manager = unanswering{c.manager, killErr}
		s, err := c.Prepare(t.Context(), conf.Request{Settings: []conf.Property{{Name: "tony.worker.instances", Value: "1"}}, Command: []string{"true"}})
		if err != nil {
			t.Fatal(err)
		}
		_, err = s.Submit(t.Context(), SubmitOptions{})
		_, planErr := (&Job{cluster: c, id: s.ID}).loadPlan()
		if err == nil || errors.Is(err, ErrUnconfirmed) != mayRun || (planErr == nil) != mayRun {
			t.Errorf("with a kill that gives %v, the submission gives %v, and its plan %v", killErr, err, planErr)
		}
	}
}
