package main

import (
	"fmt"
	"runtime"

	"github.com/urfave/cli/v2"

	"tony"
)

func versionCommand() *cli.Command {
	return &cli.Command{
		Name: "version", Usage: "print tony's version and commit",
		Description: "For example: tony version --json",
		Flags:       []cli.Flag{jsonFlag()},
		Action: func(c *cli.Context) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			commit, date := tony.Commit()
			if c.Bool("json") {
				return printJSON(map[string]string{"version": tony.Release(), "commit": commit, "date": date, "go": runtime.Version(), "platform": platform})
			}
			_, err := fmt.Printf("tony %s (%s, %s)\n", tony.Release(), runtime.Version(), platform)
			if commit != "" {
				_, err = fmt.Printf("commit %s (%s)\n", commit, date)
			}
			return err
		},
	}
}
