package appmaster

import (
	"strings"
	"testing"
)

func TestExcerpt(t *testing.T) {
	got := excerpt("dropped\n10%\r100%\r\n\x1b[31mred\x1b[0m\a \xff\n"+strings.Repeat("x", 9999)+"END\n\n", 3)
	if want := "100%\nred \uFFFD\n" + strings.Repeat("x", 250) + " [...] " + strings.Repeat("x", 247) + "END"; got != want {
		t.Errorf("got %q", got)
	}
}
