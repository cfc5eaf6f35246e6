package main

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"tony/conf"
	"tony/history/portal"
)

func portalCommand() *cli.Command {
	return &cli.Command{
		Name: "portal", Usage: "serve the history of jobs as web pages and JSON",
		Description: "It prints its address, and runs until it is interrupted. With no settings it shows your own jobs, on loopback. " +
			"Its keys come from $TONY_CONF_DIR/tony-site.xml. For example: tony portal --listen 127.0.0.1:8080 --history hdfs:///tony/history",
		Flags: []cli.Flag{
			localFlag(),
			&cli.StringFlag{Name: "listen", Usage: "`HOST:PORT` to listen on, or a port on loopback; by default 127.0.0.1:19886; port 0 takes any that is free"},
			&cli.StringFlag{Name: "history", Usage: "`PATH` or URI of a history to look at, in place of tony.history.location"},
			toggle("read-only", "change nothing: seal, move and delete no job"),
			confFlag(),
		},
		Before: onlyFlags("--history names a folder"),
		Action: servePortal,
	}
}

func servePortal(c *cli.Context) error {
	config, err := conf.LoadPortal(conf.PortalRequest{
		Listen: c.String("listen"), History: c.String("history"), ReadOnly: c.Bool("read-only"), Local: c.Bool("local"), Settings: readSettings(c),
	})
	if err != nil {
		return err
	}
	warn(config.Warnings...)
	ctx, stop := untilInterrupt(c)
	defer stop()
	return portal.Run(ctx, config, portal.Options{Local: c.Bool("local"), Log: say, Listening: func(url string) { fmt.Println(url) }})
}
