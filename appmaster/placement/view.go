package placement

import (
	"cmp"
	"slices"

	"tony/conf"
)

// Node is a running NodeManager.
type Node struct {
	Host, Label    string
	Capacity, Used conf.Size
}

// View is the cluster at one moment. What it counts as used must not include a grant that the [Demand] lacks.
type View struct {
	Nodes []Node
	// DefaultLabel is the queue's.
	DefaultLabel string
	// MemoryOnly says that the scheduler counts no other resource.
	MemoryOnly bool
	// GrainMB is the multiple to which the scheduler rounds memory up, if that is known.
	GrainMB int
	// Headroom is what the queue's and the user's limits still allow.
	Headroom conf.Size
}

// Container is one that serves a task.
type Container struct {
	// Role is an index into the job's roles.
	Role int
	Host string
	Size conf.Size
}

// Demand is what the job wants and has.
type Demand struct {
	// Missing is in the order of the job's roles.
	Missing []int
	Serving []Container
	// Banned lists the hosts on which the scheduler grants the job nothing.
	Banned []string
}

// group is the roles that are laid out together.
type group struct {
	layout conf.Layout
	roles  []int
	// name is for messages.
	name string
}

// groupsOf puts those to be packed first, since they need the large holes.
func groupsOf(job conf.Job) (groups []group) {
	shared := group{layout: job.Scheduling.Layout, name: "the job"}
	for i, r := range job.Roles {
		switch {
		case job.LayoutOf(r) == "":
		case r.Layout != "":
			groups = append(groups, group{r.Layout, []int{i}, r.Name})
		default:
			shared.roles = append(shared.roles, i)
		}
	}
	if len(shared.roles) > 0 {
		groups = append(groups, shared)
	}
	slices.SortStableFunc(groups, func(a, b group) int { return cmp.Compare(a.layout, b.layout) })
	return groups
}

// survey is a view, in the terms of one job and its demand.
type survey struct {
	*Planner
	View
	Demand
	scale scale
}

// rooms gives what is free now, less the hosts to skip, or else what would be if the job were alone.
func (s survey) rooms(alone bool, skip map[string]bool) (rooms []*room) {
	byHost := make(map[string]*room, len(s.Nodes))
	for _, node := range s.Nodes {
		free := s.scale.measure(node.Capacity)
		if !alone {
			free.take(s.scale.measure(node.Used), 1)
		}
		if skip[node.Host] || slices.Contains(s.Banned, node.Host) {
			clear(free) // the containers that are there still count
		}
		if r := byHost[node.Host]; r != nil { // an ask names only the host, however many NodeManagers it runs
			r.free.take(free, -1)
			continue
		}
		byHost[node.Host] = &room{host: node.Host, label: node.Label, free: free, has: map[int]int{}}
		rooms = append(rooms, byHost[node.Host])
	}
	for _, c := range append([]Container{{-1, s.masterHost, s.job.Master.RoundedUp(s.GrainMB)}}, s.Serving...) {
		if r := byHost[c.Host]; r != nil {
			if r.has[c.Role]++; alone {
				r.free.take(s.scale.measure(c.Size), 1)
			}
		}
	}
	slices.SortFunc(rooms, func(a, b *room) int { return cmp.Compare(a.host, b.host) })
	start := s.sequence % max(1, len(rooms))
	return slices.Concat(rooms[start:], rooms[:start])
}

func (s survey) want(role int) want {
	r := s.job.Roles[role]
	w := want{role: role, count: s.Missing[role], label: cmp.Or(r.NodeLabel, s.job.NodeLabel, s.DefaultLabel)}
	if at := slices.IndexFunc(s.Serving, func(c Container) bool { return c.Role == role }); at >= 0 {
		w.size = s.scale.measure(s.Serving[at].Size) // as the scheduler really rounds it
	} else {
		w.size = s.scale.measure(s.job.Ask(r).RoundedUp(s.GrainMB))
	}
	return w
}

func (s survey) wants(g group) (wants []want) {
	for _, role := range g.roles {
		wants = append(wants, s.want(role))
	}
	return wants
}

// withGrowth adds the rest of each elastic role that is asking for its first containers, which may be only its minimum.
func (s survey) withGrowth(wants []want) []want {
	wants = slices.Clone(wants)
	for i, w := range wants {
		r := s.job.Roles[w.role]
		if r.IsElastic() && w.count > 0 && !slices.ContainsFunc(s.Serving, func(c Container) bool { return c.Role == w.role }) {
			wants[i].count = max(w.count, r.Instances)
		}
	}
	return wants
}

// fits reports whether every pinned ask still has room.
func (s survey) fits(asks Asks) bool {
	rooms := s.rooms(false, nil)
	for spot, count := range asks {
		at, w := slices.IndexFunc(rooms, func(r *room) bool { return r.host == spot.Host }), s.want(spot.Role)
		if at < 0 || rooms[at].holds(w) < count {
			return false
		}
		rooms[at].add(w.role, w.size, count)
	}
	return true
}

// throttled reports whether a limit of the queue would explain why asks go unanswered.
func (s survey) throttled(asks Asks) bool {
	for spot := range asks {
		if s.scale.measure(s.Headroom).holds(s.want(spot.Role).size) == 0 {
			return true
		}
	}
	return false
}
