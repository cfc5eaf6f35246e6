package client

import (
	"cmp"
	"context"
	"fmt"
	"net/http/httptrace"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"tony/conf"
	"tony/yarnrpc"
)

// These keep a web port that is slow, or behind a firewall, from holding up a status or a submission for long.
const (
	surveyLimit  = 3 * time.Second
	pageLimit    = time.Second
	connectGrace = 100 * time.Millisecond
)

// explainWait adds what it can. Without the nodes' figures that is nothing.
func (y *yarnManager) explainWait(ctx context.Context, s Status) {
	if s.Waiting.borrows {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, surveyLimit)
	defer cancel()
	var v survey
	var calls sync.WaitGroup
	calls.Go(func() { v.limits = y.schedulerPage(ctx, surveyLimit) })
	calls.Go(func() { v.placing, v.masterErr = askPlacing(ctx, s) })
	nodes, err := y.rpc.Nodes(ctx)
	if queue, err := y.rpc.Queue(ctx, s.Queue); err == nil {
		v.defaultLabel, v.labelKnown = queue.DefaultLabel, true
	}
	v.running, _ = y.rpc.Reports(ctx, yarnrpc.Filter{States: []string{Running}})
	if calls.Wait(); err == nil {
		v.nodes = nodes
		v.explain(s.Waiting, s)
	}
}

// prefetchSchedulerPage reads the page while the caller makes its calls to the same ResourceManager.
// A connection that is not there soon after those round trips is not waited for.
func (y *yarnManager) prefetchSchedulerPage(ctx context.Context) (await func() *scheduler) {
	ctx, cancel := context.WithCancel(ctx)
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		ConnectDone: func(_, _ string, err error) { connected.CompareAndSwap(false, err == nil) },
		GotConn:     func(httptrace.GotConnInfo) { connected.Store(true) },
	})
	page := make(chan *scheduler, 1)
	go func() { page <- y.schedulerPage(ctx, pageLimit) }()
	return func() *scheduler {
		defer cancel()
		defer time.AfterFunc(connectGrace, func() {
			if !connected.Load() {
				cancel()
			}
		}).Stop()
		return <-page
	}
}

// schedulerPage returns nil if the page cannot be read in time.
func (y *yarnManager) schedulerPage(ctx context.Context, limit time.Duration) *scheduler {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var page struct {
		Scheduler struct{ SchedulerInfo *scheduler }
	}
	if y.fetchPage(ctx, "scheduler", &page) != nil {
		return nil
	}
	return page.Scheduler.SchedulerInfo
}

// scheduler is the ResourceManager's page of queues, which alone gives their limits. The
// capacity scheduler's is itself the root queue.
type scheduler struct {
	queuePage
	RootQueue *queuePage
}

type queuePage struct {
	QueueName, QueuePath string

	// The capacity scheduler's. UserLimit is a percentage.
	OrderingPolicyInfo         string
	UserLimit, UserLimitFactor float64

	Queues     struct{ Queue []queuePage }
	Resources  partitionUse
	Capacities struct {
		QueueCapacitiesByPartition []struct {
			PartitionName        string
			EffectiveMaxResource *amounts
			// AbsoluteMaxCapacity is a percentage, and all that Hadoop 2 gives.
			AbsoluteMaxCapacity float64
		}
	}
	Users struct {
		User []struct {
			Username          string
			Resources         partitionUse
			UserResourceLimit amounts
		}
	}

	// The fair scheduler's.
	ChildQueues                                  struct{ Queue []queuePage }
	UsedResources, MaxResources, DemandResources amounts
}

type partitionUse struct {
	ResourceUsagesByPartition []struct {
		PartitionName string
		Used, Pending amounts
	}
}

func (p partitionUse) in(label string) yarnrpc.Resources {
	for _, partition := range p.ResourceUsagesByPartition {
		if partition.PartitionName == label {
			return partition.Used.resources()
		}
	}
	return yarnrpc.Resources{}
}

type amounts struct {
	Memory, VCores       int
	ResourceInformations struct {
		ResourceInformation []struct {
			Name  string
			Value int
		}
	}
}

func (a amounts) resources() yarnrpc.Resources {
	r := yarnrpc.Resources{MemoryMB: a.Memory, VCores: a.VCores}
	others := map[string]int64{}
	for _, entry := range a.ResourceInformations.ResourceInformation {
		switch entry.Name {
		case "memory-mb", "vcores":
		case yarnrpc.GPUType:
			r.GPUs = entry.Value
		default:
			others[entry.Name] = int64(entry.Value)
		}
	}
	r.Others = conf.AmountsOf(others)
	return r
}

func (page *scheduler) lineageOf(queue string) []queuePage {
	if page == nil {
		return nil
	}
	return cmp.Or(page.RootQueue, &page.queuePage).lineage(queue)
}

// lineage returns the named queue, and then those above it.
func (q queuePage) lineage(name string) []queuePage {
	children := slices.Concat(q.Queues.Queue, q.ChildQueues.Queue)
	if len(children) == 0 && sameQueue(q.name(), name) {
		return []queuePage{q}
	}
	for _, child := range children {
		if found := child.lineage(name); found != nil {
			return append(found, q)
		}
	}
	return nil
}

func (q queuePage) name() string { return cmp.Or(q.QueuePath, q.QueueName) }

// reached names the limits that leave no room for one more container. total is what the label's nodes have.
func (page *scheduler) reached(s Status, need Need, total yarnrpc.Resources) (causes []Cause) {
	queues := page.lineageOf(s.Queue)
	for _, q := range queues {
		if causes = q.atMaximum(need, total); causes != nil {
			break
		}
	}
	// The page gives one limit for a user, without saying for which label.
	if len(queues) > 0 && need.Label == "" {
		causes = append(causes, queues[0].overUserLimit(s.User, total)...)
	}
	return causes
}

func (q queuePage) atMaximum(need Need, total yarnrpc.Resources) []Cause {
	used, limit := q.UsedResources.resources(), q.MaxResources.resources()
	for _, partition := range q.Capacities.QueueCapacitiesByPartition {
		if partition.PartitionName != need.Label {
			continue
		}
		part := func(whole int) int { return int(float64(whole) * partition.AbsoluteMaxCapacity / 100) }
		used, limit = q.Resources.in(need.Label), yarnrpc.Resources{MemoryMB: part(total.MemoryMB), VCores: part(total.VCores), GPUs: part(total.GPUs)}
		if partition.EffectiveMaxResource != nil {
			limit = partition.EffectiveMaxResource.resources()
			if need.GPUs > 0 && total.GPUs > 0 && limit.MemoryMB > 0 && limit.GPUs == 0 {
				return []Cause{{"queue-limit", fmt.Sprintf("the queue %s may use no GPUs", q.name()),
					"use another queue, or have an administrator give this one's maximum-capacity some " + yarnrpc.GPUType}}
			}
		}
	}
	for _, d := range dimensionsOf(need.size()) {
		each, most := d.of(need.size()), d.amount(limit)
		// Any other maximum of zero is one that is not set, and one that is passed is not enforced.
		if each > 0 && most > 0 && most < d.amount(total) && d.amount(used)+each > most && (d.key != "vcores" || d.amount(used) <= most) {
			return []Cause{{"queue-limit",
				fmt.Sprintf("the queue %s may use %s and has %s in use, which leaves no room for %s more", q.name(), d.format(most), d.format(d.amount(used)), d.format(each)),
				queueRemedy}}
		}
	}
	return nil
}

// overUserLimit follows the capacity scheduler, which grants containers until the user's largest share has passed the limit's.
func (q queuePage) overUserLimit(name string, total yarnrpc.Resources) []Cause {
	for _, user := range q.Users.User {
		used, limit := user.Resources.in(""), user.UserResourceLimit.resources()
		if user.Username != name || limit.MemoryMB == 0 {
			continue
		}
		share := func(d dimension, r yarnrpc.Resources) float64 {
			return float64(d.amount(r)) / float64(max(1, d.amount(total)))
		}
		allowed := max(share(ofGPUs, limit), share(ofMemory, limit), share(ofVCores, limit))
		for _, d := range withoutVCores(dimensionsOf()) {
			if d.amount(limit) > 0 && share(d, used) > allowed {
				return []Cause{{"user-limit",
					fmt.Sprintf("the user's jobs in queue %s have %s, and one user's limit there is now %s", q.name(), d.format(d.amount(used)), d.format(d.amount(limit))),
					"end another of those jobs, ask for less, or use another queue; an administrator can raise user-limit-factor"}}
			}
		}
	}
	return nil
}
