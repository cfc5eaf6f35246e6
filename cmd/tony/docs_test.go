package main

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"

	"tony/conf"
)

var update = flag.Bool("update", false, "rewrite the generated pages")

func TestTheReferencePagesAreCurrent(t *testing.T) {
	for path, want := range map[string]string{"../../docs/cli.md": commandPage(), "../../docs/keys.md": keyPage()} {
		if *update {
			if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if got, _ := os.ReadFile(path); string(got) != want {
			t.Errorf("%s is out of date; run make docs", path)
		}
	}
}

// prose keeps Markdown from reading anything into a description.
func prose(text string) string {
	return strings.NewReplacer("|", `\|`, "*", `\*`, "$", `\$`, "[", `\[`, "<", `\<`).Replace(strings.Join(strings.Fields(text), " "))
}

func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}

func commandPage() string {
	var out strings.Builder
	out.WriteString("# Commands\n\n`make docs` generates this page from the code. A flag may be written `-f v`, `--f v`, `-f=v` or `--f=v`.\n")
	var describe func(prefix string, commands []*cli.Command)
	describe = func(prefix string, commands []*cli.Command) {
		for _, c := range commands {
			if c.Hidden {
				continue
			}
			name := prefix + " " + c.Name
			fmt.Fprintf(&out, "\n## %s\n\n`%s`: %s.\n", name, strings.TrimSpace(name+" [FLAGS] "+c.ArgsUsage), c.Usage)
			if about, examples, _ := strings.Cut(c.Description, "For example:"); c.Description != "" {
				if about != "" {
					fmt.Fprintf(&out, "\n%s\n", prose(about))
				}
				if examples != "" {
					fmt.Fprintf(&out, "\n```sh\n%s\n```\n", strings.TrimSpace(examples))
				}
			}
			if len(c.VisibleFlags()) > 0 {
				out.WriteString("\n| Flag | Meaning |\n| --- | --- |\n")
			}
			for _, f := range c.VisibleFlags() {
				usage, value := f.(cli.DocGenerationFlag).GetUsage(), ""
				if parts := strings.Split(usage, "`"); len(parts) == 3 {
					usage, value = strings.Join(parts, ""), " "+parts[1]
				}
				var names []string
				for _, name := range f.Names() {
					names = append(names, code("--"[:min(len(name), 2)]+name+value))
				}
				fmt.Fprintf(&out, "| %s | %s |\n", strings.Join(names, ", "), prose(usage))
			}
			describe(name, c.Subcommands)
		}
	}
	describe("tony", newApp().Commands)
	return out.String()
}

func keyPage() string {
	var out strings.Builder
	out.WriteString("# Keys\n\n`make docs` generates this page from `tony-default.xml` and the code. [Configuration](configuration.md) says where to set a key.\n")
	for _, section := range conf.Sections() {
		fmt.Fprintf(&out, "\n## %s\n\n", section.Title)
		if section.About != "" {
			fmt.Fprintf(&out, "%s\n\n", prose(section.About))
		}
		if section.Unread != "" && section.Unread != "silent" {
			fmt.Fprintf(&out, "Setting one gets a note: %s.\n\n", section.Unread)
		}
		out.WriteString("| Key | Default | Meaning |\n| --- | --- | --- |\n")
		for _, key := range section.Keys {
			fmt.Fprintf(&out, "| %s | %s | %s |\n", code(key.Name), code(key.Default), prose(key.Description))
		}
	}
	out.WriteString("\n## Old names\n\nEach gets a warning. It acts as its successor, unless that is set too.\n\n| Key | Successor | Remark |\n| --- | --- | --- |\n")
	for _, key := range conf.OldKeys() {
		successor := "none"
		if key.New != "" {
			successor = code("tony." + key.New)
		}
		fmt.Fprintf(&out, "| %s | %s | %s |\n", code("tony."+key.Old), successor, prose(key.Remark))
	}
	return out.String()
}
