package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"tony/client"
	"tony/conf"
)

func notebookCommand() *cli.Command {
	// Those that shape a gang of workers mean nothing here.
	flags := submitFlags("workers", "min-workers", "processes", "framework")
	for _, flag := range flags {
		if f, ok := flag.(*cli.StringFlag); ok {
			f.Usage = strings.NewReplacer("each worker", "the notebook", "workers share out", "notebook reads", "tony.worker.", "tony.am.").Replace(f.Usage)
		}
	}
	return &cli.Command{
		Name: "notebook", Usage: "run JupyterLab in a container, and bring it to this machine", ArgsUsage: "[-- COMMAND...]",
		Description: "The job's Python must have jupyterlab. Another command must listen on $TB_PORT. What is in the folder saved is uploaded at the end, " +
			"which comes with Ctrl-C, or by default after 24 hours. After --detach or a lost connection, tony forward opens the tunnel again. For example:\n\n" +
			"tony notebook --gpus 1 --memory 16g --python_venv env.tar.gz --src_dir . --listen 8888",
		Flags: append(flags, listenFlag(),
			&cli.StringFlag{Name: "base-url", Usage: "`PATH` under which JupyterLab serves, behind a proxy such as JupyterHub's"}),
		Before: checkWords,
		Action: notebook,
	}
}

func notebook(c *cli.Context) error {
	request := requestOf(c)
	request.Notebook = &conf.Notebook{BaseURL: c.String("base-url")}
	for i, setting := range request.Settings {
		if size, sizes := strings.CutPrefix(setting.Name, "tony.worker."); sizes && setting.Source == "--"+size {
			request.Settings[i].Name = "tony." + conf.MasterRole + "." + size
		}
	}
	// A busy port is found before anything is submitted.
	listener, err := listen(c)
	if err != nil {
		return err
	}
	defer listener.Close()
	ctx, cancel := context.WithCancel(c.Context)
	defer cancel()
	return submitRequest(c, request, escort{started: func(job *client.Job) {
		if c.Bool("detach") {
			words := []string{"forward", job.ID()}
			if c.IsSet("listen") {
				words = append(words, "--listen", c.String("listen"))
			}
			say("to open it: %s", commandLine(c, words...))
			return
		}
		go tunnelToNotebook(ctx, c, job, listener)
	}})
}

// tunnelToNotebook leaves the job's end, and its exit status, to the watch beside it.
func tunnelToNotebook(ctx context.Context, c *cli.Context, job *client.Job, listener *net.TCPListener) {
	_, err := job.Forward(ctx, tunnelOptions(listener, func(address string) {
		if c.Bool("json") {
			say("the notebook is at %s", address) // stdout holds the one document
		} else {
			fmt.Fprintln(bottom.above(os.Stdout), address)
		}
	}))
	if err != nil && ctx.Err() == nil && !errors.Is(err, client.ErrEnded) {
		say("warning: the notebook runs, but has no tunnel: %v", err)
	}
}
