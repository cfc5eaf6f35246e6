package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"tony/client"
	"tony/conf"
)

// usageRows sets what each of a role's tasks asked for against what it used. It returns nothing
// for nil, which is the Usage of a job that runs or has no figures.
func usageRows(p palette, u *client.Usage) [][]string {
	if u == nil {
		return nil
	}
	names := []string{"ROLE", "TASKS", "MEMORY", "PEAK", "VCORES", "CORES USED"}
	withGPUs := slices.ContainsFunc(u.Roles, func(r client.RoleUsage) bool { return r.GPUs > 0 || r.Used.GPUUtilization.Measured() })
	if withGPUs {
		names = append(names, "GPUS", "GPU BUSY", "GPU MEMORY", "GPU-HOURS")
	}
	rows := [][]string{p.heading(names...)}
	for _, r := range u.Roles {
		memory := ""
		if r.MemoryMB > 0 {
			memory = conf.FormatMemory(r.MemoryMB)
		}
		used := r.Used
		row := []string{
			r.Role, countCell(r.Tasks), memory, peakMemoryCell(r), countCell(r.VCores), figureCell(used.CPU, "%.1f, peak %.1f", used.CPU.Avg, used.CPU.Max),
			countCell(r.GPUs), figureCell(used.GPUUtilization, "%.0f%%", used.GPUUtilization.Avg), figureCell(used.GPUMemory, "peak %.0f%%", used.GPUMemory.Max), hoursCell(r.GPUHours),
		}
		rows = append(rows, row[:len(names)])
	}
	if slices.ContainsFunc(u.Roles, func(r client.RoleUsage) bool { return r.GPUHours > 0 && r.GPUHours < u.GPUHours-0.005 }) {
		rows = append(rows, slices.Concat([]string{"all"}, slices.Repeat([]string{" "}, len(names)-2), []string{hoursCell(u.GPUHours)}))
	}
	if u.Advice != "" {
		rows = append(rows, []string{p.paint(yellow, "advice:") + " " + u.Advice})
	}
	return rows
}

// gpuFacts says what the job has done with its GPUs, and with whom it shares them.
func gpuFacts(s client.Status) (rows [][]string) {
	if n := len(s.GiveBacks); n > 0 {
		rows = append(rows, []string{"gang:", "given back " + conf.Plural(n, "time") + " before it was whole"})
	}
	if s.BorrowedFrom != "" {
		rows = append(rows, []string{"borrows:", "from " + s.BorrowedFrom + ", which is charged for the GPUs"})
	}
	for _, role := range s.Sharing {
		rows = append(rows, []string{"sharing:", role.Name + ": " + role.Arrangement()})
	}
	if t := s.GPUTime; t != nil {
		part := func(hours float64, what string) string {
			return fmt.Sprintf("%s %s (%.0f%%)", cmp.Or(hoursCell(hours), "0"), what, 100*hours/t.Held)
		}
		text := fmt.Sprintf("%s held: %s, %s", hoursCell(t.Held), part(t.Used, "used"), part(t.Idle, "idle"))
		if t.Unmeasured >= 0.005*t.Held {
			text += ", " + part(t.Unmeasured, "not measured")
		}
		rows = append(rows, []string{"GPU-hours:", text})
	}
	if idle := s.IdleGPUs; idle != nil {
		rows = append(rows, []string{"warning:", fmt.Sprintf("%s idle for %s, in %s", conf.Plural(idle.GPUs, "GPU"), conf.FormatSpan(time.Since(idle.Since)), idle.Tasks)})
	}
	return rows
}

func peakMemoryCell(r client.RoleUsage) string {
	mb, text := r.Used.MemoryBytes.Max/(1<<20), byteCount(r.Used.MemoryBytes.Max)
	if r.MemoryMB > 0 {
		text += fmt.Sprintf(" (%.0f%%)", 100*mb/float64(r.MemoryMB))
	}
	return figureCell(r.Used.MemoryBytes, "%s", text)
}
