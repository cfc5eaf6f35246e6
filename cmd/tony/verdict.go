package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/urfave/cli/v2"

	"tony/client"
	"tony/history"
)

// historyPatience is how long a job's verdict is kept back for the sake of its table of resources.
const historyPatience = 2 * time.Second

// conclude reports a job's end, and turns it into the exit status.
func conclude(c *cli.Context, job *client.Job, status client.Status, asJSON bool) error {
	if asJSON {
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
