package main

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"
)

// appHelp is the template of tony --help. The library's own would order the groups by alphabet.
func appHelp(groups []commandGroup) string {
	var out strings.Builder
	out.WriteString("NAME:\n   {{.Name}} - {{.Usage}}\n\nUSAGE:\n   {{.Name}} COMMAND [FLAGS]\n   {{.Name}} COMMAND --help\n   {{.Name}} --version\n")
	for _, group := range groups {
		fmt.Fprintf(&out, "\n%s:\n", group.title)
		for _, c := range group.commands {
			if !c.Hidden {
				fmt.Fprintf(&out, "   %-12s%s\n", c.Name, c.Usage)
			}
		}
	}
	out.WriteString("\nDESCRIPTION:\n   {{wrap .Description 3}}\n")
	return out.String()
}

// tidyHelp drops the library's second mention of a flag that may be repeated, which pushes every description far to the right.
func tidyHelp() {
	cli.FlagStringer = func(f cli.Flag) string {
		names, usage, _ := strings.Cut(describeFlag(f), "\t")
		names, _, _ = strings.Cut(names, " [ ")
		return names + "\t" + usage
	}
}

var describeFlag = cli.FlagStringer
