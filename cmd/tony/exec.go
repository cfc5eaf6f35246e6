package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"tony/client"
)

func execCommand() *cli.Command {
	return &cli.Command{
		Name: "exec", Usage: "run a command, or a shell, beside a running task", ArgsUsage: "APP [TASK] [-- COMMAND...]",
		Description: "It runs in the folder and environment of TASK, by default the chief, and counts against its memory. " +
			"The exit status is the command's. Only the job's owner may use it. For example:\n\n" +
			"tony exec application_1700000000000_0001 worker:1\n" +
			"tony exec application_1700000000000_0001 worker:1 -- nvidia-smi",
		UseShortOptionHandling: true,
		Flags: []cli.Flag{
			toggle("tty", "give the command a terminal, as happens anyway when stdin and stdout are one", "t"),
			toggle("no-tty", "give it none", "T"),
			toggle("stdin", "accepted for kubectl's sake: stdin is always passed on", "i"),
			localFlag(),
		},
		Action: func(c *cli.Context) error {
			// The command is the last of the operands.
			var command []string
			if at := slices.Index(c.Args().Slice(), "--"); at >= 0 {
				command = c.Args().Slice()[at+1:]
			}
			return onJobAnd(anyNumber, func(c *cli.Context, job *client.Job, words []string) error {
				if words = words[:max(0, len(words)-len(command))]; len(words) > 1 {
					return fmt.Errorf("unexpected word %q; put the command after --", words[1])
				}
				return execute(c, job, client.Command{Task: firstOf(words), Words: command, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr})
			})(c)
		},
	}
}

func execute(c *cli.Context, job *client.Job, command client.Command) error {
	stdin := int(os.Stdin.Fd())
	if !c.Bool("no-tty") && (c.Bool("tty") || (term.IsTerminal(stdin) && term.IsTerminal(int(os.Stdout.Fd())))) {
		command.Terminal, command.Resized = new(thisTerminal()), resizes()
	}
	ctx := c.Context
	if command.Terminal != nil && term.IsTerminal(stdin) {
		// Keys, Ctrl-C among them, are for the far terminal. Until that is there, Ctrl-C still ends this process.
		var stop func()
		ctx, stop = signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE, os.Interrupt)
		defer stop()
		var before *term.State
		command.Started = func() { before, _ = term.MakeRaw(stdin) }
		defer func() {
			if before != nil {
				_ = term.Restore(stdin, before)
			}
		}()
	}
	code, err := job.Exec(ctx, command)
	switch {
	case ctx.Err() != nil:
		return exitStatus{code: exitInterrupted}
	case errors.Is(err, client.ErrBroken):
		return exitStatus{exitJobFailed, fmt.Errorf("%w; tony status %s says whether it still runs", err, job.ID())}
	case errors.Is(err, client.ErrNoSuchTask) && len(command.Words) == 0:
		return fmt.Errorf("%w; a command goes after --", err)
	case err != nil:
		return err
	case code == 128+int(syscall.SIGKILL):
		return exitStatus{code, errors.New("the command was killed, as happens when its task ends")}
	}
	return exitStatus{code: code}
}

func thisTerminal() client.Terminal {
	t := client.Terminal{Type: os.Getenv("TERM"), Columns: 80, Rows: 24}
	if columns, rows, err := term.GetSize(int(os.Stdout.Fd())); err == nil && columns > 0 {
		t.Columns, t.Rows = uint16(columns), uint16(rows)
	}
	return t
}

func resizes() <-chan client.Terminal {
	signals, sizes := make(chan os.Signal, 1), make(chan client.Terminal)
	signal.Notify(signals, syscall.SIGWINCH)
	go func() {
		for range signals {
			sizes <- thisTerminal()
		}
	}()
	return sizes
}
