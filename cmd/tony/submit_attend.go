package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"tony/client"
	"tony/internal/watch"
)

// echoWindow lets the same interrupt arrive twice, as it does from timeout, which also signals the process group.
const echoWindow = 200 * time.Millisecond

// outputStalled ends the watch of a job that has been killed.
type outputStalled struct{ status client.Status }

func (outputStalled) Error() string {
	return "nothing reads the rest of the output, so it is left to tony logs"
}

// killOnInterrupt lets a second interrupt take away the tasks' grace.
func killOnInterrupt(ctx context.Context, stopCatching func(), job *client.Job, reason string) (client.Status, error) {
	time.Sleep(echoWindow)
	again, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	stopCatching()
	say("killing %s; interrupt again to skip the tasks' grace period", job.ID())
	status, err := job.Kill(again, reason)
	impatient := again.Err() != nil && ctx.Err() == nil
	stop() // from here on, an interrupt ends this process
	if impatient {
		return job.ForceKill(ctx, reason)
	}
	return status, err
}

// attend watches the job to its end. An interrupt kills it.
func attend(interrupted context.Context, stopCatching func(), c *cli.Context, job *client.Job, e escort) error {
	kill := e.kill
	if kill == nil {
		kill = func(ctx context.Context, job *client.Job) (client.Status, error) {
			return killOnInterrupt(ctx, stopCatching, job, "killed by an interrupt of tony "+c.Command.Name)
		}
	}
	watching, giveUp := context.WithCancelCause(c.Context)
	defer giveUp(nil)
	defer context.AfterFunc(interrupted, func() {
		status, err := kill(watching, job)
		if err == nil {
			_ = watch.Sleep(watching, 5*time.Second) // for the last output, unless its reader has stalled
			err = outputStalled{status}
		}
		giveUp(err)
	})()

	output := os.Stdout
	if c.Bool("json") {
		output = os.Stderr // stdout holds the one document
	}
	progress, timings := showProgress(watching, job, true), showTimings(c, job)
	status, err := job.Watch(watching, taskOutput(output, true), func(note string) {
		progress.nudge()
		say("%s", note)
	})
	progress.stop()
	if stalled, ok := errors.AsType[outputStalled](context.Cause(watching)); ok && err != nil {
		say("warning: %v", stalled)
		status, err = stalled.status, nil
	}
	if status.Timings = timings(); err != nil {
		return exitStatus{exitJobFailed, fmt.Errorf("%w\n%s may still be running; check with tony status", cmp.Or(context.Cause(watching), err), job.ID())}
	}
	if e.ended != nil {
		e.ended(status)
	}
	return conclude(c, job, status, c.Bool("json"))
}
