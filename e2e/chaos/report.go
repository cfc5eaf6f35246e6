package main

import (
	"fmt"
	"os"
	"slices"
	"text/tabwriter"
	"time"
)

func median(values []time.Duration) time.Duration {
	if len(values) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func (t *trial) report() error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nFault\tCount\tMedian time lost\tWorst\tMost steps done again")
	for _, k := range kinds {
		var lost []time.Duration
		redone := 0
		for _, o := range t.outcomes {
			if o.name == k.name {
				lost, redone = append(lost, t.lost(o)), max(redone, o.redone)
			}
		}
		if len(lost) > 0 {
			fmt.Fprintf(table, "%s\t%d\t%.1f s\t%.1f s\t%d\n", k.name, len(lost), median(lost).Seconds(), slices.Max(lost).Seconds(), redone)
		}
	}
	v := t.current()
	fmt.Fprintf(table, "\nA step takes %.2f s. A rank takes %.1f s from its start to its first step, which is part of each restart's loss.\n", median(v.stepTimes).Seconds(), median(v.startTimes).Seconds())
	return table.Flush()
}
