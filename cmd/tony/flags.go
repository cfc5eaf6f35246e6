package main

import (
	"slices"

	"github.com/urfave/cli/v2"
)

func localFlag() cli.Flag { return toggle("local", "use this machine, not a cluster") }

func jsonFlag() cli.Flag { return toggle("json", "print one JSON document") }

func toggle(name, usage string, aliases ...string) cli.Flag {
	return &cli.BoolFlag{Name: name, Aliases: aliases, Usage: usage, DisableDefaultText: true}
}

func repeated(name, usage string) cli.Flag {
	return &cli.StringSliceFlag{Name: name, Usage: usage, KeepSpace: true}
}

func findFlag(c *cli.Context, name string) cli.Flag {
	if at := slices.IndexFunc(c.Command.Flags, func(f cli.Flag) bool { return slices.Contains(f.Names(), name) }); at >= 0 {
		return c.Command.Flags[at]
	}
	return nil
}

func dashed(name string) string { return "--"[:min(len(name), 2)] + name }

// isOn reads a switch that may also stand before a subcommand, as in tony cache --local prune.
func isOn(c *cli.Context, name string) bool {
	return slices.ContainsFunc(c.Lineage(), func(c *cli.Context) bool { return c.Bool(name) })
}
