package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/urfave/cli/v2"
)

// otherNames are what kubectl, Docker and Slurm call our commands.
var otherNames = map[string]string{
	"ps": "list", "ls": "list", "queue": "list", "attach": "logs -f", "cancel": "kill", "stop": "kill", "describe": "status", "run": "submit", "port-forward": "forward", "shell": "exec",
	"sinfo": "gpus", "nodes": "gpus",
}

func unknownCommand(c *cli.Context) error {
	if !c.Args().Present() {
		if c.Command.HelpName != c.App.Name {
			return cli.ShowSubcommandHelp(c)
		}
		return cli.ShowAppHelp(c)
	}
	if ours := otherNames[c.Args().First()]; ours != "" && c.Command.HelpName == c.App.Name {
		return fmt.Errorf("there is no command %q; use tony %s", c.Args().First(), ours)
	}
	var names []string
	for _, command := range c.Command.VisibleCommands() {
		names = append(names, command.Name)
	}
	return fmt.Errorf("there is no command %q; %ssee %s --help", c.Args().First(), suggest(c.Args().First(), names, ""), c.Command.HelpName)
}

// explainUsage replaces the library's page of help with one line.
func explainUsage(c *cli.Context, err error, _ bool) error {
	if name, unknown := strings.CutPrefix(err.Error(), "flag provided but not defined: -"); unknown {
		return unknownFlag(c, name)
	}
	if name, missing := strings.CutPrefix(err.Error(), "flag needs an argument: -"); missing {
		return missingValue(c, name)
	}
	var value, name string
	if n, _ := fmt.Sscanf(err.Error(), "invalid value %q for flag -%s", &value, &name); n == 2 && strings.HasSuffix(err.Error(), ": parse error") {
		return badValue(c, strings.TrimSuffix(name, ":"), value)
	}
	return fmt.Errorf("%w; see %s --help", err, c.Command.HelpName)
}

func unknownFlag(c *cli.Context, name string) error {
	if c.Command.HelpName == c.App.Name {
		return fmt.Errorf("--%s must follow a command, as in tony list --local; see tony --help", name)
	}
	if c.Command.Command(name) != nil {
		return fmt.Errorf("write %s %s, without the dash", c.Command.HelpName, name) // as hadoop fs would have it
	}
	if c.Command.Name == "exec" && len(name) <= 2 {
		return fmt.Errorf("there is no flag %s; put the command after --", dashed(name))
	}
	var names []string
	for _, flag := range c.Command.VisibleFlags() {
		names = append(names, flag.Names()[0])
	}
	return fmt.Errorf("there is no flag %s; %ssee %s --help", dashed(name), suggest(name, names, "--"), c.Command.HelpName)
}

func suggest(typed string, known []string, prefix string) string {
	distance := func(name string) int { return levenshtein.ComputeDistance(strings.ToLower(typed), name) }
	nearest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
	if distance(nearest) > max(2, len(typed)/3) {
		return ""
	}
	return "did you mean " + prefix + nearest + "? Otherwise "
}

func missingValue(c *cli.Context, name string) error {
	return fmt.Errorf("%s needs an argument; see %s --help", dashed(name), c.Command.HelpName)
}

func badValue(c *cli.Context, name, value string) error {
	wanted := "another value"
	switch findFlag(c, name).(type) {
	case *cli.BoolFlag:
		wanted = "no value, or true or false"
	case *cli.IntFlag, *cli.Int64Flag, *cli.UintFlag:
		wanted = "a whole number"
	case *cli.DurationFlag:
		wanted = "a time such as 30s or 5m"
	}
	return fmt.Errorf("%s takes %s, not %q; see %s --help", dashed(name), wanted, value, c.Command.HelpName)
}

// onlyFlags is the Before of a command that takes no words. The hint may be empty.
func onlyFlags(hint string) cli.BeforeFunc {
	return func(c *cli.Context) error {
		if !c.Args().Present() {
			return nil
		}
		return fmt.Errorf("unexpected word %q; %s takes only flags%s", c.Args().First(), c.Command.HelpName, strings.TrimSuffix(", and "+hint, ", and "))
	}
}

// refuseEmpty checks flags that each take what is wanted, such as "a path".
func refuseEmpty(c *cli.Context, wanted string, flags ...string) error {
	for _, name := range flags {
		if c.IsSet(name) && strings.TrimSpace(c.String(name)) == "" {
			return fmt.Errorf("--%s is empty, as from a shell variable that is not set; give it %s, or leave it out", name, wanted)
		}
	}
	return nil
}
