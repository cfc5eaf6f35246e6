// Package local gives the application master its containers as child processes. It grants
// whatever is asked for, and enforces no size.
package local

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"tony/appmaster"
	"tony/appmaster/core"
	"tony/conf"
	"tony/internal/api"
	"tony/internal/localjob"
	"tony/internal/process"
)

const host = "127.0.0.1"

// Cluster implements [appmaster.Cluster].
type Cluster struct {
	plan api.Plan
	dir  string
	// unpacking lets one container at a time fill the cache, so that each archive is unpacked once.
	unpacking sync.Mutex

	mu        sync.Mutex
	granted   int
	held      map[string]*container
	completed []core.Completed
}

type container struct {
	// kill is nil until the container is started.
	kill context.CancelFunc
	gone chan struct{}
}

// New returns the cluster of a local job.
func New(plan api.Plan) *Cluster {
	_, _, dir := conf.SplitURI(plan.Dir)
	return &Cluster{plan: plan, dir: dir, held: map[string]*container{}}
}

func (c *Cluster) containerID(n int) string {
	return fmt.Sprintf("container%s_01_%06d", strings.TrimPrefix(c.plan.ID, "application"), n+1)
}

// Self implements [appmaster.Cluster].
func (c *Cluster) Self() appmaster.Self {
	return appmaster.Self{Host: host, Interface: host, Container: c.containerID(0), Attempt: 1}
}

// Register implements [appmaster.Cluster].
func (c *Cluster) Register(_ context.Context, at appmaster.Endpoint) error {
	return c.updateRecord(func(r *localjob.Record) {
		if r.State, r.PID = api.StateRunning, os.Getpid(); at.Port > 0 {
			r.Address, r.Page = net.JoinHostPort(at.Host, strconv.Itoa(at.Port)), at.Page
		}
	})
}

// Finish implements [appmaster.Cluster].
func (c *Cluster) Finish(_ context.Context, state, diagnostics string) error {
	return c.updateRecord(func(r *localjob.Record) { r.State, r.Diagnostics, r.Finished = state, diagnostics, time.Now() })
}

func (c *Cluster) updateRecord(change func(*localjob.Record)) error {
	record, err := localjob.Read(c.dir)
	if err != nil {
		return err
	}
	change(&record)
	return localjob.Write(c.dir, record)
}

// Allocate implements [appmaster.Cluster].
func (c *Cluster) Allocate(_ context.Context, demand core.Demand, release []core.Container) (update appmaster.Update, _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, released := range release {
		c.end(released.ID)
	}
	for i, role := range c.plan.Job.Roles {
		for range demand.Missing[i] {
			c.granted++
			id := c.containerID(c.granted)
			c.held[id] = &container{gone: make(chan struct{})}
			update.Granted = append(update.Granted, core.Container{ID: id, Host: host, Role: role.Name, Size: c.plan.Job.Ask(role)})
		}
	}
	update.Completed, c.completed = c.completed, nil
	return update, nil
}

// end kills a container, or takes back one that was never started. It returns nil if there is none.
func (c *Cluster) end(id string) *container {
	held := c.held[id]
	if held != nil && held.kill != nil {
		held.kill()
	} else if held != nil {
		c.complete(core.Completed{Container: id, ExitStatus: api.StatusLost})
	}
	return held
}

func (c *Cluster) complete(done core.Completed) {
	close(c.held[done.Container].gone)
	delete(c.held, done.Container)
	c.completed = append(c.completed, done)
}

// Start implements [appmaster.Cluster].
func (c *Cluster) Start(ctx context.Context, granted core.Container, launch appmaster.Launch) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	held := c.held[granted.ID]
	if held == nil {
		return fmt.Errorf("%w: %s has already ended", appmaster.ErrVoidGrant, granted.ID)
	}
	if held.kill != nil {
		return nil // as a node answers a repeated call
	}
	ctx, held.kill = context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		done := core.Completed{Container: granted.ID}
		err := c.runExecutor(ctx, granted.ID, launch)
		exit, exited := errors.AsType[*exec.ExitError](err)
		switch {
		case ctx.Err() != nil:
			done.ExitStatus = api.StatusKilled
		case exited:
			done.ExitStatus = process.ExitCode(exit.Sys().(syscall.WaitStatus))
		case err != nil:
			done.ExitStatus, done.Diagnostics = api.StatusNotLocalised, err.Error()
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.complete(done)
	}()
	return nil
}

// Stop implements [appmaster.Cluster].
func (c *Cluster) Stop(ctx context.Context, granted core.Container) error {
	c.mu.Lock()
	held := c.end(granted.ID)
	c.mu.Unlock()
	if held == nil {
		return nil // here a container ends only with its process
	}
	select {
	case <-held.gone:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("%s is still stopping: %w", granted.ID, ctx.Err())
	}
}
