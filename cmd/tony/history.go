package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"tony/conf"
	"tony/history/portal"
)

// shownSkips is how many reasons an export gives, unless it prints JSON.
const shownSkips = 5

func historyCommand() *cli.Command {
	return &cli.Command{
		Name: "history", Usage: "keep the history of jobs as tables for Hive",
		Description: "For example: tony history export --database analytics",
		Action:      unknownCommand,
		Subcommands: []*cli.Command{{
			Name: "export", Usage: "bring the tables tony_jobs and tony_tasks up to date",
			Description: "It reads only what is new, changes no history, and is safe to run again at any time.\n" +
				"For example: tony history export --database analytics --location /warehouse/tony",
			Flags: []cli.Flag{
				&cli.StringFlag{Name: "database", Value: "default", Usage: "`NAME` of the Hive database, which must exist"},
				&cli.StringFlag{Name: "location", Usage: "`FOLDER` for the tables' files; by default export, in the history's root"},
				&cli.StringFlag{Name: "history", Usage: "`PATH` or URI of the history, in place of tony.history.location"},
				toggle("files-only", "leave the metastore alone, and print the SQL that creates the tables"),
				confFlag(), localFlag(), jsonFlag(),
			},
			Before: onlyFlags(""),
			Action: exportHistory,
		}},
	}
}

func exportHistory(c *cli.Context) error {
	if err := refuseEmpty(c, "a path", "location", "history"); err != nil {
		return err
	}
	options := portal.ExportOptions{
		Local: c.Bool("local"), Location: c.String("location"), Database: c.String("database"), FilesOnly: c.Bool("files-only"), Settings: readSettings(c),
	}
	config, err := conf.LoadPortal(conf.PortalRequest{History: c.String("history"), ReadOnly: true, Local: options.Local, Settings: options.Settings})
	if err != nil {
		return err
	}
	ctx, stop := untilInterrupt(c)
	defer stop()
	done, err := portal.Export(ctx, config, options)
	switch {
	case err != nil && ctx.Err() != nil:
		return errors.New("interrupted; the next export takes up what is left")
	case err != nil:
		return err
	case c.Bool("json"):
		return printJSON(done)
	}
	describeExport(done)
	return nil
}

func describeExport(done portal.Exported) {
	for _, reason := range done.Skipped[:min(len(done.Skipped), shownSkips)] {
		say("warning: left out %s", reason)
	}
	if more := len(done.Skipped) - shownSkips; more > 0 {
		say("warning: left out %d more, which --json lists", more)
	}
	if len(done.Created) > 0 {
		say("created %s", strings.Join(done.Created, " and "))
	}
	say("wrote %s to %s, which now holds %d", conf.Plural(done.Written, "job"), done.Location, done.Jobs)
	for _, statement := range done.SQL {
		fmt.Println(statement + ";")
	}
}
