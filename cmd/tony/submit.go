package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
	"github.com/urfave/cli/v2"

	"tony/client"
	"tony/conf"
	"tony/internal/api"
)

func submitCommand() *cli.Command {
	return &cli.Command{
		Name:      "submit",
		Usage:     "run a job, and show its output until it ends",
		ArgsUsage: "[-- COMMAND...]",
		Description: "Ctrl-C kills the job. For example:\n\n" +
			"tony submit --workers 8 --gpus 2 --memory 16g --framework pytorch --src_dir . --python_venv env.tar.gz -- python train.py\n" +
			"tony submit -src_dir src -executes 'python3 train.py' -conf_file tony.xml -conf tony.worker.instances=2",
		Flags:  submitFlags(),
		Before: checkWords,
		Action: submit,
	}
}

func submit(c *cli.Context) error {
	return submitRequest(c, requestOf(c), escort{started: func(job *client.Job) {
		if c.Bool("detach") {
			say("to attach: %s", commandLine(c, "logs", "-f", job.ID()))
		}
	}})
}

// escort is what a command adds to the course of a submission. Only started is required.
type escort struct {
	// prepared comes before anything is staged.
	prepared func(context.Context, *client.Cluster, *client.Submission) error
	// started comes before the job is attended, or left.
	started func(*client.Job)
	// interrupted is called at any stage, on a goroutine of its own.
	interrupted func()
	// kill replaces the way in which an interrupt kills the job.
	kill  func(context.Context, *client.Job) (client.Status, error)
	ended func(client.Status)
}

func submitRequest(c *cli.Context, request conf.Request, e escort) error {
	cluster, err := openCluster(c, request)
	if err != nil {
		return err
	}
	defer cluster.Close()
	// A closed pipe must not leave the job running unattended. Ignoring the signal would pass on to a local job's tasks.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	interrupted, stop := signal.NotifyContext(c.Context, os.Interrupt, syscall.SIGTERM)
	defer stop()
	if e.interrupted != nil {
		defer context.AfterFunc(interrupted, e.interrupted)()
	}

	// Should the first interrupt meet a stalled upload, the second ends this process.
	keepCatching := context.AfterFunc(interrupted, stop)
	job, err := start(interrupted, c, cluster, request, e)
	keepCatching()
	switch {
	case err != nil && interrupted.Err() != nil && !errors.Is(err, client.ErrUnconfirmed):
		return exitStatus{exitJobFailed, errors.New("interrupted; the job was not started")}
	case err != nil && interrupted.Err() != nil:
		return exitStatus{exitJobFailed, err}
	case err != nil || job == nil:
		return err
	}
	if e.started(job); !c.Bool("detach") {
		return attend(interrupted, stop, c, job, e)
	}
	if timings := showTimings(c, job)(); c.Bool("json") {
		printDetails(c, job, client.Status{ID: job.ID(), State: api.StateAccepted, Timings: timings})
	} else if _, err := fmt.Println(job.ID()); err != nil {
		say("warning: %s was submitted, but its id could not be printed: %v", job.ID(), err) // a failure would have it submitted twice
	}
	return nil
}

// start returns no job after a dry run.
func start(ctx context.Context, c *cli.Context, cluster *client.Cluster, request conf.Request, e escort) (*client.Job, error) {
	submission, err := cluster.Prepare(ctx, request)
	if err != nil {
		return nil, err
	}
	if !c.Bool("dry-run") {
		fmt.Fprintln(os.Stderr, submission.ID)
	}
	warn(append(repeatedFlags(c), submission.Job.Warnings...)...)
	if c.Bool("dry-run") && c.Bool("timings") {
		say("warning: a dry run launches nothing, so --timings has nothing to show")
	}
	if c.Bool("dry-run") {
		return nil, printPlan(submission, c.Bool("json"))
	}
	for _, d := range submission.Datasets {
		say("input of %s: %s", d.Role, describeDataset(d))
	}
	if e.prepared != nil {
		if err := e.prepared(ctx, cluster, submission); err != nil {
			return nil, err
		}
	}
	if c.Bool("local") {
		say("logs and working directories: %s", submission.Dir)
	}
	options := client.SubmitOptions{Watch: !c.Bool("detach")}
	var total int64
	for _, file := range submission.Files {
		if total += file.Upload; file.Upload > 0 && !c.Bool("local") {
			say("uploading %s (%s)", file.Source, humanize.IBytes(uint64(file.Upload)))
		}
	}
	removeBar := func() {}
	if total > 0 && isTerminal(os.Stderr) {
		bar := progressbar.NewOptions64(total,
			progressbar.OptionSetWriter(os.Stderr), progressbar.OptionShowBytes(true), progressbar.OptionUseIECUnits(true),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
		options.Progress, removeBar = unfailing{bar}, func() { _ = bar.Close() }
	}
	job, err := submission.Submit(ctx, options)
	if removeBar(); err == nil {
		announce(submission, job.Page(ctx), c.Bool("debug"))
	}
	return job, err
}

// announce tells of a job that has started, so nothing here may fail the command.
func announce(s *client.Submission, page string, debug bool) {
	for _, note := range s.Notes {
		say("%s", note)
	}
	if page != "" {
		say("page: %s", page)
	}
	if portal := api.PortalPage(s.Job.PortalURL, s.ID); portal != "" {
		say("portal: %s", portal)
	}
	if s.Job.Jupyter != nil {
		say("only the folder %s outlasts the notebook; at the end it goes to %s", conf.NotebookResults, s.Output)
	} else if s.Output != "" {
		say("what tasks write to $TONY_OUTPUT_DIR goes to %s", s.Output)
	}
	if !debug {
		return
	}
	if paths, err := s.WriteDebugFiles("."); err != nil {
		say("warning: --debug: %v", err)
	} else {
		say("kept %s", strings.Join(paths, " and "))
	}
}

// unfailing keeps a progress bar from failing an upload, as it would if a file grew past the total.
type unfailing struct{ bar *progressbar.ProgressBar }

func (u unfailing) Write(p []byte) (int, error) {
	_ = u.bar.Add(len(p))
	return len(p), nil
}
