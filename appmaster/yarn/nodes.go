package yarn

import (
	"context"
	"errors"
	"fmt"
	"time"

	"tony/appmaster"
	"tony/appmaster/core"
	"tony/internal/api"
	"tony/yarnrpc"
)

const (
	// The executor replaces the shell, so that YARN's signals reach it.
	executorCommand = "exec " + api.BinaryName + " executor --log-dir <LOG_DIR> 1><LOG_DIR>/stdout 2><LOG_DIR>/stderr"
	// A node gets nodePatience if it refuses connections, and startLimit if it is silent or busy.
	// After that, a container elsewhere is quicker.
	nodePatience = time.Second
	startLimit   = 15 * time.Second
)

var _ appmaster.Batcher = (*Cluster)(nil)

// Start implements [appmaster.Cluster].
func (c *Cluster) Start(ctx context.Context, container core.Container, launch appmaster.Launch) error {
	return c.StartAll(ctx, []core.Container{container}, []appmaster.Launch{launch})[0]
}

// StartAll implements [appmaster.Batcher].
func (c *Cluster) StartAll(ctx context.Context, containers []core.Container, launches []appmaster.Launch) []error {
	errs := make([]error, len(containers))
	var positions []int
	var grants []yarnrpc.Container
	var granted []time.Time
	var specs []yarnrpc.Launch
	for i, container := range containers {
		grant, ok := c.lookUp(container)
		if !ok || grant.state != held {
			errs[i] = fmt.Errorf("%w: %s has already ended", appmaster.ErrVoidGrant, container.ID)
			continue
		}
		spec := yarnrpc.Launch{Command: executorCommand, Environment: c.job.Role(container.Role).Runtime, Credentials: launches[i].Credentials, Viewers: c.job.Viewers}
		for _, f := range launches[i].Files {
			spec.Files = append(spec.Files, yarnrpc.File(f))
		}
		positions, grants, granted, specs = append(positions, i), append(grants, grant.Container), append(granted, grant.since), append(specs, spec)
	}
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	for i, err := range c.rpc.StartAll(ctx, grants, specs) {
		errs[positions[i]] = c.judgeStart(grants[i].Host, granted[i], err)
	}
	return errs
}

// judgeStart tells the master whether a failure is the node's or the grant's.
func (c *Cluster) judgeStart(host string, granted time.Time, err error) error {
	switch {
	case err == nil:
		c.voided.Delete(host)
	case errors.Is(err, yarnrpc.ErrUnavailable):
		return unavailable{err}
	case errors.Is(err, yarnrpc.ErrVoidGrant) && c.mayBeStale(host, granted):
		return fmt.Errorf("%w: %w", appmaster.ErrVoidGrant, err)
	}
	return err
}

type unavailable struct{ cause error }

func (u unavailable) Error() string   { return "the NodeManager is " + u.cause.Error() }
func (u unavailable) Unwrap() []error { return []error{u.cause, appmaster.ErrNodeUnavailable} }

// mayBeStale believes a node that calls a grant void, unless it has done so since before that grant
// was made. Then the fault is its own, such as a wrong clock, and asking again would never end.
func (c *Cluster) mayBeStale(host string, granted time.Time) bool {
	first, _ := c.voided.LoadOrStore(host, time.Now())
	return !granted.After(first.(time.Time))
}

// Stop implements [appmaster.Cluster].
func (c *Cluster) Stop(ctx context.Context, container core.Container) (err error) {
	c.StopAll(ctx, []core.Container{container}, func(_ int, result error) { err = result })
	return err
}

// StopAll implements [appmaster.Batcher].
func (c *Cluster) StopAll(ctx context.Context, containers []core.Container, done func(position int, err error)) {
	var positions []int
	var grants []yarnrpc.Container
	for i, container := range containers {
		if grant, ok := c.lookUp(container); ok {
			positions, grants = append(positions, i), append(grants, grant.Container)
		} else {
			done(i, fmt.Errorf("the node of %s is not known", container.ID))
		}
	}
	c.rpc.StopAll(ctx, grants, func(i int, err error) { done(positions[i], err) })
}

func (c *Cluster) lookUp(container core.Container) (holding, bool) {
	id, err := yarnrpc.ParseContainerID(container.ID)
	grant := c.holdings.find(id)
	return grant, err == nil && grant.Host != ""
}
