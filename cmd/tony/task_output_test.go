package main

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func tame(text string, colours bool) string {
	var out strings.Builder
	_, _ = tamer{&out, colours}.Write([]byte(text))
	return out.String()
}

func TestColoursPassAndEndWithTheirLine(t *testing.T) {
	const text = "\x1b[1;31mred\x1b[2J\x1b]0;title\x07 ünï\t\x00\xff\x1b(0\nnext\n"
	if got := tame(text, true); got != "\x1b[1;31mred ünï\t��\x1b[0m\nnext\n" {
		t.Errorf("got %q", got)
	}
}

func TestNoBytesCanDriveATerminal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.SliceOf(rapid.OneOf(rapid.Byte(), rapid.SampledFrom([]byte("\x1b[]m;1\xc2\x9b")))).Draw(t, "text")
		got := tame(string(text), false)
		if !utf8.ValidString(got) || strings.ContainsFunc(got, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }) {
			t.Fatalf("got %q", got)
		}
	})
}
