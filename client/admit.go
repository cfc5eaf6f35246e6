package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tony/conf"
	"tony/yarnrpc"
)

// capacity is what a cluster can grant.
type capacity struct {
	types   []string
	maximum yarnrpc.Resources
	nodes   []yarnrpc.Node
}

func (y *yarnManager) admit(ctx context.Context, job *conf.Job) (string, error) {
	types, err := y.resourceTypes(ctx)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, slowCall)
	defer cancel()
	if err := y.checkQueue(ctx, job.Queue); err != nil {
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
	return id.String(), capacity{types, maximum, nodes}.admit(job)
}

func (c capacity) admit(job *conf.Job) error {
	if len(c.nodes) == 0 {
		return errors.New("the cluster has no running node; check its NodeManagers, and submit again")
	}
	job.Master.MemoryMB = min(job.Master.MemoryMB, c.maximum.MemoryMB)
	job.Master.VCores = min(job.Master.VCores, c.maximum.VCores)
	for _, role := range job.Roles {
		if err := c.check(role.Name, role.Size); err != nil {
			return err
		}
	}
	job.Warnings = append(job.Warnings, c.shortfalls(job.Roles)...)
	return c.check("am", job.Master)
}

// shortfalls warns of a job that is larger than the whole cluster, which may yet grow.
func (c capacity) shortfalls(roles []conf.Role) (warnings []string) {
	for _, d := range dimensions[:2] { // many schedulers do not count vcores
		var want, have int
		for _, role := range roles {
			want += role.Instances * d.amount(yarnrpc.Resources(role.Size))
		}
		for _, node := range c.nodes {
			have += d.amount(node.Capacity)
		}
		if want > have {
			warnings = append(warnings, fmt.Sprintf(
				"the job needs %s and the whole cluster has %s, so it will hold what it gets and wait; ask for less, or set tony.container.allocation.timeout",
				d.format(want), d.format(have)))
		}
	}
	return warnings
}

var dimensions = []struct {
	key    string
	amount func(yarnrpc.Resources) int
	format func(int) string
}{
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

func (y *yarnManager) checkQueue(ctx context.Context, name string) error {
	queue, err := y.rpc.Queue(ctx, name)
	missing := errors.Is(err, yarnrpc.ErrNotFound)
	switch {
	case missing && (name == "default" || y.hadoop.CreatesQueues):
		return nil // the scheduler's placement rules decide, and launch reports a refusal
	case missing:
		root, err := y.rpc.Queue(ctx, "root")
		if err != nil {
			return err
		}
		return fmt.Errorf("the cluster has no queue %q; set tony.yarn.queue to one of: %s", name, leafNames(root))
	case err != nil:
		return err
	case len(queue.Children) > 0 && !y.hadoop.CreatesQueues:
		return fmt.Errorf("the queue %q only holds other queues; set tony.yarn.queue to one of: %s", name, leafNames(queue))
	case !queue.Running:
		return fmt.Errorf("the queue %q is stopped; set tony.yarn.queue to another", name)
	}
	return nil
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
