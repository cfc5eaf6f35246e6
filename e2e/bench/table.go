package main

import (
	"fmt"
	"io"
	"math"
	"text/tabwriter"
)

// row is one line of the targets' table.
type row struct{ measure, runs, ours, against, ratio, target, result string }

// ratioRow judges the ratio of two entrants' medians.
func ratioRow(measure string, ours, theirs *entrant, pick func(sample) float64, limit float64) row {
	return comparisonRow(measure, ours.samples, theirs.name, theirs.samples, pick, limit)
}

func comparisonRow[T any](measure string, ours []T, rival string, theirs []T, pick func(T) float64, limit float64) row {
	our, their := spreadOf(ours, pick), spreadOf(theirs, pick)
	ratio := our.median / their.median
	r := row{measure: measure, runs: fmt.Sprint(len(ours), ", ", len(theirs)), ours: our.String(), against: rival + " " + their.String(), ratio: fmt.Sprintf("%.3f", ratio)}
	if r.target, r.result = fmt.Sprint(limit, " x"), verdict(ratio, limit); limit < 1 {
		r.target = fmt.Sprint("1/", math.Round(1/limit))
	}
	return r
}

// limitRow judges the worst sample.
func limitRow[T any](measure string, samples []T, pick func(T) float64, limit float64) row {
	all := spreadOf(samples, pick)
	return row{measure: measure, runs: fmt.Sprint(len(samples)), ours: all.String(), target: fmt.Sprint(limit), result: verdict(all.most, limit)}
}

func printRows(w io.Writer, rows []row) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "Measure\tRuns\ttony: median (range)\tAgainst\tRatio\tAt most\tResult")
	for _, r := range rows {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", r.measure, r.runs, r.ours, r.against, r.ratio, r.target, r.result)
	}
	return table.Flush()
}
