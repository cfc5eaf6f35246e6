// Package yarn gives the application master its containers from YARN.
package yarn

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"tony/appmaster"
	"tony/appmaster/core"
	"tony/conf"
	"tony/internal/api"
	"tony/internal/watch"
	"tony/yarnrpc"
)

const (
	// The executor replaces the shell, so that YARN's signals reach it.
	executorCommand = "exec " + api.BinaryName + " executor --log-dir <LOG_DIR> 1><LOG_DIR>/stdout 2><LOG_DIR>/stderr"
	// patience is how long a ResourceManager may stay away; Hadoop's own clients wait as long.
	patience = 15 * time.Minute
	// maxRegistrations allows for failovers in a row, within one call.
	maxRegistrations = 10
)

// Cluster implements [appmaster.Cluster].
type Cluster struct {
	rpc  *yarnrpc.Master
	self appmaster.Self
	at   appmaster.Endpoint
	job  conf.Job
	asks asks
	// portalPage takes the place of the live page when the job ends.
	portalPage string

	mu   sync.Mutex
	held map[string]yarnrpc.Container
}

// New returns the cluster of the master whose container has the given token file.
func New(plan api.Plan, self appmaster.Self, tokenFile string) (*Cluster, error) {
	rpc, err := yarnrpc.NewMaster(plan.Hadoop, tokenFile)
	if err != nil {
		return nil, err
	}
	return &Cluster{rpc: rpc, self: self, job: plan.Job, portalPage: plan.PortalPage(), held: map[string]yarnrpc.Container{}}, nil
}

// Self implements [appmaster.Cluster].
func (c *Cluster) Self() appmaster.Self { return c.self }

// Register implements [appmaster.Cluster].
func (c *Cluster) Register(ctx context.Context, at appmaster.Endpoint) error {
	c.at = at
	c.asks.reset(c.job)
	return retry(ctx, func() error { return c.rpc.Register(ctx, at.Host, at.Port, at.Page) })
}

// Allocate implements [appmaster.Cluster].
func (c *Cluster) Allocate(ctx context.Context, demand core.Demand, release []core.Container) (appmaster.Update, error) {
	var allocation yarnrpc.Allocation
	err := c.whileRegistered(ctx, func() (err error) {
		allocation, err = c.rpc.Allocate(ctx, c.request(demand, release))
		return err
	})
	if errors.Is(err, yarnrpc.ErrAttemptOver) {
		err = fmt.Errorf("%w: %w", appmaster.ErrDismissed, err)
	}
	if err != nil {
		return appmaster.Update{}, err
	}
	return c.accept(demand, allocation), nil
}

// request gives the same result until Allocate succeeds or the master registers anew.
func (c *Cluster) request(demand core.Demand, release []core.Container) yarnrpc.Request {
	request := yarnrpc.Request{Progress: demand.Progress}
	request.Asks, request.Placed = c.asks.due(demand.Missing)
	for _, container := range release {
		if held, ok := c.lookUp(container); ok {
			request.Release = append(request.Release, held.ID)
		}
	}
	return request
}

func (c *Cluster) accept(sent core.Demand, allocation yarnrpc.Allocation) (update appmaster.Update) {
	c.asks.sent(sent.Missing)
	for _, ask := range allocation.Rejected {
		c.asks.answered(ask.ID, ask.Count)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, granted := range allocation.Granted {
		container := core.Container{ID: granted.ID.String(), Host: granted.Host, Size: conf.Size(granted.Resources)}
		if _, repeated := c.held[container.ID]; repeated {
			continue
		}
		container.Role = c.asks.answered(granted.AskID, 1)
		c.held[container.ID] = granted
		update.Granted = append(update.Granted, container)
	}
	for _, done := range allocation.Completed {
		delete(c.held, done.ID.String())
		update.Completed = append(update.Completed, core.Completed{Container: done.ID.String(), ExitStatus: done.ExitStatus, Diagnostics: done.Diagnostics})
	}
	return update
}

func (c *Cluster) lookUp(container core.Container) (yarnrpc.Container, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	held, ok := c.held[container.ID]
	return held, ok
}

// Start implements [appmaster.Cluster].
func (c *Cluster) Start(ctx context.Context, container core.Container, launch appmaster.Launch) error {
	held, ok := c.lookUp(container)
	if !ok {
		return fmt.Errorf("%s has already ended", container.ID)
	}
	spec := yarnrpc.Launch{Command: executorCommand, Environment: c.job.Role(container.Role).Runtime, Credentials: launch.Credentials, Viewers: c.job.Viewers}
	for _, f := range launch.Files {
		spec.Files = append(spec.Files, yarnrpc.File(f))
	}
	err := c.rpc.Start(ctx, held, spec)
	if errors.Is(err, yarnrpc.ErrVoidGrant) {
		return fmt.Errorf("%w: %w", appmaster.ErrVoidGrant, err)
	}
	return err
}

// Stop implements [appmaster.Cluster].
func (c *Cluster) Stop(ctx context.Context, container core.Container) error {
	if held, ok := c.lookUp(container); ok {
		return c.rpc.Stop(ctx, held)
	}
	return nil
}

// Finish implements [appmaster.Cluster].
func (c *Cluster) Finish(ctx context.Context, state, diagnostics string) error {
	defer c.rpc.Close()
	return c.whileRegistered(ctx, func() error { return c.rpc.FinishWithPage(ctx, state, diagnostics, c.portalPage) })
}

// whileRegistered makes a call, registering again if a restarted ResourceManager has forgotten us.
func (c *Cluster) whileRegistered(ctx context.Context, call func() error) error {
	err := retry(ctx, call)
	for again := 0; again < maxRegistrations && errors.Is(err, yarnrpc.ErrNotRegistered); again++ {
		slog.Warn("the ResourceManager restarted; registering again")
		if err = c.Register(ctx, c.at); err == nil {
			err = retry(ctx, call)
		}
	}
	return err
}

func retry(ctx context.Context, call func() error) error {
	for start := time.Now(); ; {
		err := call()
		if !errors.Is(err, yarnrpc.ErrUnavailable) || time.Since(start) > patience || ctx.Err() != nil {
			return err
		}
		slog.Warn("waiting for the ResourceManager", "error", err)
		if watch.Sleep(ctx, time.Second) != nil {
			return err
		}
	}
}
