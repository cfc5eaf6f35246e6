package timespan

import (
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]time.Duration{"0": 0, "90 S": 90 * time.Second, "-2h": -2 * time.Hour, "7D": 7 * day, "1w 1d 1h": 8*day + time.Hour} {
		if got, ok := Parse(text); !ok || got != want {
			t.Errorf("%q gives %s, %t", text, got, ok)
		}
	}
	for _, text := range []string{"", " ", "7", "d", "-1d", "1d-2h", "1d1w", "1.5d", "65535w"} {
		if got, ok := Parse(text); ok {
			t.Errorf("%q gives %s", text, got)
		}
	}
}

func TestDaysAndHoursAddUp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		days, hours := rapid.IntRange(0, 9999).Draw(t, "days"), rapid.IntRange(0, 9999).Draw(t, "hours")
		if length, ok := Parse(fmt.Sprintf("%dd%dh", days, hours)); !ok || length != time.Duration(24*days+hours)*time.Hour {
			t.Fatal(length, ok)
		}
	})
}
