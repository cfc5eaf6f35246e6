package main

import (
	"os"
	"strings"

	"github.com/urfave/cli/v2"
)

// operands returns a command's words. The parser stops at the first, so the flags that follow it are applied here.
func operands(c *cli.Context) (words []string, err error) {
	args := c.Args().Slice()
	if n := len(args); n > 0 && os.Args[len(os.Args)-n-1] == "--" {
		return args, nil
	}
	for len(args) > 0 {
		word := args[0]
		switch args = args[1:]; {
		case word == "--":
			return append(words, args...), nil
		case !strings.HasPrefix(word, "-") || word == "-":
			words = append(words, word)
		default:
			if args, err = applyFlag(c, word, args); err != nil {
				return nil, err
			}
		}
	}
	return words, nil
}

// applyFlag sets the flag that word names, and returns the words that follow its value.
func applyFlag(c *cli.Context, word string, rest []string) ([]string, error) {
	typed, value, attached := strings.Cut(strings.TrimLeft(word, "-"), "=")
	names := []string{typed}
	if short := strings.TrimRight(typed, "0123456789"); findFlag(c, typed) == nil && c.Command.UseShortOptionHandling && short != typed && short != "" && !attached {
		typed, value, attached = short, typed[len(short):], true // as in -n5
		names = []string{typed}
	}
	if findFlag(c, typed) == nil && c.Command.UseShortOptionHandling && typed != "" {
		names = strings.Split(typed, "") // as in -rf
	}
	for i, name := range names {
		flag, value := findFlag(c, name), value
		_, isSwitch := flag.(*cli.BoolFlag)
		switch last := i == len(names)-1; {
		case flag == nil:
			return nil, unknownFlag(c, typed)
		case attached && last:
		case isSwitch:
			value = "true"
		case !last || len(rest) == 0 || swallowed(c, name, rest[0]):
			return nil, missingValue(c, name)
		default:
			value, rest = rest[0], rest[1:]
		}
		if c.Set(flag.Names()[0], value) != nil {
			return nil, badValue(c, name, value)
		}
	}
	return rest, nil
}

func firstOf(words []string) string {
	if len(words) == 0 {
		return ""
	}
	return words[0]
}
