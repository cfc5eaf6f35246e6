package framework

import (
	"slices"
	"strconv"
	"strings"

	"tony/conf"
)

// seat is one process of one task.
type seat struct {
	Task
	job  conf.Job
	role conf.Role
	// local is the process's number within its container.
	local int
}

// rankedRoles are those that form a stage's collective, in rank order. Servers and sidecars take no part.
func rankedRoles(job conf.Job, stage conf.Stage) []conf.Role {
	return slices.DeleteFunc(slices.Clone(job.Roles), func(r conf.Role) bool {
		return r.Kind != conf.Tracked || r.Stage != stage || r.Name == conf.MasterRole || job.IsTensorBoard(r.Name) || worksAlone(job, r)
	})
}

// trainingRoles are those whose name gives them a part in some framework's training.
var trainingRoles = []string{"chief", "master", "head", "worker", "ps", "server", scheduler}

// worksAlone reports whether the others are told nothing of a role. An opportunistic one may never
// start. One that is colocated with a rank would be a second on its GPU, which NCCL refuses; that holds
// without GPUs too, so that a job keeps its shape when it is tried on CPUs.
func worksAlone(job conf.Job, role conf.Role) bool {
	return role.Opportunistic || (role.IsColocated() && job.Role(role.ColocateWith).Kind == conf.Tracked && !slices.Contains(trainingRoles, role.Name))
}

// firstRanked leads every framework whose ranks meet at rank 0.
func firstRanked(job conf.Job, stage conf.Stage) string {
	if roles := rankedRoles(job, stage); len(roles) > 0 {
		return roles[0].Name
	}
	return ""
}

// world is a stage's collective as one process sees it. A node is a container.
type world struct {
	leader      Member
	size, nodes int
	// rank and node mean nothing unless ranked is set.
	ranked     bool
	rank, node int
}

// world reports false if the stage has no collective.
func (s seat) world() (w world, exists bool) {
	roles := rankedRoles(s.job, s.role.Stage)
	for _, role := range roles {
		if role.Name == s.Role {
			w.ranked, w.rank, w.node = true, w.size+s.Index*role.Processes+s.local, w.nodes+s.Index
		}
		w.size += role.Instances * role.Processes
		w.nodes += role.Instances
	}
	if len(roles) > 0 {
		w.leader = s.Gang[roles[0].Name][0]
	}
	return w, len(roles) > 0
}

// DealDevices lists the ordinals of one rank's devices, dealt out in runs. With more ranks than devices, neighbouring ranks share one.
func DealDevices(count, rank, ranks int) string {
	var list []string
	first, next := rank*count/ranks, (rank+1)*count/ranks
	for ordinal := first; ordinal < min(count, max(first+1, next)); ordinal++ {
		list = append(list, strconv.Itoa(ordinal))
	}
	return strings.Join(list, ",")
}
