package main

import (
	"errors"
	"fmt"
	"math"

	"github.com/urfave/cli/v2"

	"tony/client"
)

const anyNumber = math.MaxInt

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
		cluster, err := openCluster(c)
		if err != nil {
			return err
		}
		defer cluster.Close()
		job, err := cluster.Job(words[0])
		if err != nil {
			return err
		}
		return act(c, job, words[1:])
	}
}

func firstOf(words []string) string {
	if len(words) == 0 {
		return ""
	}
	return words[0]
}
