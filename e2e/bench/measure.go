package main

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"tony/e2e/lab"
	"tony/internal/watch"
)

// idleTime passes between the launch and the reading of memory.
const idleTime = 5 * time.Second

// taskScript notes when it starts. The chief then waits for a line on a pipe, notes the time, and fails.
const taskScript = `date +%%s%%N >%[1]s/started.$CONTAINER_ID
if %[2]s; then read -r _ <%[1]s/fail; date +%%s%%N >%[1]s/failed; exit 3; fi
exec sleep 600`

// sample is one run. Times are in seconds, and a megabyte is a million bytes.
type sample struct{ launch, failure, masterMB, executorMB float64 }

func measure(ctx context.Context, cluster *lab.Cluster, l launcher) (s sample, err error) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	dir, err := os.MkdirTemp(cluster.Dir, "run-")
	if err != nil {
		return s, err
	}
	if err := syscall.Mkfifo(filepath.Join(dir, "fail"), 0o600); err != nil {
		return s, err
	}
	cmd := l.command(ctx, fmt.Sprintf(taskScript, dir, l.isChief))
	var log bytes.Buffer
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &log, &log, time.Second
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return s, err
	}
	var exitedAt time.Time
	running, exited := context.WithCancel(ctx)
	defer exited()
	done := make(chan struct{})
	go func() {
		_ = cmd.Wait() // the job is meant to fail
		exitedAt = time.Now()
		exited()
		close(done)
	}()

	var starts []time.Time
	for ; len(starts) < 2; starts = readTimes(filepath.Join(dir, "started.*")) {
		if watch.Sleep(running, 200*time.Millisecond) != nil {
			<-done
			return s, fmt.Errorf("the workers did not start:\n%s", &log)
		}
	}
	s.launch = slices.MaxFunc(starts, time.Time.Compare).Sub(began).Seconds()
	time.Sleep(idleTime + rand.N(time.Second)) // the failure too falls anywhere between two heartbeats
	s.masterMB, s.executorMB = residentMemory(cluster)

	pipe, err := os.OpenFile(filepath.Join(dir, "fail"), os.O_WRONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return s, fmt.Errorf("the chief is not waiting: %w", err)
	}
	_ = pipe.Close() // which ends the chief's read
	<-done
	failed := readTimes(filepath.Join(dir, "failed"))
	if len(failed) == 0 || ctx.Err() != nil {
		return s, fmt.Errorf("the job did not end with its chief:\n%s", &log)
	}
	s.failure = exitedAt.Sub(failed[0]).Seconds()
	return s, nil
}

func readTimes(pattern string) (times []time.Time) {
	paths, _ := filepath.Glob(pattern)
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		if nanos, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil {
			times = append(times, time.Unix(0, nanos))
		}
	}
	return times
}

// residentMemory returns the master's, and the larger executor's together with its watchdog's.
func residentMemory(cluster *lab.Cluster) (master, executor float64) {
	executors := map[int]float64{}
	for _, p := range cluster.Processes() {
		switch words := lab.CommandLine(p.PID); {
		case len(words) < 2:
		case words[1] == "appmaster" || filepath.Base(words[0]) == "java":
			master += residentMB(p.PID)
		case words[1] == "executor":
			executors[p.PID] += residentMB(p.PID)
		case slices.Contains(words, "watchdog"):
			executors[p.Parent] += residentMB(p.PID)
		}
	}
	for _, mb := range executors {
		executor = max(executor, mb)
	}
	return master, executor
}

func residentMB(pid int) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "VmRSS:")
	var kib float64
	_, _ = fmt.Sscan(rest, &kib) // a process that has ended holds nothing
	return kib * 1024 / 1e6
}
