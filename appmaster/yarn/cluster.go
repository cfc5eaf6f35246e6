// Package yarn gives the application master its containers from YARN.
package yarn

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"sync"
	"time"

	"tony/appmaster"
	"tony/appmaster/core"
	"tony/appmaster/placement"
	"tony/conf"
	"tony/internal/api"
	"tony/internal/watch"
	"tony/yarnrpc"
)

const (
	// heartbeatLimit is how long a connection may be silent before another is tried. It doubles for a slow scheduler.
	heartbeatLimit    = 10 * time.Second
	maxHeartbeatLimit = time.Minute
	// The pause between tries doubles too. Thousands of masters may be waiting for one ResourceManager.
	firstPause = 50 * time.Millisecond
	maxPause   = time.Second
)

// Cluster implements [appmaster.Cluster].
type Cluster struct {
	rpc  Connection
	self appmaster.Self
	at   appmaster.Endpoint
	job  conf.Job
	// portalPage takes the place of the live page when the job ends.
	portalPage string
	// heir is set until the first answer, if an earlier master may have left containers. last says that YARN may start no other.
	heir, last bool
	// attemptsKey is the setting that would allow more masters.
	attemptsKey string

	asks         asks
	bans         bans
	opportunists opportunists
	// layout is nil unless the job is packed or spread.
	layout *layout
	// notes are for the next Update.
	notes []string
	// release is what the scheduler has yet to acknowledge.
	release []yarnrpc.ContainerID
	// unanswered may have arrived. If so, the scheduler ignores what the next call says, so that must say the same.
	unanswered *heartbeat

	holdings holdings
	// voided has, by host, when a node first called a grant void after it last started a container.
	voided sync.Map
}

// heartbeat is a request, and what was known when it was made.
type heartbeat struct {
	yarnrpc.Request
	seen    *sighting
	placing string
}

// New returns the cluster of the master whose container has the given token file.
func New(plan api.Plan, self appmaster.Self, tokenFile string) (*Cluster, error) {
	rpc, err := yarnrpc.NewMaster(plan.Hadoop, tokenFile)
	if err != nil {
		return nil, err
	}
	rpc.NodePatience = nodePatience
	c := Over(plan, self, rpc)
	if plan.Job.UsesLayout() {
		nodes, err := openDirectory(plan, tokenFile)
		if err != nil {
			return nil, err
		}
		c.layout = newLayout(plan, self, nodes)
	}
	return c, nil
}

// Over returns a cluster that reaches YARN through rpc. It neither packs nor spreads.
func Over(plan api.Plan, self appmaster.Self, rpc Connection) *Cluster {
	attempts, attemptsKey := sureAttempts(plan)
	return &Cluster{
		rpc: rpc, self: self, job: plan.Job, portalPage: plan.PortalPage(), asks: newAsks(plan.Job),
		heir: self.Attempt > 1 && plan.Job.Borrow == "", last: self.Attempt >= attempts, attemptsKey: attemptsKey,
		opportunists: opportunists{told: map[string]bool{}}, holdings: holdings{byID: map[yarnrpc.ContainerID]holding{}},
	}
}

// sureAttempts counts the masters that the job gets at least, and names the key that holds it to those.
func sureAttempts(plan api.Plan) (count int, key string) {
	if plan.Hadoop != nil {
		count = plan.Hadoop.MasterAttempts
	}
	if own := plan.Job.MasterAttempts; own > 0 && own < count {
		return own, "tony.am.max-attempts"
	}
	return count, "the cluster's yarn.resourcemanager.am.max-attempts"
}

// Self implements [appmaster.Cluster].
func (c *Cluster) Self() appmaster.Self { return c.self }

// Register implements [appmaster.Cluster].
func (c *Cluster) Register(ctx context.Context, at appmaster.Endpoint) error {
	c.at = at
	return outwait(ctx, func() error { return c.register(ctx) })
}

// register leaves everything to be said again.
func (c *Cluster) register(ctx context.Context) error {
	c.asks.reset()
	c.bans.reset()
	c.unanswered = nil
	if c.layout != nil {
		c.layout.Restarted(time.Now())
	}
	for _, id := range c.holdings.unconfirmed() {
		if !slices.Contains(c.release, id) {
			c.release = append(c.release, id)
		}
	}
	return c.rpc.Register(ctx, c.at.Host, c.at.Port, c.at.Page)
}

// Allocate implements [appmaster.Cluster].
func (c *Cluster) Allocate(ctx context.Context, demand core.Demand, release []core.Container) (appmaster.Update, error) {
	for _, container := range release {
		if id, err := yarnrpc.ParseContainerID(container.ID); err != nil {
			slog.Warn("cannot release a container", "error", err)
		} else if c.holdings.retire(id, released) {
			c.release = append(c.release, id)
		}
	}
	var allocation yarnrpc.Allocation
	limit := heartbeatLimit
	err := c.whileRegistered(ctx, func() (err error) {
		if c.unanswered == nil {
			c.unanswered = c.compose(ctx, demand)
		}
		try, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		if allocation, err = c.rpc.Allocate(try, c.unanswered.Request); try.Err() != nil {
			limit = min(2*limit, maxHeartbeatLimit)
		}
		return err
	})
	sent := c.unanswered
	if !errors.Is(err, yarnrpc.ErrUnavailable) {
		c.unanswered = nil
	}
	if err != nil {
		return appmaster.Update{}, err
	}
	if c.heir && allocation.SurvivorsUnknown {
		const why = "the ResourceManager's list of the running containers was lost on its way to the new application master"
		if !c.last {
			return appmaster.Update{}, fmt.Errorf("%s, which leaves them to the next: %w", why, appmaster.ErrDismissed)
		}
		c.notes = append(c.notes, "warning: "+why+", so the job must start again on other nodes; with more masters in "+c.attemptsKey+", the next would have adopted them")
	}
	c.heir = false
	return c.accept(sent, allocation), nil
}

func (c *Cluster) compose(ctx context.Context, demand core.Demand) *heartbeat {
	h := &heartbeat{Request: yarnrpc.Request{Progress: demand.Progress, Release: slices.Clone(c.release)}}
	h.Ban, h.Unban = c.bans.due(demand.Avoid)
	decision := placement.Decision{Asks: placement.Anywhere(demand.Missing)}
	if c.layout != nil {
		decision, h.seen = c.layout.decide(ctx, demand, c.bans.inForce(h.Ban, h.Unban))
	}
	if h.placing = decision.Waiting; decision.Note != "" {
		c.notes = append(c.notes, decision.Note)
	}
	want := wanted{}
	for spot, count := range decision.Asks {
		s := slot{Spot: spot, opportunistic: c.opportunists.suits(c.job.Roles[spot.Role])}
		if spot.Host != "" {
			s.rack = c.layout.racks[spot.Host]
		}
		want[s] = count
	}
	h.Asks, h.Placed = c.asks.due(want)
	return h
}

func (c *Cluster) accept(sent *heartbeat, allocation yarnrpc.Allocation) (update appmaster.Update) {
	c.asks.sent(sent.Asks, sent.Placed)
	c.bans.sent(sent.Ban, sent.Unban)
	c.release, c.bans.nodes = c.release[len(sent.Release):], allocation.Nodes
	for _, ask := range allocation.Rejected {
		c.asks.answered(ask.ID, ask.Count)
	}
	for _, granted := range allocation.Granted {
		if c.holdings.add(granted) {
			update.Granted = append(update.Granted, describe(granted, c.count(granted)))
		}
	}
	for _, survivor := range allocation.Survivors {
		if c.inherit(survivor) {
			update.Inherited = append(update.Inherited, describe(survivor, ""))
		}
	}
	for _, done := range allocation.Completed {
		c.notes = append(c.notes, c.opportunists.ended(c.holdings.find(done.ID).Container, done)...)
		c.holdings.retire(done.ID, ended)
		update.Completed = append(update.Completed, core.Completed{Container: done.ID.String(), ExitStatus: done.ExitStatus, Diagnostics: done.Diagnostics})
	}
	for _, id := range allocation.Preempting {
		update.Preempting = append(update.Preempting, id.String())
	}
	if c.layout != nil {
		c.layout.heard(sent, allocation)
	}
	c.opportunists.watch(c.asks.standing)
	if update.Room = conf.Size(allocation.Headroom); allocation.MemoryOnly {
		update.Room.VCores = math.MaxInt32 // such a scheduler reports any number, and limits nothing
	}
	update.Placing, update.Notes, c.notes = sent.placing, c.notes, nil
	return update
}

// count sets a grant against its ask, and returns the role that it is for, or "".
func (c *Cluster) count(granted yarnrpc.Container) string {
	s, known := c.asks.answered(granted.AskID, 1)
	if !known {
		return ""
	}
	if c.layout != nil {
		c.layout.Granted(time.Now(), s.Spot)
	}
	role := c.job.Roles[s.Role]
	c.notes = append(c.notes, c.opportunists.granted(role, granted)...)
	return role.Name
}

// inherit reports whether the core should hear of a survivor, and gives back one that nobody wants.
func (c *Cluster) inherit(survivor yarnrpc.Container) bool {
	news := c.holdings.add(survivor)
	switch known := c.holdings.find(survivor.ID); {
	case survivor.ID.String() == c.self.Container:
	case news && !survivor.OfMaster && int(survivor.ID.Attempt) < c.self.Attempt:
		return true
	case news || known.state == ended:
		// It is an expired master's, or its lost node has come back to a ResourceManager that knows no better.
		c.holdings.retire(survivor.ID, released)
		c.release = append(c.release, survivor.ID)
	}
	return false
}

func describe(c yarnrpc.Container, role string) core.Container {
	return core.Container{ID: c.ID.String(), Host: c.Host, Role: role, Size: conf.Size(c.Resources)}
}

// Finish implements [appmaster.Cluster].
func (c *Cluster) Finish(ctx context.Context, state, diagnostics string) error {
	defer c.rpc.Close()
	if c.layout != nil {
		c.layout.rpc.Close()
	}
	return c.whileRegistered(ctx, func() error { return c.rpc.FinishWithPage(ctx, state, diagnostics, c.portalPage) })
}

// whileRegistered makes a call, registering again whenever a restarted ResourceManager has forgotten us.
func (c *Cluster) whileRegistered(ctx context.Context, call func() error) error {
	return outwait(ctx, func() error {
		err := call()
		if !errors.Is(err, yarnrpc.ErrNotRegistered) {
			return err
		}
		slog.Warn("the ResourceManager restarted; registering again")
		if err := c.register(ctx); err != nil {
			return err
		}
		return call()
	})
}

// outwait repeats a call until the ResourceManager has given a definite answer, or ctx ends.
func outwait(ctx context.Context, call func() error) error {
	var warned time.Time
	for pause := firstPause; ; pause = min(2*pause, maxPause) {
		err := call()
		switch {
		case errors.Is(err, yarnrpc.ErrAttemptOver):
			return fmt.Errorf("%w: %w", appmaster.ErrDismissed, err)
		case !errors.Is(err, yarnrpc.ErrUnavailable) && !errors.Is(err, yarnrpc.ErrNotRegistered):
			return err
		case ctx.Err() == nil && time.Since(warned) > time.Minute:
			slog.Warn("waiting for the ResourceManager", "error", err)
			warned = time.Now()
		}
		if stopped := watch.Sleep(ctx, pause); stopped != nil {
			return fmt.Errorf("%w, while the ResourceManager was %w", stopped, err)
		}
	}
}
