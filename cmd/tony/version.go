package main

import (
	"fmt"
	"runtime"

	"github.com/urfave/cli/v2"
)

// version is set by the Makefile.
var version = "dev"

func versionCommand() *cli.Command {
	return &cli.Command{
		Name: "version", Usage: "print tony's version",
		Flags: []cli.Flag{jsonFlag()},
		Action: func(c *cli.Context) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			if c.Bool("json") {
				return printJSON(map[string]string{"version": version, "go": runtime.Version(), "platform": platform})
			}
			fmt.Printf("tony %s (%s, %s)\n", version, runtime.Version(), platform)
			return nil
		},
	}
}
