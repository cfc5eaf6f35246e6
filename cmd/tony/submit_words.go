package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// checkWords catches the slips by which the parser would take a flag for something else.
func checkWords(c *cli.Context) error {
	words := os.Args[slices.Index(os.Args, c.Command.Name)+1 : len(os.Args)-c.NArg()]
	separated, inputs := false, 0
	for i := 0; i < len(words); i++ {
		name, _, attached := strings.Cut(strings.TrimLeft(words[i], "-"), "=")
		separated = words[i] == "--"
		if name == "input" {
			inputs++
		}
		if _, isSwitch := findFlag(c, name).(*cli.BoolFlag); isSwitch || attached || separated {
			continue
		}
		if i++; swallowed(c, name, words[i]) {
			flag, _, _ := strings.Cut(words[i], "=")
			return fmt.Errorf("--%s has no value, and would swallow %s; give it one, or write --%[1]s=%[2]s if that is the value", name, flag)
		}
	}
	if inputs > 1 {
		return errors.New("--input is given more than once; list its paths with commas between them, or set tony.ROLE.input for another role")
	}
	// The parser also stops at a stray word, which would swallow every flag after it.
	if c.Args().Present() && !separated {
		return fmt.Errorf("unexpected word %q; put the command after --, and quote a value that has blanks", c.Args().First())
	}
	return cmp.Or(refuseEmpty(c, "an application id", "borrow"), refuseEmpty(c, "a path", "src_dir", "python_venv", "conf_file", "input", "output"))
}

// swallowed reports whether a flag's separate value is really the next flag.
func swallowed(c *cli.Context, flag, value string) bool {
	name, _, _ := strings.Cut(strings.TrimLeft(value, "-"), "=")
	next := findFlag(c, name)
	if flag == "task_params" {
		// A script's own options often have the names of our short flags, which TonY did not have.
		if _, short := next.(*cli.StringFlag); short || name == "json" || name == "h" || strings.Contains(value, " -") {
			return false
		}
	}
	return value == "--" || (strings.HasPrefix(value, "-") && next != nil)
}
