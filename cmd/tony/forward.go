package main

import (
	"fmt"
	"math"
	"net"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"tony/client"
)

func forwardCommand() *cli.Command {
	return &cli.Command{
		Name: "forward", Usage: "bring a task's TensorBoard, notebook or other port to this machine", ArgsUsage: "APP [TASK]",
		Description: "It listens on loopback, prints the address once the task answers, and runs until Ctrl-C or the job's end. " +
			"TASK is by default the TensorBoard sidecar, or else the chief. Only the job's owner may use it. For example:\n\n" +
			"tony forward application_1700000000000_0001 --listen 6006\n" +
			"tony forward application_1700000000000_0001 head:0 --port 8265",
		Flags: []cli.Flag{
			&cli.IntFlag{Name: "port", Usage: "`PORT` on the task's node", DefaultText: "its $TB_PORT"},
			listenFlag(), localFlag(), jsonFlag(),
		},
		Action: onJobAnd(1, forward),
	}
}

func listenFlag() cli.Flag {
	return &cli.IntFlag{Name: "listen", Usage: "`PORT` on this machine", DefaultText: "any that is free"}
}

func listen(c *cli.Context) (*net.TCPListener, error) {
	for _, flag := range []string{"port", "listen"} {
		if port := c.Int(flag); port < 0 || port > math.MaxUint16 {
			return nil, fmt.Errorf("--%s is %d; give a port from 1 to %d", flag, port, math.MaxUint16)
		}
	}
	return client.ListenOnLoopback(c.Int("listen"))
}

func forward(c *cli.Context, job *client.Job, words []string) error {
	if task := firstOf(words); task != "" && strings.Trim(task, "0123456789:") == "" {
		return fmt.Errorf("%s is not a task; give the task's port with --port, and this machine's with --listen", task)
	}
	listener, err := listen(c)
	if err != nil {
		return err
	}
	ctx, stop := untilInterrupt(c)
	defer stop()
	options := tunnelOptions(listener, func(address string) {
		if !c.Bool("json") {
			fmt.Fprintln(os.Stdout, address)
		} else if err := printJSON(map[string]any{"id": job.ID(), "port": portOf(listener), "url": address}); err != nil {
			say("warning: %v", err)
		}
	})
	options.Task, options.Port = firstOf(words), c.Int("port")
	status, err := job.Forward(ctx, options)
	if ctx.Err() != nil {
		return nil
	}
	if err == nil {
		say("%s has ended: %s", job.ID(), status.State)
	}
	return err
}

func portOf(listener net.Listener) int { return listener.Addr().(*net.TCPAddr).Port }

func tunnelOptions(listener *net.TCPListener, show func(address string)) client.TunnelOptions {
	return client.TunnelOptions{Listener: listener, Note: func(text string) { say("%s", text) }, Ready: func(address string) {
		if os.Getenv("SSH_CONNECTION") != "" {
			host, _ := os.Hostname()
			say("if your browser is on another machine, first run there: ssh -N -L %d:127.0.0.1:%[1]d %s", portOf(listener), host)
		}
		say("the tunnel is open")
		show(address)
	}}
}
