package history

import "tony/internal/api"

// metric names a figure, which is stored as MAX_ and AVG_ before that name.
type metric struct {
	name string
	in   func(*Usage) *Figure
}

var (
	allMetrics = []metric{
		{"MEMORY_BYTES", func(u *Usage) *Figure { return &u.MemoryBytes }},
		{"GPU_UTILIZATION", func(u *Usage) *Figure { return &u.GPUUtilization }},
		{"GPU_FB_MEMORY_USAGE", func(u *Usage) *Figure { return &u.GPUMemory }},
		{"GPU_MAIN_MEMORY_USAGE", func(u *Usage) *Figure { return &u.GPUBAR1 }},
		{"CPU_CORES", func(u *Usage) *Figure { return &u.CPU }},
	}
	// tonYMetrics are in TonY's order, on which its readers may count.
	tonYMetrics = allMetrics[:4]
)

func encodeMetrics(usage *Usage, metrics []metric) []any {
	list := []any{}
	if usage == nil {
		return list
	}
	for _, m := range metrics {
		list = append(list, fields{"name": "MAX_" + m.name, "value": m.in(usage).Max}, fields{"name": "AVG_" + m.name, "value": m.in(usage).Avg})
	}
	return list
}

func decodeMetrics(list []record) *Usage {
	values := map[string]float64{}
	for _, m := range list {
		values[m.text("name")] = m.real("value")
	}
	var usage Usage
	measured := false
	for _, m := range allMetrics {
		figure := Figure{Max: api.Unmeasured, Avg: api.Unmeasured}
		if peak, given := values["MAX_"+m.name]; given && peak >= 0 {
			figure, measured = Figure{Max: peak, Avg: values["AVG_"+m.name]}, true
		}
		*m.in(&usage) = figure
	}
	if !measured {
		return nil
	}
	return &usage
}
