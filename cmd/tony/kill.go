package main

import (
	"strings"

	"github.com/urfave/cli/v2"

	"tony/client"
)

func killCommand() *cli.Command {
	return &cli.Command{
		Name: "kill", Usage: "end a job, giving its tasks their grace period", ArgsUsage: "APP",
		Description: "For example: tony kill application_1700000000000_0001",
		Flags: []cli.Flag{
			localFlag(), jsonFlag(),
			toggle("force", "skip the grace period", "f"),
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
