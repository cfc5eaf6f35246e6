package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/signal"
	"syscall"

	"github.com/urfave/cli/v2"

	"tony/client"
	"tony/conf"
)

const anyNumber = math.MaxInt

// onCluster makes the action of a command that works on the cluster or, with --local, on this machine.
func onCluster(act func(*cli.Context, *client.Cluster) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		cluster, err := openCluster(c, conf.Request{})
		if err != nil {
			return err
		}
		defer cluster.Close()
		return act(c, cluster)
	}
}

// withOptions is onCluster for a command whose flags can be wrong, which is said even if there is no cluster.
func withOptions[T any](read func(*cli.Context) (T, error), act func(*cli.Context, *client.Cluster, T) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		options, err := read(c)
		if err != nil {
			return err
		}
		return onCluster(func(c *cli.Context, cluster *client.Cluster) error { return act(c, cluster, options) })(c)
	}
}

// onJob makes the action of a command that takes APP.
func onJob(act func(*cli.Context, *client.Job) error) cli.ActionFunc {
	return onJobAnd(0, func(c *cli.Context, job *client.Job, _ []string) error { return act(c, job) })
}

// onJobAnd also takes at most so many more words.
func onJobAnd(most int, act func(*cli.Context, *client.Job, []string) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		words, err := operands(c)
		switch {
		case err != nil:
			return err
		case c.Bool("help"):
			return cli.ShowSubcommandHelp(c)
		case len(words) == 0 || (most == 0 && len(words) > 1):
			return errors.New("name one application id; tony list shows them")
		case len(words)-1 > most:
			return fmt.Errorf("unexpected word %q; see %s --help", words[most+1], c.Command.HelpName)
		}
		return onCluster(func(c *cli.Context, cluster *client.Cluster) error {
			job, err := cluster.Job(words[0])
			if err != nil {
				return err
			}
			return act(c, job, words[1:])
		})(c)
	}
}

func openCluster(c *cli.Context, request conf.Request) (*client.Cluster, error) {
	if isOn(c, "local") {
		return client.OpenLocal()
	}
	return client.OpenFor(request)
}

// untilInterrupt ends with the first Ctrl-C or SIGTERM. Should that meet a stalled call, a second ends this process.
func untilInterrupt(c *cli.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(c.Context, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
