// Command tony runs distributed training jobs on Hadoop YARN. The same binary is the client, the
// application master and the executor.
package main

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/urfave/cli/v2"

	"tony"
)

// The first two exit statuses are TonY's, and the last is what a shell gives for Ctrl-C.
const (
	exitRefused     = 1
	exitJobFailed   = 255
	exitInterrupted = 128 + int(syscall.SIGINT)
)

// exitStatus ends the program with a status, and with a message if err is set.
type exitStatus struct {
	code int
	err  error
}

func (e exitStatus) Error() string { return fmt.Sprintf("exit status %d", e.code) }

func main() {
	err := newApp().Run(os.Args)
	if err == nil {
		return
	}
	status, ok := errors.AsType[exitStatus](err)
	if !ok {
		status = exitStatus{exitRefused, err}
	}
	if status.err != nil {
		say("%v", status.err)
	}
	os.Exit(status.code)
}

type commandGroup struct {
	title    string
	commands []*cli.Command
}

// commandGroups lists every command, in the order of the help.
func commandGroups() []commandGroup {
	return []commandGroup{
		{"RUN JOBS", []*cli.Command{submitCommand(), notebookCommand(), waitCommand(), killCommand(), scaleCommand()}},
		{"INSPECT JOBS", []*cli.Command{
			listCommand(), statusCommand(), logsCommand(), topCommand(), gpusCommand(), execCommand(), forwardCommand(), portalCommand(), historyCommand(),
		}},
		{"OTHER COMMANDS", []*cli.Command{
			fsCommand(), cacheCommand(), doctorCommand(), azkabanCommand(), completionCommand(), versionCommand(),
			masterCommand(), executorCommand(), sweepCommand(), completeCommand(), // hidden
		}},
	}
}

func newApp() *cli.App {
	app := &cli.App{
		Name:     "tony",
		HelpName: "tony",
		Version:  tony.Release(),
		Usage:    "run distributed training jobs on Hadoop YARN",
		Description: "$HADOOP_CONF_DIR picks the cluster; --local uses this machine instead.\n" +
			"Exit status: 0 success, 255 the job failed or was killed, 1 the request was refused.\n" +
			"For example: tony submit --local --workers 2 -- python3 train.py",
		Action:                    unknownCommand,
		OnUsageError:              explainUsage,
		ExitErrHandler:            func(*cli.Context, error) {}, // main decides how to exit
		DisableSliceFlagSeparator: true,
	}
	tidyHelp()
	groups := commandGroups()
	app.CustomAppHelpTemplate = appHelp(groups)
	for _, group := range groups {
		app.Commands = append(app.Commands, group.commands...)
	}
	for _, command := range app.Commands {
		for _, c := range append(command.Subcommands, command) {
			c.OnUsageError, c.HideHelpCommand = explainUsage, true
		}
	}
	return app
}
