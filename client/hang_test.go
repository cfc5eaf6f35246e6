package client_test

import (
	"os"
	"strings"
	"testing"

	"tony/client"
	"tony/conf"
	"tony/history"
)

func TestAHangThatEndsAJobIsNoTraining(t *testing.T) {
	check := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	cluster, err := client.OpenLocal()
	check(err)
	defer cluster.Close()
	submission, err := cluster.Prepare(t.Context(), conf.Request{Command: []string{"sleep", "600"}, Settings: []conf.Property{
		{Name: "tony.worker.instances", Value: "1"}, {Name: "tony.application.hang-timeout", Value: "2s"},
	}})
	check(err)
	job, err := submission.Submit(t.Context(), client.SubmitOptions{})
	check(err)
	s, err := job.Wait(t.Context())
	check(err)
	recorded, err := history.Read(os.DirFS(strings.TrimPrefix(s.History, "file://")))
	check(err)
	if run := recorded.Runs[0]; !strings.Contains(recorded.Reason, "hung") || run.Stalled.IsZero() || !run.Stalled.Before(run.Finished) {
		t.Errorf("%s: %+v", recorded.Reason, run)
	}
}
