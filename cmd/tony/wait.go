package main

import (
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/urfave/cli/v2"

	"tony/client"
)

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
	return conclude(c, job, status, c.Bool("json"))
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
