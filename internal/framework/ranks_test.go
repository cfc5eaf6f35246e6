package framework

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestRanksDivideTheirContainersGPUs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count, ranks := rapid.IntRange(1, 16).Draw(t, "GPUs"), rapid.IntRange(1, 24).Draw(t, "ranks")
		var dealt []string
		var sizes, crowds []int
		for rank := range ranks {
			own := strings.Split(DealDevices(count, rank, ranks), ",")
			dealt, sizes = append(dealt, own...), append(sizes, len(own))
		}
		for ordinal := range count {
			crowds = append(crowds, len(slices.DeleteFunc(slices.Clone(dealt), func(o string) bool { return o != fmt.Sprint(ordinal) })))
		}
		even := func(list []int) bool { return slices.Min(list) > 0 && slices.Max(list)-slices.Min(list) <= 1 }
		if len(dealt) != max(count, ranks) || !even(sizes) || !even(crowds) || strings.Join(slices.Compact(dealt), ",") != DealDevices(count, 0, 1) {
			t.Fatalf("ranks have %v devices, and devices %v ranks", sizes, crowds)
		}
		if none := DealDevices(0, ranks-1, ranks); none != "" {
			t.Fatalf("of no GPUs, a rank has %s", none)
		}
	})
}
