package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"tony/client"
)

func logsCommand() *cli.Command {
	return &cli.Command{
		Name: "logs", Usage: "show the output of a running or finished job", ArgsUsage: "APP [TASK]",
		Description: "TASK is ROLE:INDEX, whose lines get no label, or a role. With -f the exit status is submit's, and Ctrl-C leaves the job running. For example:\n\n" +
			"tony logs -f application_1700000000000_0001\n" +
			"tony logs application_1700000000000_0001 worker:3 --stderr --tail 50",
		UseShortOptionHandling: true,
		Flags: []cli.Flag{
			toggle("follow", "go on until the job ends", "f"),
			&cli.IntFlag{Name: "tail", Aliases: []string{"n"}, Usage: "start with the last `N` lines of each file", DefaultText: "all"},
			toggle("stdout", "show stdout alone"),
			toggle("stderr", "show stderr alone"),
			toggle("executor", "show tony's own log of the task's container"),
			toggle("master", "show the application master's log"),
			toggle("raw", "copy one file byte for byte: stdout, unless another is chosen"),
			localFlag(), jsonFlag(),
		},
		Action: onJobAnd(1, showLogs),
	}
}

func readLogOptions(c *cli.Context, task string) (client.LogOptions, error) {
	options := client.LogOptions{Task: task, Follow: c.Bool("follow"), Raw: c.Bool("raw")}
	for flag, kind := range map[string]client.LogKind{"stdout": client.TaskStdout, "stderr": client.TaskStderr, "executor": client.ExecutorLog, "master": client.MasterLog} {
		if c.Bool(flag) && options.Kind != client.TaskOutput {
			return options, errors.New("choose one of --stdout, --stderr, --executor and --master; with none, stdout and stderr are both shown")
		} else if c.Bool(flag) {
			options.Kind = kind
		}
	}
	switch {
	case c.Int("tail") < 0:
		return options, errors.New("--tail takes a number of lines from 0 up; leave it out for all")
	case options.Raw && c.Bool("json"):
		return options, errors.New("--raw cannot be combined with --json, which holds only text")
	case options.Kind == client.MasterLog && task != "":
		return options, fmt.Errorf("--master shows no task's log; leave out %s, or use --executor", task)
	case c.IsSet("tail"):
		options.Tail = new(c.Int("tail"))
	}
	return options, nil
}

func showLogs(c *cli.Context, job *client.Job, words []string) error {
	options, err := readLogOptions(c, firstOf(words))
	if err != nil {
		return err
	}
	ctx, stop := untilInterrupt(c)
	defer stop()
	var status client.Status
	progress := &progress{stop: func() {}}
	if options.Follow && !options.Raw && !c.Bool("json") {
		progress = showProgress(ctx, job, true)
	}
	options.Note = func(text string) {
		progress.nudge()
		say("%s", text)
	}
	if c.Bool("json") {
		document := &linesDocument{out: bufio.NewWriter(os.Stdout), id: job.ID()}
		if status, err = job.Logs(ctx, options, document.add); err == nil || document.begun || ctx.Err() != nil {
			err = errors.Join(err, document.end())
		}
	} else {
		status, err = job.Logs(ctx, options, linePrinter(options))
	}
	switch progress.stop(); {
	case ctx.Err() != nil && options.Follow:
		return exitStatus{exitInterrupted, fmt.Errorf("detached from %s, which is left as it is", job.ID())}
	case ctx.Err() != nil:
		return exitStatus{code: exitInterrupted}
	case err != nil || !options.Follow:
		return err
	}
	return conclude(c, job, status, false) // stdout has had its one document
}

func linePrinter(options client.LogOptions) func([]client.LogLine) error {
	labelled := !options.Raw && options.Kind != client.MasterLog && !strings.Contains(options.Task, ":")
	out := taskOutput(os.Stdout, labelled)
	if options.Raw {
		out = os.Stdout
	}
	var text []byte
	return func(lines []client.LogLine) error {
		text = text[:0]
		for _, line := range lines {
			if labelled {
				text = append(append(append(text, '['), line.Task...), "] "...)
			}
			if text = append(text, line.Text...); !options.Raw {
				text = append(text, '\n')
			}
		}
		_, err := out.Write(text)
		return err
	}
}

// linesDocument writes one JSON document as its lines arrive, each on a line of its own.
type linesDocument struct {
	out   *bufio.Writer
	id    string
	begun bool
	count int
}

func (d *linesDocument) add(lines []client.LogLine) error {
	if !d.begun {
		d.begun = true
		fmt.Fprintf(d.out, "{\"id\": %q, \"lines\": [\n", d.id)
	}
	encoder := json.NewEncoder(d.out)
	encoder.SetEscapeHTML(false)
	for _, line := range lines {
		if d.count++; d.count > 1 {
			_ = d.out.WriteByte(',') // Flush reports any failure
		}
		_ = encoder.Encode(line)
	}
	return d.out.Flush()
}

func (d *linesDocument) end() error {
	_ = d.add(nil)
	_, _ = d.out.WriteString("]}\n")
	return d.out.Flush()
}
