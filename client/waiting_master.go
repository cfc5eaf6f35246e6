package client

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tony/conf"
	"tony/internal/api"
	"tony/yarnrpc"
)

// awaitsRoom is what both schedulers say of a master that no limit on masters holds back.
const awaitsRoom = "waiting for resources to be assigned for AM"

// masterCauses reads the words of the capacity scheduler and the fair scheduler. The first that fits counts.
var masterCauses = []struct {
	sign string
	// limit, if set, is the name before a figure in the diagnostics that is worth giving.
	limit string
	Cause
}{
	{"Queue's AM resource limit exceeded", "Queue Resource Limit for AM", Cause{"master-limit", "other jobs' masters fill the share of the queue that masters may have",
		"wait for a job in the queue to end, use another queue, or lower tony.am.memory; an administrator can raise maximum-am-resource-percent"}},
	{"User's AM resource limit exceeded", "User AM Resource Limit of the queue", Cause{"user-master-limit", "this user's other masters fill the share of the queue that one user's masters may have",
		"end one of those jobs, use another queue, or lower tony.am.memory"}},
	{"exceeds maximum AM resource allowed", "", Cause{"master-limit", "the master does not fit in the share of the queue that masters may have",
		"wait for a job in the queue to end, use another queue, or lower tony.am.memory; an administrator can raise maxAMShare"}},
	{"maximum limit of runnable applications", "", Cause{"job-limit", "the user or the queue already runs as many jobs as it may",
		"wait for one of them to end, or use another queue"}},
	{"exceeds current queue or its parents maximum resource allowed", "", Cause{"queue-limit", "the queue, or one above it, is at its maximum", queueRemedy}},
	{"cluster resource is empty", "", Cause{"no-nodes", "the cluster has no running node for this queue", "check the NodeManagers with tony doctor"}},
	{"waiting for AM container to be launched", "", Cause{"starting", "the master has its container, and YARN is starting it", ""}},
	{"waiting for AM container to Register", "", Cause{"starting", "the master has its container, and the node is downloading and starting it", ""}},
}

// waitingForMaster describes a job that the cluster does not count as running. The plan may be nil.
func waitingForMaster(s Status, plan *api.Plan) *Waiting {
	w := &Waiting{For: ForMaster, Summary: fmt.Sprintf("waiting in queue %s for the application master to start", s.Queue)}
	if s.State != api.StateAccepted {
		w.Summary = "waiting for the ResourceManager to accept the job"
	}
	for _, known := range masterCauses {
		if !strings.Contains(s.Diagnostics, known.sign) {
			continue
		}
		cause := known.Cause
		if limit, asked := memoryAfter(s.Diagnostics, known.limit), memoryAfter(s.Diagnostics, "AM Resource Request"); known.limit != "" && limit > 0 && asked > 0 {
			cause.Text += fmt.Sprintf("; that share is %s, and this master asks for %s", conf.FormatMemory(limit), conf.FormatMemory(asked))
		}
		w.Causes = []Cause{cause}
		return w
	}
	switch {
	case strings.Contains(s.Diagnostics, awaitsRoom) && plan != nil:
		job := plan.Job
		w.Needs = []Need{{
			Role: conf.MasterRole, Count: 1, MemoryMB: job.Master.MemoryMB, VCores: job.Master.VCores, GPUs: job.Master.GPUs,
			Label: cmp.Or(job.MasterLabel, job.NodeLabel), instances: 1, planned: true,
		}}
	case s.Diagnostics != "":
		w.Causes = []Cause{{Kind: unknownCause, Text: "YARN says: " + strings.Join(strings.Fields(s.Diagnostics), " ")}}
	}
	return w
}

// masterRemedy follows YARN's account of a job whose last master died. One that YARN rejected had none.
func masterRemedy(r yarnrpc.Report) string {
	if r.Attempt < 1 {
		return ""
	}
	remedy := "read why it died with tony logs --master " + r.ID.String()
	if strings.Contains(r.Diagnostics, "memory limit") {
		remedy = "raise tony.am.memory"
	}
	return "\n  try:    " + remedy + "; tony.am.max-attempts says how many masters may die within ten minutes, up to the cluster's own limit"
}

// memoryAfter reads the first number of "NAME = <memory:2048, vCores:1>", or returns 0.
func memoryAfter(diagnostics, name string) int {
	_, rest, _ := strings.Cut(diagnostics, name+" = <memory:")
	digits, _, _ := strings.Cut(rest, ",")
	mb, err := strconv.Atoi(digits)
	if err != nil {
		return 0
	}
	return mb
}

// kinds is what must change for a wait to be worth explaining again.
func (w Waiting) kinds() string {
	kinds := []string{w.For}
	for _, cause := range w.Causes {
		kinds = append(kinds, cause.Kind)
	}
	return strings.Join(slices.Compact(kinds), " ")
}
