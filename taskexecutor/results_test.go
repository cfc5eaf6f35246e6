package taskexecutor

import (
	"context"
	"testing"

	"tony/internal/api"
)

func TestNoSuccessWithoutItsResultsOnceTheLeaseHasEnded(t *testing.T) {
	lapsed, end := context.WithCancel(t.Context())
	end()
	for _, exit := range []api.Exit{{}, {Code: 1}, {Stopped: true}, {TimedOut: true}} {
		e := &executor{}
		e.ticket.Output, e.workdir.results = t.TempDir(), t.TempDir()
		create(t, e.workdir.results, "model")
		e.reportExit(lapsed, api.Order{}, exit)
		r, _ := e.report.Get()
		if succeeded := exit.Code == 0 && !exit.Stopped && !exit.TimedOut; (r.Exit.SaveError != "") != succeeded || (r.Note == "") != succeeded {
			t.Errorf("%+v is reported as %+v, with the note %q", exit, r.Exit, r.Note)
		}
	}
}
