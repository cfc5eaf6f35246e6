package main

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"tony/client"
	"tony/history"
)

func TestHundredsOfRestartsFitOnAScreen(t *testing.T) {
	at := func(minute int) time.Time { return time.Date(2030, 1, 1, 0, minute, 0, 0, time.Local) }
	s := client.Status{
		Replacements: []history.Replacement{{Time: at(301), Attempt: 2, Host: "n2", FormerHost: "n1"}},
		Elastic:      []client.ElasticRole{{Role: "worker", Instances: 3, Target: 4}, {Role: "reader", Instances: 1}},
		Training:     &history.Training{Share: 0.9999, ByGPU: true},
	}
	for i := range 300 {
		s.Restarts = append(s.Restarts, history.Restart{Time: at(i), Cause: "fault", LostSeconds: new(75.4),
			Failure: &history.Failure{Task: "worker:2", Host: "n7", Cause: "its node was lost\nYARN says more"}})
	}
	s.Restarts = append(s.Restarts, history.Restart{Time: at(302), Cause: "failure", Task: "board:0", Reason: strings.Repeat("é", 200)})
	lines := strings.Split(palette(false).table(append(append(recoveryFacts(s), nil), restartRows(false, s)...)), "\n")
	want := `restarts:  301 (fault: 300, failure: 1)
master:    replaced 1 time
size:      worker runs with 3 tasks, below its target of 4; it grows when containers arrive
size:      reader runs with 1 task
training:  99.9% of the time for which GPUs were held

RESTART  TIME                 CAUSE    TASK           HOST  LOST   REASON
300      2030-01-01 04:59:00  fault    worker:2       n7    1m15s  its node was lost
-        2030-01-01 05:01:00  master   -              n1    -      application master 2 took over, on n2
301      2030-01-01 05:02:00  failure  board:0 alone  -     -      ` + strings.Repeat("é", 97) + `...
and 292 before these, which --json lists
`
	if diff := cmp.Diff(want, strings.Join(append(lines[:7], lines[14:]...), "\n")); diff != "" {
		t.Error(diff)
	}
}
