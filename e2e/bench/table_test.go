package main

import "testing"

func TestARatioIsOfMediansAndALimitHoldsForTheWorst(t *testing.T) {
	same := func(value float64) float64 { return value }
	ours, theirs := []float64{9, 1, 2}, []float64{3, 50, 7, 9}
	want := row{"launch", "3, 4", "2.00 (1.00 to 9.00)", "skein 8.00 (3.00 to 50.00)", "0.250", "1/4", "met"}
	if got := comparisonRow("launch", ours, "skein", theirs, same, 1.0/4); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := comparisonRow("launch", ours, "skein", theirs, same, 1.0/5); got.result != "MISSED" {
		t.Errorf("a ratio of 1/4 passes for 1/5: %q", got)
	}
	if got := limitRow("memory", ours, same, 8); got.result != "MISSED" {
		t.Errorf("a sample of 9 passes for 8: %q", got)
	}
}
