package main

import (
	"regexp"
	"strings"
	"testing"
	"unicode"

	"github.com/rivo/uniseg"
	"pgregory.net/rapid"

	"tony/client"
	"tony/history"
)

var colourCodes = regexp.MustCompile(`\x1b\[([012]|3[1-6])m`)

func TestColourAndWideLettersKeepColumnsAligned(t *testing.T) {
	const want = "NAME  STATE   X\n学習  FAILED  -\n\na  b\n"
	for _, p := range []palette{false, true} {
		got := p.table([][]string{p.heading("NAME", "STATE", "X"), {"学習", p.state(client.Failed), ""}, nil, {"a", "b"}})
		if colourCodes.ReplaceAllString(got, "") != want || strings.Contains(got, "\x1b") != bool(p) {
			t.Errorf("got %q", got)
		}
	}
}

func TestACellCannotDriveTheTerminal(t *testing.T) {
	pieces := rapid.SliceOf(rapid.SampledFrom([]string{"\x1b", "[", "31m", "8m", "2J", "\r", "\n", "\t", "\u009b", "\x9b", "a", string(red)}))
	rapid.Check(t, func(t *rapid.T) {
		p := palette(rapid.Bool().Draw(t, "colour"))
		text, width := p.fit(strings.Join(pieces.Draw(t, "cell"), ""))
		if codes := colourCodes.FindAllString(text, -1); len(codes) > 0 && (!bool(p) || codes[len(codes)-1] != string(plain)) {
			t.Fatalf("%q leaves a colour on", text)
		}
		if bare := colourCodes.ReplaceAllString(text, ""); strings.ContainsFunc(bare, unicode.IsControl) || uniseg.StringWidth(bare) != width {
			t.Fatalf("%q has the width %d", text, width)
		}
	})
}

func TestOnlyLabelsArePainted(t *testing.T) {
	var out strings.Builder
	labels := palette(true).labels(&out)
	for _, piece := range []string{"[w:0] [1/2] a\n[w:1] ", "[b] c\n", "\n[unclosed\n"} {
		if n, err := labels.Write([]byte(piece)); n != len(piece) || err != nil {
			t.Fatal(n, err)
		}
	}
	label := func(name string) string { return palette(true).paint(taskStyle(name), "["+name+"]") }
	if want := label("w:0") + " [1/2] a\n" + label("w:1") + " [b] c\n\n[unclosed\n"; out.String() != want {
		t.Errorf("got %q", out.String())
	}
}

func TestTheTableOfResources(t *testing.T) {
	none := history.Figure{Max: -1, Avg: -1}
	usage := &client.Usage{GPUHours: 12.5, Advice: "ask for less", Roles: []client.RoleUsage{
		{Role: "worker", Tasks: 4, MemoryMB: 16384, VCores: 8, GPUs: 2, GPUHours: 12.5, Used: history.Usage{
			MemoryBytes: history.Figure{Max: 3 << 30}, CPU: history.Figure{Max: 3.5, Avg: 2}, GPUUtilization: history.Figure{Avg: 87}, GPUMemory: history.Figure{Max: 64}}},
		{Role: "ps", Tasks: 1, MemoryMB: 2048, VCores: 1, Used: history.Usage{MemoryBytes: history.Figure{Max: 200 << 20}, CPU: none, GPUUtilization: none, GPUMemory: none}},
	}}
	const want = `ROLE    TASKS  MEMORY  PEAK        VCORES  CORES USED     GPUS  GPU BUSY  GPU MEMORY  GPU-HOURS
worker  4      16g     3.0g (19%)  8       2.0, peak 3.5  2     87%       peak 64%    12.50
ps      1      2g      200m (10%)  1       -              -     -         -           -
advice: ask for less
`
	var p palette
	if got := p.table(usageRows(p, usage)) + p.table(usageRows(p, nil)); got != want {
		t.Errorf("got\n%s", got)
	}
}
