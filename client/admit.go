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

var errNoNodes = shortage{"the cluster has no running node", "check its NodeManagers, and try again"}

// shortage is a refusal that more nodes, or a larger queue, would lift.
type shortage struct{ cause, remedy string }

func (s shortage) Error() string { return s.cause + "; " + s.remedy }

// capacity is what a cluster can grant.
type capacity struct {
	types   []string
	maximum yarnrpc.Resources
	nodes   []yarnrpc.Node
	// queueLabels is empty if the queue did not say which it may use.
	queueLabels []string
	quota       quota
	// grainMB is the multiple to which memory is rounded up, if the client's files are right.
	grainMB int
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
	page := y.prefetchSchedulerPage(ctx)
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
	c, rules := capacity{types: types, maximum: maximum, nodes: nodes, queueLabels: queue.Labels, grainMB: y.hadoop.GrainMB}, readQueueRules(y.hadoop.Dir)
	// Only the capacity scheduler gives shares, and the fair scheduler's rules are unknown.
	c.quota = quota{queue, page().lineageOf(job.Queue), len(queue.Shares) == 0 || !rules.keep(job.Queue)}
	job.Scheduling.OldestFirst = c.quota.oldestFirst(rules)
	return id.String(), c.admit(job)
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

// admit refuses a job that could never start, unless it may wait for the cluster to grow, and that would help.
func (c capacity) admit(job *conf.Job) error {
	job.Master = c.cutDown(job.Master)
	for i := range job.Roles {
		if role := &job.Roles[i]; role.Name == conf.MasterRole {
			role.Size = c.cutDown(role.Size)
		}
	}
	problems := append(c.checkRoles(*job), c.checkLabelled(request{role: conf.MasterRole, size: job.Master}, job.MasterLabel, job.NodeLabel))
	var doubts []string
	defaultLabel := c.quota.DefaultLabel
	if c.quota.doubtful {
		defaultLabel = ""
	}
	for _, g := range gangsOf(*job, defaultLabel) {
		warnings, err := c.checkGang(g)
		problems, doubts = append(problems, err), append(doubts, warnings...)
	}
	var first shortage
	for _, err := range problems {
		if short, is := errors.AsType[shortage](err); is {
			first = cmp.Or(first, short)
		} else if err != nil {
			return err
		}
	}
	switch {
	case first == shortage{}:
		job.Warnings = append(job.Warnings, doubts...)
	case job.Scheduling.WaitForCapacity:
		job.Warnings = append(job.Warnings, first.cause+"; the job waits until that changes (tony.application.wait-for-capacity)")
	default:
		return fmt.Errorf("%w; if the cluster will grow, set tony.application.wait-for-capacity to true", first)
	}
	return nil
}

// checkGang only warns of what rests on something that the client cannot be sure of.
func (c capacity) checkGang(g gang) (warnings []string, err error) {
	counted := c.counted(g)
	if err := g.checkNodes(c.nodes, counted); err != nil {
		return nil, err
	}
	if err := c.quota.check(g, c.nodes, counted); err != nil && c.quota.doubtful {
		return []string{"unless YARN moves the job to another queue, it will never start: " + err.Error()}, nil
	} else if err != nil {
		return nil, err
	}
	rounded := g.roundedUp(c.grainMB)
	if err := cmp.Or(rounded.checkNodes(c.nodes, counted), c.quota.check(rounded, c.nodes, counted)); err != nil {
		return []string{fmt.Sprintf("if YARN rounds memory up to multiples of %s, as the client's files say, the job will never start: %v", conf.FormatMemory(c.grainMB), err)}, nil
	}
	return g.cramped(c.nodes, counted), nil
}

// counted has vcores only on a cluster with a third type of resource, whose scheduler must count them all.
func (c capacity) counted(g gang) []dimension {
	if len(c.types) > 2 {
		return pool{nodes: c.nodes}.counted(g.dimensions())
	}
	return withoutVCores(g.dimensions())
}

// request is one container.
type request struct {
	role string
	size conf.Size
	// own is the size of the role's task, and additions names what makes the container larger.
	own       conf.Size
	additions []string
}

func requestOf(job conf.Job, role conf.Role) request {
	r := request{role: role.Name, size: job.Ask(role), own: role.Size}
	for _, lodger := range job.Lodgers(role.Name) {
		r.additions = append(r.additions, "the colocated "+lodger.Name)
	}
	if role.LendMB > 0 {
		r.additions = append(r.additions, "tony."+role.Name+".lend-memory")
	}
	return r
}

func (r request) describe(d dimension) string {
	text := r.role + " asks for " + d.format(d.of(r.size))
	if len(r.additions) > 0 && d.of(r.size) > d.of(r.own) {
		text += fmt.Sprintf(" (%s of its own, and the rest for %s)", d.format(d.of(r.own)), strings.Join(r.additions, " and "))
	}
	return text
}

// checkRoles has nothing to say of a borrowing job, whose tasks get no containers from the cluster.
func (c capacity) checkRoles(job conf.Job) (problems []error) {
	if job.Borrow != "" {
		return nil
	}
	for _, role := range job.Roles {
		problems = append(problems, c.checkTypes(role.Name, role.Size))
	}
	for _, role := range job.Roles {
		if !role.IsColocated() {
			problems = append(problems, c.checkLabelled(requestOf(job, role), role.NodeLabel, job.NodeLabel))
		}
	}
	return problems
}

func (c capacity) cutDown(size conf.Size) conf.Size {
	size.MemoryMB, size.VCores = min(size.MemoryMB, c.maximum.MemoryMB), min(size.VCores, c.maximum.VCores)
	return size
}

// checkLabelled is check on the nodes that have the role's label or, without one, the job's.
func (c capacity) checkLabelled(r request, own, shared string) error {
	label, key := own, "tony."+r.role+".node-label"
	if own == "" {
		label, key = shared, "tony.application.node-label"
	}
	if label == "" {
		return c.check(r)
	}
	var known []string
	for _, node := range c.nodes {
		known = append(known, node.Labels...)
	}
	barred := len(c.queueLabels) > 0 && !slices.Contains(c.queueLabels, label) && !slices.Contains(c.queueLabels, "*")
	if !slices.Contains(known, label) {
		absent := shortage{"no running node has the label " + label, fmt.Sprintf("remove %s, or use a label that one has: %s",
			key, cmp.Or(strings.Join(slices.Compact(slices.Sorted(slices.Values(known))), ", "), "there is none"))}
		if barred {
			return errors.New(absent.Error())
		}
		return cmp.Or(c.checkMaximum(r), error(absent))
	}
	if barred {
		return fmt.Errorf("the queue may not use nodes labelled %s, only %s; change %s or tony.yarn.queue", label, strings.Join(c.queueLabels, ", "), key)
	}
	c.nodes = slices.DeleteFunc(slices.Clone(c.nodes), func(node yarnrpc.Node) bool { return !slices.Contains(node.Labels, label) })
	err := c.check(r)
	if short, is := errors.AsType[shortage](err); is {
		return shortage{"among the nodes labelled " + label + ", " + short.cause, short.remedy}
	}
	return err
}

// checkTypes refuses what YARN would drop from an ask without a word.
func (c capacity) checkTypes(role string, size conf.Size) error {
	for _, d := range dimensionsOf(size) {
		name, other := strings.CutPrefix(d.key, otherKey)
		if d.key == ofGPUs.key {
			name = yarnrpc.GPUType
		} else if !other {
			continue
		}
		if d.of(size) > 0 && !slices.Contains(c.types, name) {
			return fmt.Errorf("%s asks for %s, but the cluster counts only %s; set tony.%[1]s.%[4]s to 0, or have an administrator add %[5]s to yarn.resource-types",
				role, d.format(d.of(size)), strings.Join(c.types, ", "), d.key, name)
		}
	}
	return nil
}

func (c capacity) largest(d dimension) (most int) {
	for _, node := range c.nodes {
		most = max(most, d.amount(node.Capacity))
	}
	return most
}

// checkMaximum refuses an ask that YARN would reject, so that no wait can help. The maximum is often the largest node's size.
func (c capacity) checkMaximum(r request) error {
	for _, d := range dimensionsOf(r.size) {
		switch want, limit := d.of(r.size), d.amount(c.maximum); {
		case want <= limit:
		case want > c.largest(d) && len(c.nodes) > 0:
			return fmt.Errorf("%s, and the largest node has %s; lower tony.%s.%s", r.describe(d), d.format(c.largest(d)), r.role, d.key)
		default:
			return fmt.Errorf("%s, and the scheduler grants a container at most %s; lower tony.%s.%s", r.describe(d), d.format(limit), r.role, d.key)
		}
	}
	return nil
}

// check refuses an ask that YARN would drop, reject or keep waiting for ever.
func (c capacity) check(r request) error {
	if err := cmp.Or(c.checkTypes(r.role, r.size), c.checkMaximum(r)); err != nil {
		return err
	}
	if len(c.nodes) == 0 {
		return errNoNodes
	}
	fitting := slices.Clone(c.nodes)
	for _, d := range dimensionsOf(r.size) {
		if d.of(r.size) > c.largest(d) {
			return shortage{fmt.Sprintf("%s, and the largest node has %s", r.describe(d), d.format(c.largest(d))), fmt.Sprintf("lower tony.%s.%s", r.role, d.key)}
		}
		fitting = slices.DeleteFunc(fitting, func(node yarnrpc.Node) bool { return d.amount(node.Capacity) < d.of(r.size) })
	}
	if len(fitting) == 0 {
		return shortage{fmt.Sprintf("%s asks for %s, and no one node has all of that", r.role, r.size), fmt.Sprintf("lower tony.%s.memory, vcores or gpus", r.role)}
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
