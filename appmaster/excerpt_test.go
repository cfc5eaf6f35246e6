package appmaster

import (
	"strings"
	"testing"

	"tony/internal/api"
)

func TestExcerpt(t *testing.T) {
	got, _ := excerpt("dropped\n10%\r100%\r\n\x1b[31mred\x1b[0m\a \xff\n"+strings.Repeat("x", 9999)+"END\n\n", 3)
	if want := "100%\nred \uFFFD\n" + strings.Repeat("x", 250) + " [...] " + strings.Repeat("x", 247) + "END"; got != want {
		t.Errorf("got %q", got)
	}
}

func TestTheCauseIsKnownEvenIfNoLineIsShown(t *testing.T) {
	shown, words := excerpt("RuntimeError: "+strings.Repeat("x", 900)+" std::bad_alloc "+strings.Repeat("x", 900), 0)
	if got := (api.Exit{Stderr: shown, LastWords: words}).Symptom(); shown != "" || got.Ailment != api.HostMemoryFull {
		t.Errorf("%q shows %v", shown, got)
	}
}
