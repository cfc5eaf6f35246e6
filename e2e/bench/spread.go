package main

import (
	"fmt"
	"slices"
)

// spread is a median with its range.
type spread struct{ least, median, most float64 }

func spreadOf[T any](samples []T, pick func(T) float64) spread {
	var values []float64
	for _, s := range samples {
		values = append(values, pick(s))
	}
	slices.Sort(values)
	n := len(values)
	return spread{values[0], (values[(n-1)/2] + values[n/2]) / 2, values[n-1]}
}

func (s spread) String() string { return fmt.Sprintf("%.2f (%.2f to %.2f)", s.median, s.least, s.most) }

func verdict(value, limit float64) string {
	return map[bool]string{true: "met", false: "MISSED"}[value <= limit]
}
