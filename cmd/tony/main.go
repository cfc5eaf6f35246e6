// Command tony runs distributed training jobs on Hadoop YARN. The same binary is the client, the
// application master and the executor.
package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"tony"
)

// Exit statuses, as in TonY.
const (
	exitRefused   = 1
	exitJobFailed = 255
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

func newApp() *cli.App {
	app := &cli.App{
		Name:     "tony",
		HelpName: "tony",
		Version:  tony.Release(),
		Usage:    "run distributed training jobs on Hadoop YARN",
		Description: "$HADOOP_CONF_DIR picks the cluster; --local uses this machine instead.\n" +
			"Exit status: 0 success, 255 the job failed or was killed, 1 the request was refused.\n" +
			"For example: tony submit --local --workers 2 -- python3 train.py",
		Commands: []*cli.Command{
			submitCommand(), notebookCommand(), waitCommand(), killCommand(), scaleCommand(),
			listCommand(), statusCommand(), logsCommand(), topCommand(), gpusCommand(), execCommand(), forwardCommand(), portalCommand(), historyCommand(),
			fsCommand(), cacheCommand(), doctorCommand(), azkabanCommand(), completionCommand(), versionCommand(),
			masterCommand(), executorCommand(), sweepCommand(), completeCommand(),
		},
		Action:                    unknownCommand,
		OnUsageError:              explainUsage,
		ExitErrHandler:            func(*cli.Context, error) {}, // main decides how to exit
		DisableSliceFlagSeparator: true,
	}
	tidyHelp()
	app.CustomAppHelpTemplate = appHelp(app.Commands)
	for _, command := range app.Commands {
		for _, c := range append(command.Subcommands, command) {
			c.OnUsageError, c.HideHelpCommand = explainUsage, true
		}
	}
	return app
}

// reword puts a message in the terms of a user who has typed no flags.
var reword = func(text string) string { return text }

// say tells the user of tony's own progress, apart from the tasks' output.
func say(format string, args ...any) {
	text := reword(fmt.Sprintf(format, args...))
	if rest, warns := strings.CutPrefix(text, "warning:"); warns {
		text = paletteOf(os.Stderr).paint(yellow, "warning:") + rest
	}
	fmt.Fprintln(bottom.above(os.Stderr), "tony: "+text)
}
