package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tony/conf"
	"tony/internal/watch"
	"tony/yarnrpc"
)

var errNoNodes = errors.New("the cluster has no running node; check its NodeManagers, and try again")

// capacity is what a cluster can grant.
type capacity struct {
	types   []string
	maximum yarnrpc.Resources
	nodes   []yarnrpc.Node
	// queueLabels is empty if the queue did not say which it may use.
	queueLabels []string
}

func (y *yarnManager) admit(ctx context.Context, job *conf.Job) (string, error) {
	types, err := y.resourceTypes(ctx)
	for retry := 0; retry < job.ConnectRetries && errors.Is(err, yarnrpc.ErrUnavailable) && watch.Sleep(ctx, y.hadoop.RetryInterval) == nil; retry++ {
		types, err = y.resourceTypes(ctx)
	}
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, slowCall)
	defer cancel()
	queue, err := y.checkQueue(ctx, job.Queue)
	if err != nil {
		return "", y.explain(err)
	}
	nodes, err := y.rpc.Nodes(ctx)
	if err != nil {
		return "", y.explain(err)
	}
	id, maximum, err := y.rpc.NewApplication(ctx)
	if err != nil {
		return "", y.explain(err)
	}
	job.Warnings = append(job.Warnings, y.doubts(*job)...)
	return id.String(), capacity{types, maximum, nodes, queue.Labels}.admit(job)
}

// doubts only warns, because a client's copy of yarn-site.xml may leave out what the daemons' has.
func (y *yarnManager) doubts(job conf.Job) (warnings []string) {
	if job.UsesPlacement() && !y.hadoop.Places {
		warnings = append(warnings, "yarn-site.xml does not set yarn.resourcemanager.placement-constraints.handler; without it YARN refuses placement specs, and the job fails")
	}
	if slices.ContainsFunc(job.Roles, func(r conf.Role) bool { return r.Runtime.Docker() }) && !y.hadoop.RunsDocker {
		warnings = append(warnings, "yarn-site.xml does not list docker in yarn.nodemanager.runtime.linux.allowed-runtimes; without it the nodes refuse the image, or run the job without it")
	}
	return warnings
}

func (c capacity) admit(job *conf.Job) error {
	if len(c.nodes) == 0 {
		return errNoNodes
	}
	job.Master = c.cutDown(job.Master)
	for i := range job.Roles {
		role := &job.Roles[i]
		if role.Name == conf.MasterRole {
			role.Size = c.cutDown(role.Size)
		}
		if err := c.checkLabelled(role.Name, role.Size, role.NodeLabel, job.NodeLabel); err != nil {
			return err
		}
	}
	if !job.FCFS {
		// Only the training stage is sure to need all its containers at once.
		job.Warnings = append(job.Warnings, c.shortfalls(slices.DeleteFunc(slices.Clone(job.Roles), func(r conf.Role) bool { return r.Stage != conf.Training }))...)
	}
	return c.checkLabelled(conf.MasterRole, job.Master, job.MasterLabel, job.NodeLabel)
}

func (c capacity) cutDown(size conf.Size) conf.Size {
	size.MemoryMB, size.VCores = min(size.MemoryMB, c.maximum.MemoryMB), min(size.VCores, c.maximum.VCores)
	return size
}

// checkLabelled is check on the nodes that have the role's label or, without one, the job's.
func (c capacity) checkLabelled(role string, size conf.Size, own, shared string) error {
	label, key := own, "tony."+role+".node-label"
	if own == "" {
		label, key = shared, "tony.application.node-label"
	}
	if label == "" {
		return c.check(role, size)
	}
	var known []string
	for _, node := range c.nodes {
		known = append(known, node.Labels...)
	}
	if !slices.Contains(known, label) {
		return fmt.Errorf("no running node has the label %s; remove %s, or use a label that one has: %s",
			label, key, cmp.Or(strings.Join(slices.Compact(slices.Sorted(slices.Values(known))), ", "), "there is none"))
	}
	if len(c.queueLabels) > 0 && !slices.Contains(c.queueLabels, label) && !slices.Contains(c.queueLabels, "*") {
		return fmt.Errorf("the queue may not use nodes labelled %s, only %s; change %s or tony.yarn.queue", label, strings.Join(c.queueLabels, ", "), key)
	}
	c.nodes = slices.DeleteFunc(slices.Clone(c.nodes), func(node yarnrpc.Node) bool { return !slices.Contains(node.Labels, label) })
	if err := c.check(role, size); err != nil {
		return fmt.Errorf("among the nodes labelled %s, %w", label, err)
	}
	return nil
}

// shortfalls warns of a job that is larger than the whole cluster, which may yet grow.
func (c capacity) shortfalls(roles []conf.Role) (warnings []string) {
	for _, d := range dimensions[:2] { // many schedulers do not count vcores
		var need, want, have int
		for _, role := range roles {
			need += role.Fewest() * d.amount(yarnrpc.Resources(role.Size))
			want += role.Instances * d.amount(yarnrpc.Resources(role.Size))
		}
		for _, node := range c.nodes {
			have += d.amount(node.Capacity)
		}
		switch {
		case need > have:
			warnings = append(warnings, fmt.Sprintf(
				"the job needs %s and the whole cluster has %s, so it will hold what it gets and wait; ask for less, or set tony.container.allocation.timeout",
				d.format(need), d.format(have)))
		case want > have:
			warnings = append(warnings, fmt.Sprintf(
				"at full size the job needs %s and the whole cluster has %s, so it will run smaller, and take all the room that it is given; lower the instances to leave some",
				d.format(want), d.format(have)))
		}
	}
	return warnings
}

// dimension is one kind of resource.
type dimension struct {
	key    string
	amount func(yarnrpc.Resources) int
	format func(int) string
}

var dimensions = []dimension{
	{"gpus", func(r yarnrpc.Resources) int { return r.GPUs }, func(n int) string { return conf.Plural(n, "GPU") }},
	{"memory", func(r yarnrpc.Resources) int { return r.MemoryMB }, conf.FormatMemory},
	{"vcores", func(r yarnrpc.Resources) int { return r.VCores }, func(n int) string { return conf.Plural(n, "vcore") }},
}

// check refuses an ask that YARN would drop, reject or keep waiting for ever.
func (c capacity) check(role string, size conf.Size) error {
	if size.GPUs > 0 && !slices.Contains(c.types, yarnrpc.GPUType) {
		return fmt.Errorf("%s asks for %s, but the cluster counts only %s; set tony.%[1]s.gpus to 0, or have an administrator add %[4]s to yarn.resource-types",
			role, conf.Plural(size.GPUs, "GPU"), strings.Join(c.types, ", "), yarnrpc.GPUType)
	}
	fitting := slices.Clone(c.nodes)
	for _, d := range dimensions {
		want, largest := d.amount(yarnrpc.Resources(size)), 0
		for _, node := range c.nodes {
			largest = max(largest, d.amount(node.Capacity))
		}
		switch limit := d.amount(c.maximum); {
		case want > largest:
			return fmt.Errorf("%s asks for %s, and the largest node has %s; lower tony.%[1]s.%[4]s", role, d.format(want), d.format(largest), d.key)
		case want > limit:
			return fmt.Errorf("%s asks for %s, and the scheduler grants a container at most %s; lower tony.%[1]s.%[4]s", role, d.format(want), d.format(limit), d.key)
		}
		fitting = slices.DeleteFunc(fitting, func(node yarnrpc.Node) bool { return d.amount(node.Capacity) < want })
	}
	if len(fitting) == 0 {
		return fmt.Errorf("%s asks for %s, and no one node has all of that; lower tony.%[1]s.memory, vcores or gpus", role, size)
	}
	return nil
}

func (y *yarnManager) checkQueue(ctx context.Context, name string) (yarnrpc.Queue, error) {
	queue, err := y.rpc.Queue(ctx, name)
	missing := errors.Is(err, yarnrpc.ErrNotFound)
	switch {
	case missing && (name == "default" || y.hadoop.CreatesQueues):
		return queue, nil // the scheduler's placement rules decide, and launch reports a refusal
	case missing:
		root, err := y.rpc.Queue(ctx, "root")
		if err != nil {
			return queue, err
		}
		return queue, fmt.Errorf("the cluster has no queue %q; set tony.yarn.queue to one of: %s", name, leafNames(root))
	case err != nil:
		return queue, err
	case len(queue.Children) > 0 && !y.hadoop.CreatesQueues:
		return queue, fmt.Errorf("the queue %q only holds other queues; set tony.yarn.queue to one of: %s", name, leafNames(queue))
	case !queue.Running:
		return queue, fmt.Errorf("the queue %q is stopped; set tony.yarn.queue to another", name)
	}
	return queue, nil
}

func leafNames(queue yarnrpc.Queue) string {
	if len(queue.Children) == 0 {
		return queue.Name
	}
	names := make([]string, len(queue.Children))
	for i, child := range queue.Children {
		names[i] = leafNames(child)
	}
	return strings.Join(names, ", ")
}
