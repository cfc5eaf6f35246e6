package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"tony/client"
	"tony/conf"
)

func scaleCommand() *cli.Command {
	return &cli.Command{
		Name: "scale", Usage: "change how many tasks a job's elastic roles aim for", ArgsUsage: "APP ROLE=N...",
		Description: "A role is elastic if it was submitted with a minimum, as by --min-workers. N may be any number from that\n" +
			"minimum up, and needs no ROLE= if the job has one such role. The gang restarts at its new size, which\n" +
			"the command does not wait for. For example: tony scale application_1700000000000_0001 worker=16",
		Flags:  []cli.Flag{localFlag(), jsonFlag()},
		Action: onJobAnd(anyNumber, scale),
	}
}

func scale(c *cli.Context, job *client.Job, words []string) error {
	targets, err := parseTargets(words)
	if err != nil {
		return err
	}
	set, err := job.Scale(c.Context, targets...)
	if err == nil && c.Bool("json") {
		return printJSON(struct {
			ID      string          `json:"id"`
			Targets []client.Target `json:"targets"`
		}{job.ID(), set})
	}
	for _, t := range set {
		say("%s now aims for %s", job.ID(), conf.Plural(t.Instances, t.Role+" task"))
	}
	return err
}

func parseTargets(words []string) (targets []client.Target, err error) {
	if len(words) == 0 {
		return nil, errors.New("say how many tasks the job should have, as in worker=8")
	}
	for _, word := range words {
		role, count, named := strings.Cut(word, "=")
		if !named {
			role, count = "", word
		}
		n, err := strconv.ParseUint(count, 10, 31)
		if err != nil || (named && role == "") {
			return nil, fmt.Errorf("%q is no target; write a role and its whole number of tasks, as in worker=8", word)
		}
		targets = append(targets, client.Target{Role: role, Instances: int(n)})
	}
	return targets, nil
}
