package yarn

import (
	"fmt"
	"testing"

	"tony/appmaster/core"
	"tony/conf"
	"tony/yarnrpc"
)

func TestASatisfiedAskNeverStandsAndAnOpenOneIsNotRepeated(t *testing.T) {
	c := &Cluster{roles: []conf.Role{{Name: "worker"}}, standing: []int{0}, held: map[string]yarnrpc.Container{}}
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
