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

// Start implements [appmaster.Cluster].
func (c *Cluster) Start(ctx context.Context, container core.Container, launch appmaster.Launch) error {
	grant, ok := c.lookUp(container)
	if !ok || grant.state != held {
		return fmt.Errorf("%w: %s has already ended", appmaster.ErrVoidGrant, container.ID)
	}
	spec := yarnrpc.Launch{Command: executorCommand, Environment: c.job.Role(container.Role).Runtime, Credentials: launch.Credentials, Viewers: c.job.Viewers}
	for _, f := range launch.Files {
		spec.Files = append(spec.Files, yarnrpc.File(f))
	}
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	switch err := c.rpc.Start(ctx, grant.Container, spec); {
	case err == nil:
		c.voided.Delete(grant.Host)
		return nil
	case errors.Is(err, yarnrpc.ErrUnavailable):
		return fmt.Errorf("the NodeManager is %w", err)
	case errors.Is(err, yarnrpc.ErrVoidGrant) && c.mayBeStale(grant):
		return fmt.Errorf("%w: %w", appmaster.ErrVoidGrant, err)
	default:
		return err
	}
}

// mayBeStale believes a node that calls a grant void, unless it has done so since before that grant
// was made. Then the fault is its own, such as a wrong clock, and asking again would never end.
func (c *Cluster) mayBeStale(grant holding) bool {
	first, _ := c.voided.LoadOrStore(grant.Host, time.Now())
	return !grant.since.After(first.(time.Time))
}

// Stop implements [appmaster.Cluster].
func (c *Cluster) Stop(ctx context.Context, container core.Container) error {
	grant, ok := c.lookUp(container)
	if !ok {
		return fmt.Errorf("the node of %s is not known", container.ID)
	}
	return c.rpc.StopAndWait(ctx, grant.Container)
}

func (c *Cluster) lookUp(container core.Container) (holding, bool) {
	id, err := yarnrpc.ParseContainerID(container.ID)
	grant := c.holdings.find(id)
	return grant, err == nil && grant.Host != ""
}
