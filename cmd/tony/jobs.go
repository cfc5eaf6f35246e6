package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"tony/client"
	"tony/history"
)

// historyPatience is how long a job's verdict is kept back for the sake of its table of resources.
const historyPatience = 2 * time.Second

func waitCommand() *cli.Command {
	return &cli.Command{
		Name: "wait", Usage: "wait for a job to end, and exit as submit would", ArgsUsage: "APP",
		Description: "Ctrl-C ends only the wait. For example: tony wait \"$(tony submit --detach --workers 2 -- python train.py)\"",
		Flags:       []cli.Flag{localFlag(), jsonFlag()},
		Action:      onJob(wait),
	}
}

func wait(c *cli.Context, job *client.Job) error {
	progress := showProgress(c.Context, job, false)
	stopGuarding := beforeDying(progress.stop)
	status, err := job.Wait(c.Context)
	progress.stop()
	stopGuarding()
	if errors.Is(err, client.ErrUnknownJob) {
		status, err = job.Status(c.Context) // its history may outlive the cluster's memory
	}
	if err != nil {
		return err
	}
	return conclude(c, job, status)
}

// beforeDying has a signal run tidy, and then end this process as it would have.
func beforeDying(tidy func()) (stop func()) {
	signals := make(chan os.Signal, 1)
	for _, s := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		if !signal.Ignored(s) {
			signal.Notify(signals, s)
		}
	}
	done := make(chan struct{})
	go func() {
		if s, caught := <-signals; caught {
			signal.Stop(signals)
			tidy()
			_ = syscall.Kill(os.Getpid(), s.(syscall.Signal))
			return
		}
		close(done)
	}()
	return func() {
		signal.Stop(signals)
		close(signals)
		<-done
	}
}

func killCommand() *cli.Command {
	return &cli.Command{
		Name: "kill", Usage: "end a job, giving its tasks their grace period", ArgsUsage: "APP",
		Description: "For example: tony kill application_1700000000000_0001",
		Flags: []cli.Flag{
			localFlag(), jsonFlag(),
			toggle("force", "skip the grace period"),
		},
		Action: onJob(func(c *cli.Context, job *client.Job) error {
			kill := job.Kill
			if c.Bool("force") {
				kill = job.ForceKill
			}
			const reason = "killed by tony kill"
			status, err := kill(c.Context, reason)
			switch {
			case err != nil:
				return err
			case c.Bool("json"):
				return printStatus(c, job)
			case status.State == client.Killed && strings.HasPrefix(status.Diagnostics, reason+","):
				say("%s KILLED: %s", job.ID(), status.Diagnostics)
			case status.State == client.Killed:
				say("%s KILLED", job.ID())
			default:
				say("%s had already ended: %s", job.ID(), status.State)
			}
			return nil
		}),
	}
}

// printDetails prints a job with its tasks. The outcome is known, so no failure here may change the exit status.
func printDetails(c *cli.Context, job *client.Job, known client.Status) client.Status {
	status, err := job.Glance(c.Context)
	if err != nil {
		status = known
		status.Tasks, status.Warning = []history.Task{}, err.Error()
	}
	status.Timings = known.Timings
	if err := printJSON(status); err != nil {
		say("warning: %v", err)
	}
	return status
}

// conclude reports a job's end, and turns it into the exit status.
func conclude(c *cli.Context, job *client.Job, status client.Status) error {
	if c.Bool("json") {
		details := printDetails(c, job, status)
		status.History, status.Failure, status.Usage = cmp.Or(details.History, status.History), details.Failure, details.Usage
	} else if status.Tasks == nil {
		ctx, cancel := context.WithTimeout(c.Context, historyPatience)
		defer cancel()
		status = job.Complete(ctx, status)
	}
	p := paletteOf(os.Stderr)
	fmt.Fprint(os.Stderr, p.table(usageRows(p, status.Usage)))
	if status.History != "" {
		say("history: %s", status.History)
	}
	if why := explanation(c, status); why == "" {
		say("%s %s", status.ID, p.state(status.State))
	} else {
		say("%s %s: %s", status.ID, p.state(status.State), why)
	}
	if status.State != client.Succeeded {
		return exitStatus{code: exitJobFailed}
	}
	return nil
}
