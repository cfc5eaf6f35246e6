package main

import (
	"testing"
	"time"
)

func TestNoLostTimeEscapesTheCountOfSteps(t *testing.T) {
	const steady = "1 100\n2 200\n3 300\n4 400\n5 500\n6 600\n"
	for name, c := range map[string]struct {
		notes         string
		lost, delayed int
	}{
		"steady":          {steady, 0, 0},
		"paused":          {"1 100\n2 500\n3 600\n", 0, 1},
		"started again":   {"1 100\n2 200\n1 400\n2 500\n3 600\n", 2, 0},
		"never came back": {"1 100\n2 200\n", 0, 1},
	} {
		var r recovery
		if err := r.countSteps([]string{steady, c.notes}, time.Unix(0, 650)); err != nil || r.lost != c.lost || r.delayed != c.delayed {
			t.Errorf("%s: %d lost and %d delayed: %v", name, r.lost, r.delayed, err)
		}
	}
}
