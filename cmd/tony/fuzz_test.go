package main

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"tony/internal/api"
	"tony/yarnrpc"
)

func FuzzWordsAndOutput(f *testing.F) {
	for _, seed := range []string{
		"application_1700000000000_0001", "container_e07_1700000000000_0001_01_000002", "container_1_0001_01_000002-app_1_0002_1_2_3_f", "worker=8",
		"\x1b[1;31mred\x1b]0;title\a\x1b[2J\xff\u009b\n",
	} {
		f.Add(seed)
	}
	colour := regexp.MustCompile("\x1b\\[[0-;]*m")
	f.Fuzz(func(t *testing.T, text string) {
		readsBack(t, text, yarnrpc.ParseApplicationID, yarnrpc.ApplicationID.String)
		readsBack(t, text, yarnrpc.ParseContainerID, yarnrpc.ContainerID.String)
		if b, is := api.ParseBorrowed(text); is {
			if again, _ := api.ParseBorrowed(b.ID()); again != b {
				t.Errorf("%+v is read back as %+v", b, again)
			}
		}
		if targets, err := parseTargets([]string{text}); err == nil && (targets[0].Instances < 0 || !strings.HasSuffix(text, fmt.Sprint(targets[0].Instances))) {
			t.Errorf("the target is %+v", targets)
		}
		var shown strings.Builder
		_, _ = tamer{&shown, true}.Write([]byte(text))
		drives := func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }
		if rest := colour.ReplaceAllString(shown.String(), ""); !utf8.ValidString(rest) || strings.ContainsFunc(rest, drives) {
			t.Errorf("the terminal gets %q", &shown)
		}
	})
}

func readsBack[T comparable](t *testing.T, text string, parse func(string) (T, error), write func(T) string) {
	if value, err := parse(text); err == nil {
		if again, err := parse(write(value)); again != value {
			t.Errorf("%+v is read back as %+v, %v", value, again, err)
		}
	}
}
