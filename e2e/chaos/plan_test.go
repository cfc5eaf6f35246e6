package main

import (
	"slices"
	"testing"
)

func TestASeedRepeatsAndEveryKindOccurs(t *testing.T) {
	same := func(a, b planned) bool { return a.name == b.name && a.seed == b.seed }
	for seed := range uint64(20) {
		count := len(kinds) + 5*int(seed)
		plan, err := draw(seed, count, "")
		again, _ := draw(seed, count, "")
		other, _ := draw(seed+1, count, "")
		if err != nil || len(plan) != count || !slices.EqualFunc(plan, again, same) || slices.EqualFunc(plan, other, same) {
			t.Fatalf("seed %d gave %d faults, which it does not decide: %v", seed, len(plan), err)
		}
		for _, k := range kinds {
			if !slices.ContainsFunc(plan, func(p planned) bool { return p.name == k.name }) {
				t.Errorf("seed %d has no %s among %d faults", seed, k.name, count)
			}
		}
	}
}
