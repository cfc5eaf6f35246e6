package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"tony/client"
	"tony/history"
)

func statusCommand() *cli.Command {
	return &cli.Command{
		Name: "status", Usage: "show a job, its tasks, and what it waits for or why it failed", ArgsUsage: "APP",
		Description: "For example:\n\ntony status application_1700000000000_0001\ntony status application_1700000000000_0001 --json",
		Flags:       []cli.Flag{localFlag(), jsonFlag()},
		Action:      onJob(printStatus),
	}
}

func printStatus(c *cli.Context, job *client.Job) error {
	s, err := job.Status(c.Context)
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return printJSON(s)
	}
	warn(s.Warning)
	p := paletteOf(os.Stdout)
	rows := [][]string{
		{"id:", s.ID}, {"name:", printable(s.Name)}, {"state:", p.state(s.State)}, {"user:", s.User}, {"queue:", s.Queue},
		{"started:", started(s)}, {"time:", duration(s)},
	}
	rows = append(rows, recoveryFacts(s)...)
	for _, link := range [][]string{{"page:", s.Page}, {"portal:", s.Portal}} {
		if link[1] != "" {
			rows = append(rows, link)
		}
	}
	rows = append(rows, []string{"history:", s.History})
	// The explanation comes last, where a long list of tasks cannot push it off the screen.
	for _, section := range [][][]string{taskRows(p, s.Tasks, s.Paused), restartRows(p, s), usageRows(p, s.Usage), lineRows(explanation(c, s))} {
		if len(section) > 0 {
			rows = append(append(rows, nil), section...)
		}
	}
	return printTable(rows)
}

func taskRows(p palette, tasks []history.Task, paused []string) [][]string {
	if len(tasks) == 0 {
		return nil
	}
	rows := [][]string{p.heading("TASK", "STATUS", "EXIT", "HOST", "CONTAINER")}
	for _, t := range tasks {
		exit := ""
		if t.ExitCode != nil {
			exit = strconv.Itoa(*t.ExitCode)
		}
		status := p.state(t.Status)
		if _, found := slices.BinarySearch(paused, t.Name()); found {
			status = p.paint(yellow, "PAUSED")
		}
		rows = append(rows, []string{p.task(t.Name()), status, exit, t.Host, t.Container})
	}
	return rows
}

func lineRows(text string) (rows [][]string) {
	for line := range strings.Lines(text) {
		rows = append(rows, []string{cmp.Or(strings.TrimSuffix(line, "\n"), " ")})
	}
	return rows
}

// explanation says what a job waits for, or how it ended and where to read more.
func explanation(c *cli.Context, s client.Status) string {
	switch failed := slices.IndexFunc(s.Tasks, func(t history.Task) bool { return t.Status == client.Failed }); {
	case s.Waiting != nil:
		return s.Waiting.Summary + s.Waiting.Details()
	case !s.Ended() && failed >= 0:
		name := s.Tasks[failed].Name()
		return fmt.Sprintf("%s has failed, and the job goes on\n  logs:   %s", name, commandLine(c, "logs", s.ID, name))
	case s.Culprit() == "" && (s.State != client.Failed || s.Failure != nil): // no log would tell more
		return s.Diagnostics
	}
	return fmt.Sprintf("%s\n  logs:   %s", s.Diagnostics, commandLine(c, "logs", s.ID, s.Culprit()))
}

// commandLine writes a command that the user can paste, for the same place as this one.
func commandLine(c *cli.Context, words ...string) string {
	line := strings.TrimSpace("tony " + strings.Join(words, " "))
	if c.Bool("local") {
		line += " --local"
	}
	return line
}
