package main

import (
	"fmt"
	"runtime"

	"github.com/urfave/cli/v2"

	"tony"
)

func versionCommand() *cli.Command {
	return &cli.Command{
		Name: "version", Usage: "print tony's version",
		Description: "For example: tony version --json",
		Flags:       []cli.Flag{jsonFlag()},
		Action: func(c *cli.Context) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			if c.Bool("json") {
				return printJSON(map[string]string{"version": tony.Version, "go": runtime.Version(), "platform": platform})
			}
			fmt.Printf("tony %s (%s, %s)\n", tony.Version, runtime.Version(), platform)
			return nil
		},
	}
}
