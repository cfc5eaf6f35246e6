package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"tony/client"
	"tony/internal/timespan"
)

func listCommand() *cli.Command {
	return &cli.Command{
		Name: "list", Usage: "list your jobs, newest first",
		Description: "A job must pass every filter. One that takes several values takes them with commas, or repeated. For example:\n\n" +
			"tony list --state failed,killed --since 7d\n" +
			"tony list --all-users --queue research --state active\n" +
			"tony list -q --name sweep --state active | xargs -rn1 tony kill",
		Flags: []cli.Flag{
			localFlag(), jsonFlag(),
			toggle("all-users", "include other users' jobs"),
			&cli.StringSliceFlag{Name: "user", Usage: "only the jobs of these `USERS`, in place of yours"},
			&cli.StringSliceFlag{Name: "state", Usage: "only jobs in these `STATES`: queued, running, succeeded, failed or killed; active is the first two, and ended the rest"},
			&cli.StringSliceFlag{Name: "queue", Usage: "only jobs in these `QUEUES`"},
			&cli.StringFlag{Name: "name", Usage: "only jobs with this `TEXT` in their names, in any letter case"},
			&cli.StringFlag{Name: "since", Usage: "only jobs submitted since `WHEN`: an age such as 2h or 7d, or a date such as 2026-01-31"},
			&cli.IntFlag{Name: "limit", Usage: "only the newest `N`", DefaultText: "all"},
			toggle("quiet", "print only the ids", "q"),
		},
		Before: onlyFlags("--state and --name pick some jobs; tony status shows one"),
		Action: withOptions(readFilter, list),
	}
}

func list(c *cli.Context, cluster *client.Cluster, filter client.Filter) error {
	jobs, err := cluster.Select(c.Context, filter)
	switch {
	case err != nil:
		return err
	case c.Bool("json"):
		return printJSON(append([]client.Status{}, jobs...))
	}
	p := paletteOf(os.Stdout)
	rows := [][]string{p.heading("ID", "STATE", "USER", "QUEUE", "STARTED", "TIME", "NAME")}
	for _, s := range jobs {
		rows = append(rows, []string{s.ID, p.state(s.State), s.User, s.Queue, started(s), duration(s), printable(s.Name)})
	}
	if c.Bool("quiet") {
		rows = rows[1:]
		for i, row := range rows {
			rows[i] = row[:1]
		}
	}
	return printTable(rows)
}

func readFilter(c *cli.Context) (f client.Filter, err error) {
	f = client.Filter{AllUsers: c.Bool("all-users"), Name: c.String("name"), Limit: c.Int("limit")}
	switch {
	case f.AllUsers && c.IsSet("user"):
		return f, errors.New("--user and --all-users contradict each other; leave one out")
	case c.Bool("quiet") && c.Bool("json"):
		return f, errors.New("--quiet and --json each choose the output; leave one out")
	case c.IsSet("limit") && f.Limit < 1:
		return f, fmt.Errorf("--limit is %d; give 1 or more, or leave it out", f.Limit)
	case c.IsSet("name") && f.Name == "":
		return f, emptyFilter("name")
	}
	for _, list := range []struct {
		flag string
		into *[]string
	}{{"user", &f.Users}, {"state", &f.States}, {"queue", &f.Queues}} {
		for _, value := range c.StringSlice(list.flag) {
			for word := range strings.SplitSeq(value, ",") {
				if word = strings.TrimSpace(word); word == "" {
					return f, emptyFilter(list.flag)
				}
				*list.into = append(*list.into, word)
			}
		}
	}
	if c.IsSet("since") {
		f.Since, err = parseSince(c.String("since"), time.Now())
	}
	return f, err
}

// emptyFilter is an error because the list may be on its way to tony kill.
func emptyFilter(flag string) error {
	return fmt.Errorf("--%s has an empty value, as from a shell variable that is not set; give it one, or leave it out", flag)
}

// parseSince reads an age, or a time in now's zone unless it names its own.
func parseSince(text string, now time.Time) (time.Time, error) {
	if age, ok := parseAge(text); ok {
		return now.Add(-age), nil
	}
	for _, layout := range []string{time.DateOnly, "2006-01-02 15:04", time.DateTime, "2006-01-02T15:04", "2006-01-02T15:04:05", time.RFC3339} {
		if at, err := time.ParseInLocation(layout, text, now.Location()); err == nil && at.After(now) {
			return time.Time{}, fmt.Errorf("--since %s is in the future; give an earlier time", text)
		} else if err == nil {
			return at, nil
		}
	}
	return time.Time{}, fmt.Errorf("--since cannot be %q; give an age such as 90m, 2h, 7d or 2w, or a time such as 2026-01-31 or '2026-01-31 14:00'", text)
}

// parseAge does not guess at 1M or "1 2h": whoever means a month would prune what is a minute old.
func parseAge(text string) (time.Duration, bool) {
	age, ok := timespan.Parse(text)
	return age, ok && age >= 0 && !strings.ContainsAny(text, "M ")
}
