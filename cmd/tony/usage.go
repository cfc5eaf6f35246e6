package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/urfave/cli/v2"

	"tony/client"
)

func unknownCommand(c *cli.Context) error {
	if !c.Args().Present() {
		return cli.ShowAppHelp(c)
	}
	var names []string
	for _, command := range c.App.VisibleCommands() {
		names = append(names, command.Name)
	}
	return fmt.Errorf("there is no command %q; %ssee tony --help", c.Args().First(), suggest(c.Args().First(), names, ""))
}

// explainUsage replaces the library's page of help with one line.
func explainUsage(c *cli.Context, err error, _ bool) error {
	if name, unknown := strings.CutPrefix(err.Error(), "flag provided but not defined: -"); unknown {
		return unknownFlag(c, name)
	}
	return fmt.Errorf("%w; see %s --help", err, c.Command.HelpName)
}

func unknownFlag(c *cli.Context, name string) error {
	if c.Command.HelpName == c.App.Name {
		return fmt.Errorf("--%s must follow a command, as in tony list --local; see tony --help", name)
	}
	var names []string
	for _, flag := range c.Command.VisibleFlags() {
		names = append(names, flag.Names()[0])
	}
	return fmt.Errorf("there is no flag --%s; %ssee %s --help", name, suggest(name, names, "--"), c.Command.HelpName)
}

func suggest(typed string, known []string, prefix string) string {
	distance := func(name string) int { return levenshtein.ComputeDistance(strings.ToLower(typed), name) }
	nearest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
	if distance(nearest) > max(2, len(typed)/3) {
		return ""
	}
	return "did you mean " + prefix + nearest + "? Otherwise "
}

func toggle(name, usage string) cli.Flag {
	return &cli.BoolFlag{Name: name, Usage: usage, DisableDefaultText: true}
}

func localFlag() cli.Flag { return toggle("local", "use this machine, not a cluster") }

func jsonFlag() cli.Flag { return toggle("json", "print one JSON document") }

func openCluster(c *cli.Context) (*client.Cluster, error) {
	if c.Bool("local") {
		return client.OpenLocal()
	}
	return client.Open()
}

// onJob makes the action of a command that takes APP. The parser stops at APP, so the switches
// that follow it are applied here.
func onJob(act func(*cli.Context, *client.Job) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		var ids []string
		for _, word := range c.Args().Slice() {
			if !strings.HasPrefix(word, "-") {
				ids = append(ids, word)
				continue
			}
			name, value, hasValue := strings.Cut(strings.TrimLeft(word, "-"), "=")
			if !hasValue {
				value = "true"
			}
			if c.Set(name, value) != nil {
				return unknownFlag(c, strings.TrimLeft(word, "-"))
			}
		}
		if c.Bool("help") {
			return cli.ShowSubcommandHelp(c)
		}
		if len(ids) != 1 {
			return errors.New("name one application id; tony list shows them")
		}
		cluster, err := openCluster(c)
		if err != nil {
			return err
		}
		defer cluster.Close()
		job, err := cluster.Job(ids[0])
		if err != nil {
			return err
		}
		return act(c, job)
	}
}
