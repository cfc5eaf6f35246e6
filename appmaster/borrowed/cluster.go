// Package borrowed gives the application master its containers inside those of another job, its
// lender. The master itself is still the real cluster's.
package borrowed

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"syscall"
	"time"

	"tony/appmaster"
	"tony/appmaster/core"
	"tony/conf"
	"tony/internal/api"
	"tony/internal/hadoopauth"
	"tony/internal/loan"
	"tony/internal/watch"
)

const (
	// callLimit bounds the calls to the lender that hold up a heartbeat, or the job's end.
	callLimit = 3 * time.Second
	// successorWait is what a lender's next master gets to appear, once the cluster knows the last one dead.
	successorWait = 2 * time.Minute
)

// Cluster implements [appmaster.Cluster].
type Cluster struct {
	own    appmaster.Cluster
	lender lender
	id     string
	job    conf.Job
	terms  api.Lender
	// expiry is how long the cluster takes to notice that a master's node is lost.
	expiry time.Duration

	contact watch.Value[contact]
	// linked lasts from Register to Finish.
	linked context.Context
	unlink context.CancelFunc

	mu      sync.Mutex
	lodgers map[string]*lodger
	news    appmaster.Update
	// resting has, by host, when a lodger was last evicted from it.
	resting map[string]time.Time

	// Only Allocate touches the rest.
	serial int
	// listed says that the lodgers of earlier masters are known.
	listed bool
	// giveBackAt is set while the job holds part of a gang, and other borrowers hold the room for the rest.
	giveBackAt time.Time
	narrator   narrator
}

// contact is the latest from the lender.
type contact struct {
	api.Offer
	// err is nil while the Offer is current, and since is when it last was.
	err   error
	since time.Time
}

var errUnheard = errors.New("it has yet to answer")

// New returns the cluster of a job that has a lender. own is the one in which its master runs.
func New(plan api.Plan, own appmaster.Cluster, identity hadoopauth.Identity) *Cluster {
	return newCluster(plan, own, newRemote(plan, identity))
}

func newCluster(plan api.Plan, own appmaster.Cluster, from lender) *Cluster {
	return &Cluster{
		own: own, lender: from, id: plan.ID, job: plan.Job, terms: *plan.Lender, expiry: plan.MasterExpiry(),
		lodgers: map[string]*lodger{}, resting: map[string]time.Time{}, listed: own.Self().Attempt == 1,
	}
}

// Self implements [appmaster.Cluster].
func (c *Cluster) Self() appmaster.Self { return c.own.Self() }

// Register implements [appmaster.Cluster].
func (c *Cluster) Register(ctx context.Context, at appmaster.Endpoint) error {
	c.contact.Set(contact{err: errUnheard, since: time.Now()})
	c.linked, c.unlink = context.WithCancel(ctx)
	go c.follow(c.linked)
	return c.own.Register(ctx, at)
}

// follow always has a call waiting at the lender, which takes that for a sign of life.
func (c *Cluster) follow(ctx context.Context) {
	defer c.lender.close()
	for version := int64(0); ctx.Err() == nil; {
		offer, err := c.lender.offer(ctx, version)
		// A large lender changes often, and must not spend its time on us.
		pause := 10*time.Millisecond + time.Duration(len(offer.Hosts))*time.Millisecond/2
		c.contact.Update(func(last *contact) {
			if err == nil || last.err == nil || errors.Is(err, errReplacing) {
				last.since = time.Now()
			}
			if last.err = err; err == nil {
				last.Offer = offer
			} else {
				pause = max(250*time.Millisecond, watch.PollPause(time.Since(last.since)))
			}
		})
		if version = offer.Version; offer.Ended != "" {
			return
		}
		_ = watch.Sleep(ctx, pause)
	}
}

// Allocate implements [appmaster.Cluster].
func (c *Cluster) Allocate(ctx context.Context, demand core.Demand, release []core.Container) (appmaster.Update, error) {
	takingOver := !c.listed
	if err := c.heartbeat(ctx, demand.Progress); err != nil {
		return appmaster.Update{}, err
	}
	latest, _ := c.contact.Get()
	breakdown := c.breakdown(latest)
	c.review(latest, release)
	var waiting string
	if breakdown == nil {
		waiting = c.grant(ctx, latest, demand)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	update := c.news
	c.news = appmaster.Update{}
	// A new master would take an error in its first call for a failure to take over.
	if breakdown != nil && !takingOver {
		return update, *breakdown
	}
	tasks := c.census()
	gang, _ := c.parties(demand.Missing, tasks.byRole)
	halted := len(update.Completed) > 0 || slices.ContainsFunc(gang, func(p loan.Party) bool { return p.Tasks > 0 })
	update.Notes = c.narrator.notes(c.terms.ID, waiting, tasks, halted)
	return update, nil
}

// heartbeat asks the real cluster for nothing. A master that has had a predecessor stays here until
// the lender can list what that one left, since the core gives up on tasks that the first Update lacks.
func (c *Cluster) heartbeat(ctx context.Context, progress float32) error {
	for began := time.Now(); ; {
		if _, err := c.own.Allocate(ctx, core.Demand{Missing: make([]int, len(c.job.Roles)), Progress: progress}, nil); err != nil || c.listed {
			return err
		}
		waiting, cancel := context.WithTimeout(ctx, time.Second)
		_, whole := c.contact.Wait(waiting, contact.whole)
		cancel()
		if c.listed = whole || time.Since(began) > successorWait; c.listed || ctx.Err() != nil {
			return ctx.Err()
		}
	}
}

// whole reports whether the lender has said all that it will of the lodgers that exist.
func (c contact) whole() bool {
	for _, host := range c.Hosts {
		if host.Lodging == nil && c.Ended == "" {
			return false
		}
	}
	return c.Ended != "" || (c.err == nil && !c.Partial)
}

// breakdown is nil unless the job has no lender any more.
func (c *Cluster) breakdown(latest contact) *appmaster.Breakdown {
	const remedy = "submit again, with --borrow naming a job that is running, or without it; a script that keeps checkpoints resumes from its last"
	if latest.Ended != "" {
		cause := c.terms.ID + " has ended, and its containers are gone"
		if latest.Ended != endedSomehow {
			cause = fmt.Sprintf("%s has ended as %s, and its containers are gone", c.terms.ID, latest.Ended)
		}
		return &appmaster.Breakdown{Reason: "the job that it borrowed from has ended", Cause: cause, Remedy: remedy}
	}
	// A lender that was killed leaves no word where the ResourceManager cannot be asked.
	patience := successorWait
	if !errors.Is(latest.err, syscall.ECONNREFUSED) {
		patience += c.expiry
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if latest.err == nil || time.Since(latest.since) < patience || c.census().held > 0 {
		return nil
	}
	return &appmaster.Breakdown{
		Reason: "the job that it borrowed from cannot be reached",
		Cause:  fmt.Sprintf("the application master of %s has not answered for %s, and no other has taken over: %v", c.terms.ID, patience, latest.err),
		Remedy: "see whether it has ended, with tony status " + c.terms.ID + "; then " + remedy,
	}
}

// Finish implements [appmaster.Cluster].
func (c *Cluster) Finish(ctx context.Context, state, diagnostics string) error {
	killing, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	var kills sync.WaitGroup
	for _, id := range c.remaining() {
		kills.Go(func() { _ = c.kill(killing, id) }) // the lender evicts any that this misses
	}
	kills.Wait()
	c.unlink()
	return c.own.Finish(ctx, state, diagnostics)
}
