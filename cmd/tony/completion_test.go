package main

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestWordsAreCompleted(t *testing.T) {
	for line, want := range map[string]string{
		"su":                             "submit",
		"exe":                            "exec",
		"--v":                            "--version",
		"fs --local r":                   "rm",
		"cache p":                        "prune",
		"cache prune --o":                "--older-than",
		"fs rm --r":                      "--recursive",
		"logs application_1_0001 --fo":   "--follow",
		"scale application_1_0001 w":     "worker=",
		"submit --min":                   "--min-workers",
		"logs ":                          "",
		"version ":                       "--json --help",
		"completion z":                   "zsh",
		"submit --workers ":              "",
		"submit --name submit --dr":      "--dry-run",
		"submit -framework=t":            "-framework=tensorflow -framework=torchrun",
		"list --state failed,k":          "failed,killed",
		"submit --conf tony.w":           "tony.worker.instances=...",
		"submit --conf tony.ps.ins":      "tony.ps.instances=",
		"submit --conf tony.yarn.ins":    "",
		"submit --conf=tony.yarn.q":      "--conf=tony.yarn.queue=",
		"portal --conf tony.portal.auth": "tony.portal.authentication=",
		"submit --conf tony.node.architecture=ar": "tony.node.architecture=arm64",
		"submit --src ":                "FILES",
		"submit --conf_file=":          "FILES",
		"submit --local -- python --w": "FILES",
		"fs put ":                      "FILES",
		"fs get ":                      "",
		"fs get model.pt ":             "FILES",
	} {
		choices, files := complete(newApp().Commands, strings.Split(line, " "))
		var words []string
		for _, c := range choices {
			words = append(words, c.word)
		}
		got := strings.Join(words, " ")
		if files {
			got += "FILES"
		}
		if some, more := strings.CutSuffix(want, "..."); got != want && (!more || !strings.Contains(got, some)) {
			t.Errorf("%q gives %q, want %q", line, got, want)
		}
	}
}

func TestEveryChoiceExtendsWhatWasTyped(t *testing.T) {
	commands := newApp().Commands
	word := rapid.SampledFrom([]string{"", "-", "--", "=", "--=", "fs", "get", "submit", "list", "--conf", "--conf=", "tony.", "tony..", "--state=,", "--local", "é"})
	rapid.Check(t, func(t *rapid.T) {
		words := rapid.SliceOfN(word, 1, 5).Draw(t, "words")
		choices, files := complete(commands, words)
		for _, c := range choices {
			if files || !strings.HasPrefix(c.word, words[len(words)-1]) {
				t.Fatalf("%q, with files %v", c.word, files)
			}
		}
	})
}
