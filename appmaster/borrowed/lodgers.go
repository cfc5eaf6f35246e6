package borrowed

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"tony/appmaster"
	"tony/appmaster/core"
	"tony/internal/api"
	"tony/internal/link"
)

const (
	// killPause lies between two tries to kill a lodger that nobody wants.
	killPause = time.Second
	// memorySpan is how long a lodger is remembered after its end, since the core may still stop it.
	memorySpan = 10 * time.Minute
)

// lodger is one of the job's, of this master or an earlier one.
type lodger struct {
	api.Borrowed
	// accepted has the version of a Lodging that its host gave after it had taken the lodger in.
	accepted *int
	paused   bool
	// ended is when the core was told of its end. Only gone says that its processes are.
	ended time.Time
	gone  bool
	// killing says that a kill is under way or has just failed.
	killing bool
}

func (l *lodger) held() bool { return l.ended.IsZero() }

// complete tells the core of a lodger's end, once.
func (c *Cluster) complete(l *lodger, status int, diagnostics string) {
	if !l.held() {
		return
	}
	if l.ended = time.Now(); status == api.StatusEvicted {
		c.resting[l.Host] = l.ended
	}
	c.news.Completed = append(c.news.Completed, core.Completed{Container: l.ID(), ExitStatus: status, Diagnostics: diagnostics})
}

// review brings the lodgers into line with what the lender says, and has those killed that nobody wants.
func (c *Cluster) review(latest contact, release []core.Container) {
	c.mu.Lock()
	defer c.mu.Unlock()
	hosts, listed := map[string]api.Host{}, map[string]bool{}
	for _, host := range latest.Hosts {
		if hosts[host.Container] = host; host.Lodging != nil {
			for _, state := range host.Lodging.Lodgers {
				listed[state.ID] = true
				c.heed(host, state)
			}
		}
	}
	for _, released := range release {
		if l := c.lodgers[released.ID]; l != nil {
			c.complete(l, api.StatusLost, "")
		}
	}
	for _, id := range slices.Sorted(maps.Keys(c.lodgers)) {
		l := c.lodgers[id]
		switch host, there := hosts[l.Host]; {
		case latest.Ended != "":
			c.complete(l, api.StatusEvicted, c.terms.ID+" has ended")
		case !there && !latest.Partial:
			c.complete(l, api.StatusEvicted, fmt.Sprintf("%s no longer has the container that the task ran in", c.terms.ID))
		case host.Lodging != nil && !listed[id] && l.accepted != nil && host.Lodging.Version >= *l.accepted:
			l.gone = true // a host forgets only those that have ended
			c.complete(l, api.StatusEvicted, fmt.Sprintf("the task ended while %s was out of reach", c.terms.ID))
		case listed[id] && !l.held() && !l.gone && !l.killing && latest.err == nil:
			l.killing = true
			go c.killUnwanted(l)
		}
		if !l.held() && !listed[id] && time.Since(l.ended) > memorySpan {
			delete(c.lodgers, id)
		}
	}
	maps.DeleteFunc(c.resting, func(_ string, since time.Time) bool { return time.Since(since) >= rest })
}

// heed takes a host's word on one lodger.
func (c *Cluster) heed(host api.Host, state api.Lodger) {
	b, _ := api.ParseBorrowed(state.ID)
	l, self := c.lodgers[state.ID], c.Self().Attempt
	if b.Job != c.id || b.Master > self || b.Role >= len(c.job.Roles) || (l == nil && state.Ended) {
		return
	}
	if l == nil {
		l = &lodger{Borrowed: b}
		c.lodgers[state.ID] = l
		if b.Master == self {
			l.ended = time.Now() // the answer to its claim was lost
		} else {
			l.accepted = &host.Lodging.Version
			c.news.Inherited = append(c.news.Inherited, core.Container{ID: state.ID, Host: host.Host, Size: c.job.Roles[b.Role].Size})
		}
	}
	// A host that has closed wakes its guests only so that they can end.
	if l.paused = state.Paused || (l.paused && host.Lodging.Closed != ""); state.Ended {
		l.gone = true
		c.complete(l, state.ExitStatus, state.Diagnostics)
	}
}

func (c *Cluster) killUnwanted(l *lodger) {
	_ = c.kill(c.linked, l.ID()) // the next review tries again
	time.AfterFunc(killPause, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		l.killing = false
	})
}

// Start implements [appmaster.Cluster]. A lender that cannot be reached is no fault of the task's, so that is an eviction.
func (c *Cluster) Start(ctx context.Context, granted core.Container, launch appmaster.Launch) error {
	c.mu.Lock()
	l := c.lodgers[granted.ID]
	void := l == nil || !l.held()
	c.mu.Unlock()
	if void {
		return fmt.Errorf("%w: %s has already ended", appmaster.ErrVoidGrant, granted.ID)
	}
	lodging, err := c.lender.lodge(ctx, api.LodgeRequest{
		ID: granted.ID, Files: launch.Files, Credentials: launch.Credentials, Guest: true, Borrowed: true, MemoryMB: c.job.Roles[l.Role].Size.MemoryMB,
	})
	if _, refused := errors.AsType[link.Refusal](err); refused {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		c.complete(l, api.StatusEvicted, fmt.Sprintf("%s did not take the task in: %v", c.terms.ID, err))
	} else {
		l.accepted = &lodging.Version
	}
	return nil
}

// Stop implements [appmaster.Cluster].
func (c *Cluster) Stop(ctx context.Context, container core.Container) error {
	c.mu.Lock()
	l := c.lodgers[container.ID]
	over := l != nil && l.gone
	c.mu.Unlock()
	if over {
		return nil
	}
	if latest, _ := c.contact.Get(); latest.Ended != "" {
		return fmt.Errorf("%s evicts %s itself, after a grace period", c.terms.ID, container.ID)
	}
	return c.kill(ctx, container.ID)
}

// kill also gives up the claim of a lodger that was never started.
func (c *Cluster) kill(ctx context.Context, id string) error {
	if _, err := c.lender.lodge(ctx, api.LodgeRequest{ID: id, Kill: true}); err != nil {
		return fmt.Errorf("%s cannot confirm the end of %s: %w", c.terms.ID, id, err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if l := c.lodgers[id]; l != nil {
		l.gone = true
		c.complete(l, api.StatusKilled, "")
	}
	return nil
}

// remaining lists the lodgers that may still run, or have room kept for them.
func (c *Cluster) remaining() (ids []string) {
	latest, _ := c.contact.Get()
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, l := range c.lodgers {
		if !l.gone && latest.Ended == "" && slices.ContainsFunc(latest.Hosts, func(h api.Host) bool { return h.Container == l.Host }) {
			ids = append(ids, id)
		}
	}
	return ids
}

// census counts the lodgers that the job holds.
type census struct {
	held, paused int
	byRole       []int
}

func (c *Cluster) census() census {
	n := census{byRole: make([]int, len(c.job.Roles))}
	for _, l := range c.lodgers {
		if !l.held() {
			continue
		}
		n.held++
		n.byRole[l.Role]++
		if l.paused {
			n.paused++
		}
	}
	return n
}
