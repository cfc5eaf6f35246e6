package main

import (
	"fmt"
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"tony/client"
	"tony/conf"
)

func doctorCommand() *cli.Command {
	return &cli.Command{
		Name: "doctor", Usage: "check that you can run jobs on the cluster",
		Description: "It prints a line for each check, with the remedy, and exits 1 if one failed. For example: tony doctor --queue research --run",
		Flags: append(keyFlags("queue", "keytab", "principal"),
			confFlag(), toggle("run", "also run a tiny job"), jsonFlag(),
		),
		Before: onlyFlags(""),
		Action: doctor,
	}
}

func doctor(c *cli.Context) error {
	ctx, stop := untilInterrupt(c)
	defer stop()
	var checks []client.Check
	client.Examine(ctx, conf.Request{Settings: readSettings(c)}, c.Bool("run"), func(check client.Check) {
		if checks = append(checks, check); !c.Bool("json") {
			fmt.Printf("%s  %-15s  %s\n", resultCell(check), check.Name, check.Detail)
		}
	})
	if c.Bool("json") {
		if err := printJSON(checks); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(checks, func(check client.Check) bool { return check.Result == client.Broken }) {
		return exitStatus{code: exitRefused}
	}
	return nil
}

func resultCell(check client.Check) string {
	styles := map[string]style{client.Passed: green, client.Doubted: yellow, client.Broken: red, client.Skipped: faint}
	return paletteOf(os.Stdout).paint(styles[check.Result], fmt.Sprintf("%-7s", check.Result))
}
