package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"text/tabwriter"

	"tony/internal/process"
)

// measures names a reading's figures, and says by how much each may rise and still count as flat.
var measures = [...]struct {
	name  string
	slack float64
}{{"MB resident", 3}, {"descriptors", 2}, {"goroutines", 2}}

type reading [len(measures)]float64

// read gives zero for what it cannot see, which judge refuses.
func read(pid int, goroutines goroutineTable) reading {
	var resident int64
	for _, p := range process.Describe(slices.Values([]int{pid})) {
		resident = p.Resident
	}
	descriptors, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	return reading{float64(resident) / 1e6, float64(len(descriptors)), float64(goroutines.count(pid))}
}

// judge prints the median of each sixth of the run. It compares the last with the second, since the first fills the buffers.
func judge(out io.Writer, readings map[string][]reading) (err error) {
	const parts = 6
	if want := workers + 3; len(readings) != want {
		err = fmt.Errorf("found %d processes, not %d", len(readings), want)
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, name := range slices.Sorted(maps.Keys(readings)) {
		all := readings[name]
		if len(all) < visits*9/10 {
			err = errors.Join(err, fmt.Errorf("%s was seen only %d times", name, len(all)))
			continue
		}
		for m, measure := range measures {
			var medians [parts]float64
			fmt.Fprintf(table, "%s\t%s", name, measure.name)
			for part := range parts {
				medians[part] = median(all[len(all)*part/parts:len(all)*(part+1)/parts], m)
				fmt.Fprintf(table, "\t%.4g", medians[part])
			}
			fmt.Fprintln(table)
			if early, late := medians[1], medians[parts-1]; late == 0 || late > early+measure.slack {
				err = errors.Join(err, fmt.Errorf("%s went from %.4g to %.4g %s", name, early, late, measure.name))
			}
		}
	}
	return errors.Join(err, table.Flush())
}

func median(readings []reading, measure int) float64 {
	var values []float64
	for _, r := range readings {
		values = append(values, r[measure])
	}
	slices.Sort(values)
	return values[len(values)/2]
}
