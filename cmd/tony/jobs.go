package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"tony/client"
	"tony/history"
)

func statusCommand() *cli.Command {
	return &cli.Command{
		Name: "status", Usage: "show a job and its tasks", ArgsUsage: "APP",
		Description: "For example: tony status application_1700000000000_0001 --json",
		Flags:       []cli.Flag{localFlag(), jsonFlag()},
		Action:      onJob(printStatus),
	}
}

func waitCommand() *cli.Command {
	return &cli.Command{
		Name: "wait", Usage: "wait for a job to end, and exit as submit would", ArgsUsage: "APP",
		Description: "Ctrl-C ends only the wait. For example: tony wait \"$(tony submit --detach ...)\"",
		Flags:       []cli.Flag{localFlag(), jsonFlag()},
		Action: onJob(func(c *cli.Context, job *client.Job) error {
			status, err := job.Wait(c.Context)
			if errors.Is(err, client.ErrUnknownJob) {
				status, err = job.Status(c.Context) // its history may outlive the cluster's memory
			}
			if err != nil {
				return err
			}
			return conclude(c, job, status)
		}),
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

func listCommand() *cli.Command {
	return &cli.Command{
		Name: "list", Usage: "list your jobs, newest first",
		Description: "For example: tony list --all-users",
		Flags: []cli.Flag{
			localFlag(), jsonFlag(),
			toggle("all-users", "include other users' jobs"),
		},
		Action: func(c *cli.Context) error {
			if c.Args().Present() {
				return fmt.Errorf("unexpected word %q; tony status shows one job", c.Args().First())
			}
			cluster, err := openCluster(c)
			if err != nil {
				return err
			}
			defer cluster.Close()
			jobs, err := cluster.List(c.Context, c.Bool("all-users"))
			if err != nil {
				return err
			}
			return printList(jobs, c.Bool("json"))
		},
	}
}

// printDetails prints a job with its tasks. The outcome is known, so no failure here may change the exit status.
func printDetails(c *cli.Context, job *client.Job, known client.Status) {
	status, err := job.Status(c.Context)
	if err != nil {
		status = known
		status.Tasks, status.Warning = []history.Task{}, err.Error()
	}
	if err := printJSON(status); err != nil {
		say("warning: %v", err)
	}
}

// conclude reports a job's end, and turns it into the exit status.
func conclude(c *cli.Context, job *client.Job, status client.Status) error {
	if c.Bool("json") {
		printDetails(c, job, status)
	}
	if status.History != "" {
		say("history: %s", status.History)
	}
	if status.Diagnostics == "" {
		say("%s %s", status.ID, status.State)
	} else {
		say("%s %s: %s", status.ID, status.State, status.Diagnostics)
	}
	if status.State != client.Succeeded {
		return exitStatus{code: exitJobFailed}
	}
	return nil
}
