package main

import (
	"slices"
	"testing"
	"time"
)

// widestGap is the longest part of a heartbeat's period in which none of a node's offsets falls.
func widestGap(offsets []offset, node int) (widest time.Duration) {
	var times []time.Duration
	for _, o := range offsets {
		times = append(times, o[node])
	}
	slices.Sort(times)
	for i, next := range append(times[1:], times[0]+heartbeat) {
		widest = max(widest, next-times[i])
	}
	return widest
}

func TestOffsetsCoverBothNodesPeriodsEvenly(t *testing.T) {
	for n := 1; n <= 45; n++ {
		offsets := spreadOffsets(n)
		if slices.ContainsFunc(offsets, func(o offset) bool { return slices.Min(o[:]) < 0 || slices.Max(o[:]) >= heartbeat }) {
			t.Errorf("%v do not all lie within a period", offsets)
		}
		if gap := max(widestGap(offsets, 0), widestGap(offsets, 1)); gap > 2*heartbeat/time.Duration(n) {
			t.Errorf("%d offsets leave a gap of %s", n, gap)
		}
	}
}

func TestASlowEntrantsOffsetsAreEvenToo(t *testing.T) {
	var thirds []offset
	for three := range slices.Chunk(spreadOffsets(defaultRounds), slowOneIn) {
		thirds = append(thirds, three[0])
	}
	if gap := max(widestGap(thirds, 0), widestGap(thirds, 1)); gap > heartbeat*21/10/time.Duration(len(thirds)) {
		t.Errorf("%v leave a gap of %s", thirds, gap)
	}
}
