package main

import (
	"errors"
	"fmt"
	"os"
	"path"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v2"

	"tony/client"
	"tony/conf"
)

// shownJobs is how many of the jobs that need an entry its row names.
const shownJobs = 2

func cacheCommand() *cli.Command {
	return &cli.Command{
		Name: "cache", Usage: "list or prune the files that your jobs have staged",
		Description: "Submitting a job removes, once a day, the entries that have lain unused for tony.staging.keep-days. For example:\n\n" +
			"tony cache\n" +
			"tony cache prune --older-than 3d",
		Flags: []cli.Flag{localFlag(), jsonFlag()},
		Action: func(c *cli.Context) error {
			if c.Args().Present() {
				return unknownCommand(c)
			}
			return onCluster(listCache)(c)
		},
		Subcommands: []*cli.Command{{
			Name: "prune", Usage: "remove old entries, and what killed clients and jobs have left",
			Description: "An entry stays while a job that needs it is being submitted, is queued or runs, so this is safe at any time.\n" +
				"For example: tony cache prune --all --dry-run",
			Flags: []cli.Flag{
				&cli.StringFlag{Name: "older-than", Usage: "remove entries unused for this `AGE`, such as 12h or 7d, in place of tony.staging.keep-days"},
				toggle("all", "remove entries of any age"),
				toggle("dry-run", "show what would be removed, and change nothing"),
				localFlag(), jsonFlag(),
			},
			Before: onlyFlags(""),
			Action: withOptions(readPruneOptions, pruneCache),
		}},
	}
}

func listCache(c *cli.Context, cluster *client.Cluster) error {
	cache, err := cluster.Cache(c.Context)
	if err != nil {
		return err
	}
	if warn(cache.Warnings...); c.Bool("json") {
		return printJSON(cache)
	}
	if err := printEntries(cache.Entries); err != nil {
		return err
	}
	total := describeEntries(len(cache.Entries), cache.Bytes-cache.UnfinishedBytes)
	if cache.UnfinishedBytes > 0 {
		total += fmt.Sprintf(" and unfinished uploads (%s)", humanize.IBytes(uint64(cache.UnfinishedBytes)))
	}
	say("%s in %s", total, cache.Dir)
	return nil
}

func pruneCache(c *cli.Context, cluster *client.Cluster, options client.PruneOptions) error {
	ctx, stop := untilInterrupt(c)
	defer stop()
	pruned, err := cluster.PruneCache(ctx, options)
	if err != nil && ctx.Err() != nil {
		err = errors.New("interrupted; the next prune takes up what is left")
	}
	switch warn(pruned.Warnings...); {
	case err != nil && len(pruned.Removed)+len(pruned.Leftovers) == 0:
		return err
	case isOn(c, "json"):
		return errors.Join(err, printJSON(pruned))
	}
	return errors.Join(err, describePruned(pruned, options.DryRun))
}

func readPruneOptions(c *cli.Context) (client.PruneOptions, error) {
	options := client.PruneOptions{All: c.Bool("all"), DryRun: c.Bool("dry-run")}
	switch age, valid := parseAge(c.String("older-than")); {
	case !c.IsSet("older-than"):
	case options.All:
		return options, errors.New("--all and --older-than contradict each other; leave one out")
	case !valid:
		return options, fmt.Errorf("--older-than cannot be %q; give an age such as 90m, 12h, 7d or 2w", c.String("older-than"))
	default:
		options.OlderThan, options.All = age, age == 0
	}
	return options, nil
}

func describePruned(pruned client.Pruned, dryRun bool) error {
	if len(pruned.Removed) > 0 {
		if err := printEntries(pruned.Removed); err != nil {
			return err
		}
	}
	removed, cleared, kept := "removed", "cleared", "kept"
	if dryRun {
		removed, cleared, kept = "would remove", "would clear", "would keep"
	}
	for _, uri := range pruned.Leftovers {
		say("%s what was left in %s", cleared, printable(uri))
	}
	summary := removed + " " + describeEntries(len(pruned.Removed), pruned.Bytes)
	if pruned.Needed > 0 {
		summary += fmt.Sprintf(", and %s %d that jobs need", kept, pruned.Needed)
	}
	say("%s", summary)
	return nil
}

func printEntries(entries []client.CacheEntry) error {
	rows := [][]string{paletteOf(os.Stdout).heading("ENTRY", "SIZE", "LAST USE", "NAME", "NEEDED BY")}
	for _, entry := range entries {
		name, jobs := entry.Name, strings.Join(entry.NeededBy[:min(len(entry.NeededBy), shownJobs)], ", ")
		if entry.Environment {
			name += " (environment)"
		}
		if more := len(entry.NeededBy) - shownJobs; more > 0 {
			jobs += " and " + conf.Plural(more, "other")
		}
		rows = append(rows, []string{path.Base(entry.Dir)[:12], humanize.IBytes(uint64(entry.Bytes)), entry.LastUse.Local().Format(time.DateTime), name, jobs})
	}
	return printTable(rows)
}

func describeEntries(count int, bytes int64) string {
	noun := "entries"
	if count == 1 {
		noun = "entry"
	}
	return fmt.Sprintf("%d %s (%s)", count, noun, humanize.IBytes(uint64(bytes)))
}
