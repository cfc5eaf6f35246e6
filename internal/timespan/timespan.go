// Package timespan reads the lengths of time that users type in flags and keys.
package timespan

import (
	"math"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

// Parse allows weeks and days, in that order, before what Go reads as a duration. Blanks and letter case do not matter.
func Parse(text string) (length time.Duration, ok bool) {
	rest := strings.ToLower(strings.ReplaceAll(text, " ", ""))
	if length, err := time.ParseDuration(rest); err == nil || rest == "" {
		return length, err == nil
	}
	var days uint64
	for _, unit := range []struct {
		name string
		days uint64
	}{{"w", 7}, {"d", 1}} {
		if digits, after, found := strings.Cut(rest, unit.name); found {
			n, err := strconv.ParseUint(digits, 10, 16)
			if err != nil {
				return 0, false
			}
			days, rest = days+n*unit.days, after
		}
	}
	if rest == "" {
		rest = "0s"
	}
	length, err := time.ParseDuration(rest)
	if err != nil || length < 0 || days > uint64((math.MaxInt64-length)/day) {
		return 0, false
	}
	return length + time.Duration(days)*day, true
}
