package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/urfave/cli/v2"
)

func TestEveryCommandsHelpHasAnExampleOfItself(t *testing.T) {
	var visit func(path string, commands []*cli.Command)
	visit = func(path string, commands []*cli.Command) {
		var help strings.Builder
		app := newApp()
		app.Writer = &help
		if err := app.Run(strings.Fields(path + " --help")); err != nil {
			t.Fatal(err)
		}
		about, examples, _ := strings.Cut(help.String(), "For example:")
		if !strings.Contains(examples, path+" ") && !strings.Contains(examples, path+"\n") {
			t.Errorf("%s --help has no example", path)
		}
		for _, c := range commands {
			if listed := strings.Contains(about+examples, "\n   "+c.Name+" "); listed == c.Hidden {
				t.Errorf("%s --help lists %s: %t", path, c.Name, listed)
			}
			if !c.Hidden {
				visit(path+" "+c.Name, c.Subcommands)
			}
		}
	}
	visit("tony", newApp().Commands)
}

func TestFlagsMayFollowOperands(t *testing.T) {
	defer func(args []string) { os.Args = args }(os.Args)
	for line, want := range map[string]string{
		"app w:0 --tail 20":      "[app w:0] 20 false",
		"app --tail=20 w:0 -f":   "[app w:0] 20 true",
		"app -n 20":              "[app] 20 false",
		"app -fn -1":             "[app] -1 true",
		"-n 3 app -- -n 4":       "[app -n 4] 3 false",
		"app --follow=false -":   "[app -] 0 false",
		"app --tail":             "--tail needs an argument",
		"app -n --follow":        "-n needs an argument",
		"app -nf 3":              "-n needs an argument",
		"app --tail many":        `--tail takes a whole number, not "many"`,
		"--tail many app":        `--tail takes a whole number, not "many"`,
		"app --follow=sometimes": "--follow takes no value",
		"app --tial=3":           "there is no flag --tial; did you mean --tail?",
	} {
		var got string
		app := &cli.App{Name: "tony", Writer: io.Discard, Commands: []*cli.Command{{
			Name: "logs", UseShortOptionHandling: true, OnUsageError: explainUsage,
			Flags: []cli.Flag{&cli.IntFlag{Name: "tail", Aliases: []string{"n"}}, toggle("follow", "", "f")},
			Action: func(c *cli.Context) error {
				words, err := operands(c)
				got = fmt.Sprint(words, c.Int("tail"), c.Bool("follow"))
				return err
			},
		}}}
		os.Args = strings.Fields("tony logs " + line)
		if err := app.Run(os.Args); err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%s gives %s, want %s", line, got, want)
		}
	}
}

func TestSince(t *testing.T) {
	now := time.Date(2026, 3, 10, 12, 0, 0, 0, time.FixedZone("", 3600))
	for text, want := range map[string]string{
		"90m": "2026-03-10 10:30:00", "7d": "2026-03-03 12:00:00", "1w1d1h": "2026-03-02 11:00:00",
		"2026-01-31": "2026-01-31 00:00:00", "2026-01-31 14:00": "2026-01-31 14:00:00", "2026-01-31T14:00:00Z": "2026-01-31 15:00:00",
		"": "", "7": "", "d": "", "-2h": "", "1d-2h": "", "65535w": "", "1M": "", "1 2h": "", "2026-02-30": "", "2026-03-11": "",
	} {
		at, err := parseSince(text, now)
		if got := at.In(now.Location()).Format(time.DateTime); (err != nil) != (want == "") || (err == nil && got != want) {
			t.Errorf("%q gives %s, %v", text, got, err)
		}
	}
}

func FuzzSince(f *testing.F) {
	f.Add("15250w1d2562047h")
	f.Add("2026-01-31 14:00")
	f.Fuzz(func(t *testing.T, text string) {
		now := time.Now()
		if at, err := parseSince(text, now); err == nil && at.After(now) {
			t.Errorf("%q gives the future, %s", text, at)
		}
	})
}
