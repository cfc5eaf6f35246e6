package client

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tony/conf"
	"tony/yarnrpc"
)

// part is a role's containers, or the master's.
type part struct {
	role string
	// count is the least that will do, and most what the role would like.
	count, most int
	size        conf.Size
	// label is empty if any node may do. YARN lends labelled nodes to such containers, unless the label is exclusive.
	label string
}

func (p part) mayUse(node yarnrpc.Node) bool {
	return p.label == "" || slices.Contains(node.Labels, p.label)
}

// gang is containers that a job must have all at once. The master's is the last.
type gang []part

// gangsOf returns one for each stage. It leaves out an earlier stage's servers, which may have ended.
func gangsOf(job conf.Job, defaultLabel string) (gangs []gang) {
	if job.FCFS || job.Borrow != "" {
		return nil
	}
	for stage := conf.Training; stage >= conf.Preprocessing; stage-- {
		var g gang
		for _, r := range job.Roles {
			if r.Stage != stage || r.IsColocated() || r.Opportunistic {
				continue
			}
			p := part{r.Name, r.Fewest(), r.Instances, job.Ask(r), cmp.Or(r.NodeLabel, job.NodeLabel, defaultLabel)}
			if r.Placement != nil {
				p.label = "" // some constraints override it
			}
			g = append(g, p)
		}
		if len(g) > 0 {
			gangs = append(gangs, append(g, part{conf.MasterRole, 1, 1, job.Master, cmp.Or(job.MasterLabel, job.NodeLabel, defaultLabel)}))
		}
	}
	return gangs
}

func (g gang) roundedUp(grainMB int) gang {
	g = slices.Clone(g)
	for i := range g {
		g[i].size = g[i].size.RoundedUp(grainMB)
	}
	return g
}

func (g gang) labels() (labels []string) {
	for _, p := range g {
		labels = append(labels, p.label)
	}
	return slices.Compact(slices.Sorted(slices.Values(labels)))
}

func (g gang) with(label string) gang {
	return slices.DeleteFunc(slices.Clone(g), func(p part) bool { return p.label != label })
}

func (g gang) dimensions() []dimension {
	var sizes []conf.Size
	for _, p := range g {
		sizes = append(sizes, p.size)
	}
	return dimensionsOf(sizes...)
}

// amounts gives what it needs, what it would like, and the most in any one container.
func (g gang) amounts(d dimension) (need, want, largest int) {
	for _, p := range g {
		need, want, largest = need+p.count*d.of(p.size), want+p.most*d.of(p.size), max(largest, d.of(p.size))
	}
	return need, want, largest
}

// needs says how much of something it needs.
func (g gang) needs(d dimension) string {
	need, _, _ := g.amounts(d)
	if last := g[len(g)-1]; last.role == conf.MasterRole && d.of(last.size) > 0 {
		return fmt.Sprintf("the job needs %s at once, with its master's %s,", d.format(need), d.format(d.of(last.size)))
	}
	return fmt.Sprintf("the job needs %s at once,", d.format(need))
}

// remedy names the keys of the role that takes most.
func (g gang) remedy(d dimension) string {
	p := slices.MaxFunc(g, func(a, b part) int { return cmp.Compare(a.count*d.of(a.size), b.count*d.of(b.size)) })
	switch {
	case p.count == 1:
		return fmt.Sprintf("lower tony.%s.%s", p.role, d.key)
	case p.count < p.most:
		return fmt.Sprintf("lower tony.%s.min-instances or tony.%[1]s.%s", p.role, d.key)
	}
	return fmt.Sprintf("lower tony.%s.instances or tony.%[1]s.%s", p.role, d.key)
}

// checkNodes refuses a gang that would not fit even if nothing else ran.
func (g gang) checkNodes(nodes []yarnrpc.Node, counted []dimension) error {
	for _, label := range slices.Compact(append([]string{""}, g.labels()...)) {
		own, usable, have := g, nodes, "the whole cluster has"
		if label != "" {
			own, have = g.with(label), "the nodes labelled "+label+" have"
			usable = slices.DeleteFunc(slices.Clone(nodes), func(node yarnrpc.Node) bool { return !own[0].mayUse(node) })
		}
		for _, d := range counted {
			if need, _, _ := own.amounts(d); need > d.total(usable) {
				return shortage{fmt.Sprintf("%s and %s %s", own.needs(d), have, d.format(d.total(usable))), own.remedy(d)}
			}
		}
	}
	packer := newPacker(g, nodes, counted)
	var all []string
	for i, p := range g {
		if room := packer.room(i, 0); room < p.count {
			return shortage{
				fmt.Sprintf("%s needs %s of %s, and even with nothing else running the nodes have room for %d, since a container cannot span two", p.role, conf.Plural(p.count, "container"), p.size, room),
				"use fewer containers, or more and smaller ones"}
		}
		all = append(all, fmt.Sprintf("%d of %s (%s)", p.count, p.role, p.size))
	}
	if !packer.mayFit(0, 0, g[0].count) {
		return shortage{
			fmt.Sprintf("the job's containers do not fit together on %s, even with nothing else running: %s", conf.Plural(len(nodes), "node"), strings.Join(all, ", ")),
			"use fewer or smaller containers"}
	}
	return nil
}

// cramped warns of elastic roles that can start, but never reach their full size.
func (g gang) cramped(nodes []yarnrpc.Node, counted []dimension) (warnings []string) {
	for _, d := range counted {
		if need, want, _ := g.amounts(d); need <= d.total(nodes) && want > d.total(nodes) {
			warnings = append(warnings, fmt.Sprintf(
				"at full size the job needs %s and the whole cluster has %s, so it will run smaller, and take all the room that it is given; lower the instances to leave some",
				d.format(want), d.format(d.total(nodes))))
		}
	}
	return warnings
}
