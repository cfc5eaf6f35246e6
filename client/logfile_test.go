package client

import (
	"io"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tony/internal/api"
	"tony/internal/joblogs"
)

func TestATailHasTheLastLines(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var text string
		for _, length := range rapid.SliceOfN(rapid.SampledFrom([]int{0, 1, 50, firstTailWindow - 1, firstTailWindow}), 0, 8).Draw(t, "lengths") {
			text += strings.Repeat("x", length) + "\n"
		}
		text += rapid.SampledFrom([]string{"", "unfinished"}).Draw(t, "end")
		n, lines := rapid.IntRange(0, 10).Draw(t, "n"), slices.Collect(strings.Lines(text))
		offset, err := findTail(n, func(offset int64) (*joblogs.File, error) {
			e := api.Within(int64(len(text)), offset)
			return &joblogs.File{ReadCloser: io.NopCloser(strings.NewReader(text[e.Offset:])), Offset: e.Offset, Size: e.Size}, nil
		})
		if want := strings.Join(lines[max(0, len(lines)-n):], ""); err != nil || text[offset:] != want {
			t.Fatalf("the tail begins at %d, not %d: %v", offset, len(text)-len(want), err)
		}
	})
}

func TestOnlyTheLastStateOfABarIsKeptHoweverItIsCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{"a", "b", "\r", "\n", strings.Repeat("c", 255)})).Draw(t, "text"), "")
		var want, got []string
		for line := range strings.Lines(text) {
			shown := strings.TrimRight(line, "\r\n")
			if shown != "" || strings.HasSuffix(line, "\n") {
				want = append(want, shown[strings.LastIndex(shown, "\r")+1:])
			}
		}
		s := splitter{line: func(line []byte) { got = append(got, string(line)) }}
		for piece := range slices.Chunk([]byte(text), rapid.IntRange(1, 600).Draw(t, "piece")) {
			s.add(piece)
		}
		if s.flush(); !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
