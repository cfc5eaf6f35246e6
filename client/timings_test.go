package client

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"tony/conf"
	"tony/internal/api"
)

func TestPhasesFollowEachOtherWhateverTheMastersClockSays(t *testing.T) {
	began := time.Now()
	at := func(seconds int) time.Time { return began.Add(time.Duration(seconds) * time.Second) }
	whole := api.LaunchTimes{Asked: time.Second, Granted: 3 * time.Second, Started: 6 * time.Second, Ordered: 7 * time.Second, Running: 8 * time.Second, Now: 10 * time.Second}
	for _, c := range []struct {
		name           string
		granted, heard int
		times          api.LaunchTimes
		want           string
	}{
		{"whole", 5, 19, whole, "check 1 stage 1 accept 2 grant-master 1 start-master 4 ask 1 grant 2 start 3 gather 1 run 1"},
		{"grant not seen", 0, 19, whole, "check 1 stage 1 accept 2 grant-master 5 start-master 0 ask 1 grant 2 start 3 gather 1 run 1"},
		{"slow acceptance", 5, 12, whole, "check 1 stage 1 accept 2 grant-master 0 start-master 0 ask 0 grant 1 start 3 gather 1 run 1"},
		{"no containers", 5, 19, api.LaunchTimes{Asked: time.Second, Now: 10 * time.Second}, "check 1 stage 1 accept 2 grant-master 1 start-master 4 ask 1 grant 9?"},
		{"no master", 5, 0, api.LaunchTimes{}, "check 1 stage 1 accept 2 grant-master 1"},
	} {
		var clock launchClock
		clock.Set(moments{prepared: at(1), staged: at(2), accepted: at(4)})
		if c.granted > 0 {
			clock.seeMasterGranted(at(c.granted))
			clock.seeMasterGranted(at(c.granted + 1))
		}
		if c.heard > 0 {
			clock.hear(c.times, at(c.heard))
			clock.hear(c.times, at(c.heard+1))
		}
		m, _ := clock.Get()
		var got []string
		for _, phase := range m.timings(began, true) {
			got = append(got, fmt.Sprint(phase.Phase, " ", phase.Seconds, map[bool]string{true: "?"}[phase.Unfinished]))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestASlowSchedulerPageIsWaitedForOnceConnected(t *testing.T) {
	asked, answer := make(chan struct{}), make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		close(asked)
		<-answer
		_, _ = w.Write([]byte(`{"scheduler": {"schedulerInfo": {"queueName": "root"}}}`))
	}))
	defer server.Close()
	page := (&yarnManager{hadoop: &conf.Hadoop{WebURLs: []string{server.URL}}}).prefetchSchedulerPage(t.Context())
	<-asked
	time.AfterFunc(connectGrace+connectGrace/2, func() { close(answer) })
	if got := page(); got == nil || got.QueueName != "root" {
		t.Errorf("got %+v", got)
	}
}
