package yarn

import (
	"fmt"
	"testing"

	"tony/appmaster/core"
	"tony/conf"
	"tony/yarnrpc"
)

func TestASatisfiedAskNeverStandsAndAnOpenOneIsNotRepeated(t *testing.T) {
	c := &Cluster{held: map[string]yarnrpc.Container{}}
	c.asks.reset(conf.Job{Roles: []conf.Role{{Name: "worker"}}})
	var spare []core.Container
	next := int64(0)
	for i, step := range []struct {
		missing, granted int
		want             string
	}{
		{4, 2, "counts [4], 0 released"},
		{2, 0, "counts [], 0 released"},
		{2, 3, "counts [], 0 released"},
		{0, 0, "counts [0], 1 released"},
		{0, 0, "counts [], 0 released"},
	} {
		demand := core.Demand{Missing: []int{step.missing}}
		request := c.request(demand, spare)
		counts := []int{}
		for _, ask := range request.Asks {
			counts = append(counts, ask.Count)
		}
		if got := fmt.Sprintf("counts %v, %d released", counts, len(request.Release)); got != step.want {
			t.Errorf("call %d: %s, want %s", i, got, step.want)
		}
		var allocation yarnrpc.Allocation
		for range step.granted {
			next++
			allocation.Granted = append(allocation.Granted, yarnrpc.Container{ID: yarnrpc.ContainerID{Number: next}, AskID: 1})
		}
		granted := c.accept(demand, allocation).Granted
		spare = granted[min(len(granted), step.missing):]
	}
}

func TestAPlacedAskIsSentOnceAndAgainOnlyIfRejected(t *testing.T) {
	var a asks
	a.reset(conf.Job{Roles: []conf.Role{{Name: "worker", Placement: &conf.Placement{}}, {Name: "ps"}}})
	send := func(want string, missing ...int) {
		t.Helper()
		plain, placed := a.due(missing)
		var got []string
		for _, ask := range placed {
			got = append(got, fmt.Sprint(ask.Count, " as ", ask.ID))
		}
		if a.sent(missing); fmt.Sprint(got) != want || len(plain) > 0 {
			t.Errorf("got %v and %v, want %s", got, plain, want)
		}
	}
	send("[3 as 1 1 as 2]", 3, 1)
	if role := a.answered(2, 1); role != "ps" {
		t.Errorf("the grant is for %q", role)
	}
	send("[]", 3, 0)
	a.answered(1, 2) // rejected
	send("[2 as 5]", 3, 0)
	send("[]", 0, 0)
	send("[1 as 10]", 3, 1) // a retry finds the workers' asks still standing
}
