package main

import (
	"debug/elf"
	"encoding/binary"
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
}{{"MB resident", 3}, {"descriptors", 2}, {"goroutines at most", 10}}

type reading [len(measures)]float64

// gauge reads a process from outside, so that tony needs no switch for it.
type gauge struct {
	// goroutines is the address of the runtime's count of all that it has made. It reuses those that end, so the count rises only with their peak.
	goroutines int64
}

func newGauge(path string) (gauge, error) {
	program, err := elf.Open(path)
	if err != nil {
		return gauge{}, err
	}
	defer program.Close()
	symbols, err := program.Symbols()
	if i := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == "runtime.allglen" }); i >= 0 {
		return gauge{int64(symbols[i].Value)}, nil
	}
	return gauge{}, errors.Join(fmt.Errorf("%s has no symbol runtime.allglen", path), err)
}

// read gives zero for what it cannot see, which judge refuses.
func (g gauge) read(pid int) reading {
	var resident int64
	for _, p := range process.Describe(slices.Values([]int{pid})) {
		resident = p.Resident
	}
	descriptors, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	var count [8]byte
	if memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", pid)); err == nil {
		defer memory.Close()
		_, _ = memory.ReadAt(count[:], g.goroutines)
	}
	return reading{float64(resident) / 1e6, float64(len(descriptors)), float64(binary.NativeEndian.Uint64(count[:]))}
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
