package framework

import (
	"slices"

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
		return r.Kind != conf.Tracked || r.Stage != stage || r.Name == conf.MasterRole || job.IsTensorBoard(r.Name)
	})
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
