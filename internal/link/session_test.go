package link

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"pgregory.net/rapid"
)

type wire struct{ bytes.Buffer }

func (*wire) Close() error { return nil }

func TestASessionThatIsCutAnywhereNeverSeemsComplete(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var sent []byte
		w := &wire{}
		s := NewSession(w)
		for i, size := range rapid.SliceOfN(rapid.SampledFrom([]int{0, 1, maxFrame, maxFrame + 1}), 0, 4).Draw(t, "sizes") {
			piece := bytes.Repeat([]byte{byte(i)}, size)
			_, _ = s.Write(piece)
			sent = append(sent, piece...)
		}
		_ = s.CloseWrite()
		lost := rapid.IntRange(0, w.Len()).Draw(t, "lost")
		w.Truncate(w.Len() - lost)
		got, err := io.ReadAll(s)
		if !bytes.HasPrefix(sent, got) || errors.Is(err, ErrBroken) != (lost > 0) || (err == nil && len(got) != len(sent)) {
			t.Fatalf("%d of %d bytes, %v", len(got), len(sent), err)
		}
	})
}

func TestAnOversizedFrameIsRefused(t *testing.T) {
	w := &wire{}
	w.Write([]byte{byte(Data), 0xff, 0xff, 0xff, 0xff})
	if _, _, err := NewSession(w).Receive(); !errors.Is(err, ErrBroken) {
		t.Error(err)
	}
}
