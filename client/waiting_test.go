package client

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tony/conf"
	"tony/history"
	"tony/internal/api"
	"tony/yarnrpc"
)

func TestWhatARunningJobWaitsFor(t *testing.T) {
	plan := &api.Plan{Job: conf.Job{Roles: []conf.Role{
		{Name: "worker", Instances: 2, Kind: conf.Tracked},
		{Name: "fetch", Instances: 1, Kind: conf.Tracked, Stage: conf.Preparation},
		{Name: "cache", Instances: 1, Kind: conf.Untracked, Stage: conf.Preparation},
	}}}
	for statuses, want := range map[string]string{
		"NEW NEW NEW READY":                     "waiting for 1 of 2 containers from queue q",
		"NEW NEW READY READY":                   "waiting for tasks to download",
		"NEW NEW RUNNING RUNNING":               "waiting for fetch:0 to finish before asking for 2 containers",
		"NEW NEW SUCCEEDED RUNNING":             "waiting for 2 of 2 containers",
		"RUNNING RUNNING SUCCEEDED RUNNING":     "nothing",
		"RUNNING SUCCEEDED SUCCEEDED RUNNING":   "nothing",
		"SUCCEEDED RUNNING SUCCEEDED RUNNING":   "the chief has finished; waiting for worker:1",
		"SUCCEEDED SUCCEEDED SUCCEEDED RUNNING": "nothing",
		"FAILED RUNNING SUCCEEDED RUNNING":      "nothing",
		"NEW NEW FAILED RUNNING":                "nothing",
	} {
		job := history.Fold(*plan, history.Job{}.Started, nil)
		for i, status := range strings.Fields(statuses) {
			job.Tasks[i].Status = status
		}
		got := "nothing"
		if w := (progress{job, plan}).waiting("q"); w != nil {
			got = w.Summary
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s, want %s", statuses, got, want)
		}
	}
}

func TestATaskWhoseLaunchFailedWaitsForAnotherContainer(t *testing.T) {
	plan := &api.Plan{Job: conf.Job{FaultRetries: 1, Roles: []conf.Role{{Name: "worker", Instances: 1, Kind: conf.Tracked}}}}
	task := api.TaskID{Role: "worker"}
	job := history.Fold(*plan, history.Job{}.Started, []api.Record{
		{Kind: api.TaskPlaced, Task: task, Container: "c"}, {Kind: api.TaskEnded, Task: task, Container: "c", Status: Failed}})
	if w := (progress{job, plan}).withLaunchesRetried().waiting("q"); w == nil || w.For != ForContainers || job.Tasks[0].Status != Failed {
		t.Errorf("%+v, of %+v", w, job.Tasks)
	}
}

func TestAWaitForAnAvoidedNodeIsPutDownToIt(t *testing.T) {
	whole := yarnrpc.Resources{MemoryMB: 1024, VCores: 1}
	for name, c := range map[string]struct {
		job          history.Job
		usedOnOthers yarnrpc.Resources
		want         string
	}{
		"a launch failed there": {history.Job{Runs: []history.Run{{Task: history.Task{Status: Failed, Host: "bad"}}}}, whole, "avoided"},
		"a task was lost there": {history.Job{Restarts: []history.Restart{{Cause: "fault", Failure: &history.Failure{Host: "bad"}}}}, whole, "avoided"},
		"a task crashed there":  {history.Job{Restarts: []history.Restart{{Cause: "failure", Failure: &history.Failure{Host: "bad"}}}}, whole, unknownCause},
		"another node has room": {history.Job{Runs: []history.Run{{Task: history.Task{Status: Failed, Host: "bad"}}}}, yarnrpc.Resources{}, unknownCause},
	} {
		c.job.Roles, c.job.Tasks = []history.Role{{Name: "worker", Instances: 1, MemoryMB: 1024}}, []history.Task{{Role: "worker", Status: api.StateNew}}
		w := progress{Job: c.job}.waiting("q")
		survey{nodes: []yarnrpc.Node{{Address: "bad:1", Capacity: whole}, {Address: "good:1", Capacity: whole, Used: c.usedOnOthers}}}.explain(w, Status{})
		if len(w.Causes) != 1 || w.Causes[0].Kind != c.want || strings.Contains(w.Causes[0].Text, "on bad,") != (c.want == "avoided") {
			t.Errorf("%s: the causes are %v", name, w.Causes)
		}
	}
}

func TestAShortageIsClaimedExactlyWhenTheContainersDoNotFit(t *testing.T) {
	amounts := func(t *rapid.T, least int, most yarnrpc.Resources) yarnrpc.Resources {
		return yarnrpc.Resources{
			MemoryMB: rapid.IntRange(least, most.MemoryMB).Draw(t, "memory"), VCores: rapid.IntRange(least, most.VCores).Draw(t, "vcores"), GPUs: rapid.IntRange(0, most.GPUs).Draw(t, "gpus"),
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		whole := yarnrpc.Resources{MemoryMB: 8, VCores: 8, GPUs: 4}
		each, count := amounts(t, 1, whole), rapid.IntRange(1, 4).Draw(t, "count")
		var nodes pool
		placed := 0
		for range rapid.IntRange(1, 4).Draw(t, "nodes") {
			used := amounts(t, 0, whole)
			nodes.nodes = append(nodes.nodes, yarnrpc.Node{Capacity: whole, Used: used})
			for n := 1; used.MemoryMB+n*each.MemoryMB <= whole.MemoryMB && used.VCores+n*each.VCores <= whole.VCores && used.GPUs+n*each.GPUs <= whole.GPUs; n++ {
				placed++
			}
		}
		causes := nodes.shortage(Need{Role: "worker", Count: count, MemoryMB: each.MemoryMB, VCores: each.VCores, GPUs: each.GPUs, instances: count})
		if (len(causes) > 0) != (placed < count) {
			t.Fatalf("%d of %d fit, and the causes are %v", placed, count, causes)
		}
	})
}

func TestNoCauseIsClaimedWithoutFigures(t *testing.T) {
	whole := yarnrpc.Resources{MemoryMB: 8192, VCores: 4}
	full, empty := yarnrpc.Node{Capacity: whole, Used: whole}, yarnrpc.Node{Capacity: whole, Labels: []string{"fast"}}
	overbooked := yarnrpc.Node{Capacity: whole, Used: yarnrpc.Resources{VCores: 6}}
	reserving := yarnrpc.Report{Reserved: whole}
	for name, c := range map[string]struct {
		survey
		label   string
		planned bool
		want    string
	}{
		"only a labelled node is free":       {survey{nodes: []yarnrpc.Node{full, empty}, labelKnown: true}, "", true, "memory"},
		"that label is the queue's":          {survey{nodes: []yarnrpc.Node{full, empty}, labelKnown: true, defaultLabel: "fast"}, "", true, unknownCause},
		"another's job may have that label":  {survey{nodes: []yarnrpc.Node{full, empty}, labelKnown: true}, "", false, unknownCause},
		"the labelled nodes are gone":        {survey{nodes: []yarnrpc.Node{full}}, "fast", true, "label"},
		"the scheduler does not count cores": {survey{nodes: []yarnrpc.Node{overbooked}}, "", true, unknownCause},
		"another job has a reservation":      {survey{nodes: []yarnrpc.Node{empty}, running: []yarnrpc.Report{reserving}}, "fast", true, "reserved"},
	} {
		w := Waiting{Needs: []Need{{Role: "worker", Count: 1, MemoryMB: 1024, VCores: 1, Label: c.label, instances: 1, planned: c.planned}}}
		if c.explain(&w, Status{}); len(w.Causes) != 1 || w.Causes[0].Kind != c.want {
			t.Errorf("%s: the causes are %v", name, w.Causes)
		}
	}
}

func TestDiagnosticsThatAreNotKnownAreQuoted(t *testing.T) {
	w := waitingForMaster(Status{State: api.StateAccepted, Diagnostics: "Something\nnew."}, nil)
	if got := w.Details(); got != "\n  cause:  YARN says: Something new." {
		t.Errorf("got %q", got)
	}
}

func TestTheCulpritIsKnownWithoutHistory(t *testing.T) {
	for _, task := range []string{"worker:1", ""} {
		result := api.Result{Reason: "it failed", Failure: &api.Failure{Task: task, Cause: "code 1", Stderr: "a\n  task: b failed first"}}
		if got := (Status{Diagnostics: result.Summary()}).Culprit(); got != task {
			t.Errorf("got %q, want %q", got, task)
		}
	}
}
