package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"tony/internal/watch"
)

const (
	runLimit = 5 * time.Minute
	// heldScript notes when it started, if its check passes. The chief then waits on a pipe, notes the time, and fails.
	// No worker ends before that, since its node would send an early heartbeat and so speed up the launch.
	heldScript = `now=$(date +%%s%%N)
%[3]s || exit 4
echo $now >%[1]s/started.$CONTAINER_ID
if %[2]s; then read -r _ <%[1]s/fail; date +%%s%%N >%[1]s/failed; exit 3; fi
exec sleep 600`
)

// sample is one run. Times are in seconds, and a megabyte is a million bytes.
type sample struct {
	// launch ends when the last worker starts, and whole when the client exits.
	launch, whole float64
	// failure runs from the chief's to the client's exit.
	failure  float64
	masterMB float64
	timings  []timing
}

// client is a launcher's running command.
type client struct {
	job
	dir          string
	began, ended time.Time
	// exited ends after the command, and from then on ended, err and log may be read.
	exited context.Context
	err    error
	log    bytes.Buffer
}

// start runs a job until it or ctx ends.
func start(ctx context.Context, l *launcher, j job) (*client, error) {
	cmd, err := l.command(ctx, j)
	if err != nil {
		return nil, err
	}
	c := &client{job: j, began: time.Now()}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &c.log, &c.log, time.Second
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	exited, exit := context.WithCancel(context.Background())
	c.exited = exited
	go func() {
		defer exit()
		c.err = cmd.Wait()
		c.ended = time.Now()
	}()
	return c, nil
}

// startHeld starts a job whose workers run until failChief. check is a shell command, and may be empty.
func (s *site) startHeld(ctx context.Context, l *launcher, j job, check string) (*client, error) {
	dir, err := newRunDir(s.Cluster)
	if err != nil {
		return nil, err
	}
	j.script = fmt.Sprintf(heldScript, dir, l.isChief, cmp.Or(check, "true"))
	c, err := start(ctx, l, j)
	if err == nil {
		c.dir = dir
	}
	return c, err
}

// awaitWorkers returns the launch's time.
func (c *client) awaitWorkers() (time.Duration, error) {
	for watch.Sleep(c.exited, 200*time.Millisecond) == nil {
		if starts := readTimes(filepath.Join(c.dir, "started.*")); len(starts) >= c.workers {
			return latest(starts).Sub(c.began), nil
		}
	}
	return 0, fmt.Errorf("the workers did not start: %w\n%s", cmp.Or(c.err, errors.New("the job succeeded")), &c.log)
}

// failChief returns the time from the chief's failure to the client's exit.
func (c *client) failChief() (time.Duration, error) {
	// Opening fails until the chief is waiting, and closing ends its wait.
	for {
		pipe, err := os.OpenFile(filepath.Join(c.dir, "fail"), os.O_WRONLY|syscall.O_NONBLOCK, 0)
		if (err == nil && pipe.Close() == nil) || watch.Sleep(c.exited, 20*time.Millisecond) != nil {
			break
		}
	}
	<-c.exited.Done()
	failed := readTimes(filepath.Join(c.dir, "failed"))
	if exit, ok := errors.AsType[*exec.ExitError](c.err); len(failed) == 0 || !ok || !exit.Exited() {
		return 0, fmt.Errorf("the job did not fail with its chief:\n%s", &c.log)
	}
	return c.ended.Sub(failed[0]), nil
}

// measureLaunch lets the workers run for the time hold, and then has the chief fail.
func (s *site) measureLaunch(ctx context.Context, l *launcher, j job, check string, hold time.Duration) (sample, error) {
	c, err := s.startHeld(ctx, l, j, check)
	if err != nil {
		return sample{}, err
	}
	launch, err := c.awaitWorkers()
	if err != nil {
		return sample{}, err
	}
	time.Sleep(hold)
	memory := masterMB(s.Cluster)
	failure, err := c.failChief()
	return sample{launch: launch.Seconds(), failure: failure.Seconds(), masterMB: memory, timings: parseTimings(c.log.String())}, err
}

// measureNothing runs two workers that succeed at once.
func measureNothing(ctx context.Context, l *launcher) (sample, error) {
	j := twoWorkers
	j.script = "true"
	c, err := start(ctx, l, j)
	if err != nil {
		return sample{}, err
	}
	if <-c.exited.Done(); c.err != nil {
		return sample{}, fmt.Errorf("%w\n%s", c.err, &c.log)
	}
	return sample{whole: c.ended.Sub(c.began).Seconds()}, nil
}
