package plaintext

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestRender(t *testing.T) {
	for name, c := range map[string]struct{ output, want string }{
		"a progress bar":         {"start\n  0%\r 50%\r100%\r\ndone\n", "start\n100%\ndone"},
		"a shorter redraw":       {"abcdef\rXY", "XYcdef"},
		"an erased line":         {"abcdef\r\x1b[KXY\nold\x1b[2K\x1b[1Gnew", "XY\nnew"},
		"backspaces, as Keras's": {"1/9\b\b\b\b\b9/9", "9/9"},
		"nested bars, as tqdm's": {"\rout 1\n\rin 1\x1b[A\rout 2\n\rin 2\x1b[A\n\n", "out 2\nin 2"},
		"colours and a link":     {"\x1b[1;31mred\x1b(B\x1b[m \x1b]8;;file:///a\x1b\\a\x1b]8;;\x1b\\ \x1b]0;title\ab", "red a b"},
		"a code that is cut off": {"a\x1b[3\nb\x1b]0;t\nc\x1b", "a[3\nb]0;t\nc"},
		"binary":                 {"\x00a\xff\a\u009b\u202eb\tc", "a\ufffdb\tc"},
		"a long line":            {strings.Repeat("é", 99) + "END", "éééééééééé [...] éééééééEND"},
		"more than a screen":     {strings.Repeat("line\n", 100) + "x", strings.Repeat("line\n", 100) + "x"},
	} {
		if got := Render(c.output, 20); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestTail(t *testing.T) {
	for n, want := range []string{"", "c", "\nc", "a\n\nc", "a\n\nc"} {
		if got := Tail("a\n\nc", n); got != want {
			t.Errorf("%d lines: got %q", n, got)
		}
	}
}

func checkHarmless(t rapid.TB, output string) {
	got := Render(output, 20)
	isControl := func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }
	if !utf8.ValidString(got) || strings.ContainsFunc(got, isControl) || len(got) > 4*len(output) {
		t.Fatalf("%q gives %q", output, got)
	}
	for line := range strings.SplitSeq(got, "\n") {
		if utf8.RuneCountInString(line) > 20+len(" [...] ") {
			t.Fatalf("%q has the line %q", output, line)
		}
	}
}

func TestAnyOutputIsHarmless(t *testing.T) {
	pieces := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"\x1b", "\x1b[", "\x1b]", "\r", "\n", "\b", "\xff", "\x1b[A", "\x1b[2K", "\x1b[-9A", "\x1b[99999999999999999999G"}))
	rapid.Check(t, func(t *rapid.T) { checkHarmless(t, strings.Join(rapid.SliceOf(pieces).Draw(t, "pieces"), "")) })
}

func FuzzRender(f *testing.F) {
	f.Add("a\r\x1b[2Kb\n\x1b[Ac\x1b]0;t\a\xff")
	f.Fuzz(func(t *testing.T, output string) { checkHarmless(t, output) })
}
