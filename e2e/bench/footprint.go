package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"tony/e2e/lab"
)

// footprint is what a process holds, and has used so far.
type footprint struct {
	residentMB float64
	cpu        time.Duration
}

// footprints returns each master's, and each executor's together with its watchdog's, by process id.
func footprints(cluster *lab.Cluster) (masters, executors map[int]footprint) {
	masters, executors = map[int]footprint{}, map[int]footprint{}
	add := func(all map[int]footprint, owner, pid int) {
		all[owner] = footprint{all[owner].residentMB + residentMB(pid), all[owner].cpu + cpuTime(pid)}
	}
	for _, p := range cluster.Processes() {
		switch words := lab.CommandLine(p.PID); {
		case len(words) < 2:
		case words[1] == "appmaster" || filepath.Base(words[0]) == "java":
			add(masters, p.PID, p.PID)
		case words[1] == "executor":
			add(executors, p.PID, p.PID)
		case slices.Contains(words, "watchdog"):
			add(executors, p.Parent, p.PID)
		}
	}
	return masters, executors
}

// masterMB is for a cluster that runs one job.
func masterMB(cluster *lab.Cluster) (mb float64) {
	masters, _ := footprints(cluster)
	for _, master := range masters {
		mb += master.residentMB
	}
	return mb
}

func residentMB(pid int) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "VmRSS:")
	var kib float64
	_, _ = fmt.Sscan(rest, &kib) // a process that has ended holds nothing
	return kib * 1024 / 1e6
}

// cpuTime reads the clock that clock_getcpuclockid names. It counts nanoseconds, where /proc counts hundredths
// of a second, and it includes threads that have ended.
func cpuTime(pid int) time.Duration {
	const scheduled = 2
	var used unix.Timespec
	_ = unix.ClockGettime(int32(^pid<<3|scheduled), &used) // a process that has ended has no clock
	return time.Duration(used.Nano())
}
