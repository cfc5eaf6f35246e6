package nvidia

import (
	"encoding/json"
	"slices"
	"testing"

	"tony/internal/api"
)

func FuzzOutput(f *testing.F) {
	f.Add([]byte(threeGPUs), "2,GPU-aa")
	f.Add([]byte("# gpu pid type sm\n# Idx # C/G %\n 0 12 C 41\n 1 - - -\n"), "")
	f.Add([]byte("\nGPU 00:1\n    FB Memory Usage\n        Total : 9 MiB\n        Used : 4 MiB\n        Free : 5 MiB\n    BAR1 Memory Usage\n        Used : 1 MiB\n        Free : 1 MiB\n"+
		"    Utilization\n        Gpu : 7 %\n    Processes\n        Process ID : 12\n            Type : C\n            Used GPU Memory : 3 MiB\n\n"), "00:1, GPU-aa, Disabled, H100\n")
	f.Fuzz(func(t *testing.T, output []byte, names string) {
		reported, _ := parseReport(output)
		for _, devices := range [][]Device{reported, parseFigures(output, parseIdentities([]byte(names)))} {
			if _, err := json.Marshal(devices); err != nil {
				t.Fatal(err)
			}
			for i, d := range devices {
				if d.Index != i || d.MemoryBytes < 0 || min(d.Utilization, d.MemoryPercent) < api.Unmeasured || d.MemoryPercent > 100.001 ||
					slices.ContainsFunc(d.Processes, func(p Process) bool { return p.PID < 1 || p.MemoryBytes < api.Unmeasured }) {
					t.Fatalf("device %d is %+v", i, d)
				}
			}
			seen := map[int]bool{}
			for _, d := range Visible(devices, names) {
				if seen[d.Index] {
					t.Fatalf("device %d is visible twice", d.Index)
				}
				seen[d.Index] = true
			}
		}
		loads, _ := ParsePmon(output)
		if _, err := json.Marshal(loads); err != nil || slices.ContainsFunc(loads, func(l Load) bool { return l.Device < 0 || l.PID < 1 || l.Utilization < api.Unmeasured }) {
			t.Fatal(loads, err)
		}
	})
}
