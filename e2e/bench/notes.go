package main

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"tony/e2e/lab"
)

// newRunDir makes a folder for a run's notes, with the pipe on which its chief waits.
func newRunDir(cluster *lab.Cluster) (string, error) {
	dir, err := os.MkdirTemp(cluster.Dir, "run-")
	if err != nil {
		return "", err
	}
	return dir, syscall.Mkfifo(filepath.Join(dir, "fail"), 0o600)
}

// readTimes returns those that tasks have noted, each in a file of its own.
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

func latest(times []time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
