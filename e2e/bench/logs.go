package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"tony/e2e/lab"
	"tony/internal/api"
	"tony/internal/watch"
)

const (
	floodLine  = 100
	floodBytes = 1_000_000_000
	// floodScript prints numbered lines, a thousand at a time, between two notes of the time.
	floodScript = `import sys, time
def note(name): open(sys.argv[1] + name, "w").write(str(time.time_ns()))
note("/began")
for block in range(int(sys.argv[2]) // 100_000):
    sys.stdout.buffer.write(b"%099d\n" % block * 1000)
note("/ended")`
)

// flood is one run of a task that prints a gigabyte. Times are in seconds.
type flood struct{ task, job, masterMB float64 }

var watchers = []string{"nobody", "submit", "logs -f"}

// benchLogs compares a task that floods its output with and without someone watching.
func benchLogs(ctx context.Context, cluster *lab.Cluster, rounds int) error {
	binary, err := lab.Build(cluster.Dir)
	if err != nil {
		return err
	}
	tony := func(ctx context.Context, args ...string) *exec.Cmd { return tonyCommand(ctx, cluster, binary, args...) }
	runs := map[string][]flood{}
	for round := -1; round < rounds; round++ {
		for _, i := range rand.Perm(len(watchers)) {
			watcher := watchers[i]
			size := floodBytes
			if round < 0 {
				size /= 100 // it warms the daemons, and shows the master's memory without a flood
			}
			f, err := runFlood(ctx, cluster, tony, watcher, size)
			if err != nil {
				return fmt.Errorf("watched by %s: %w", watcher, err)
			}
			fmt.Fprintf(os.Stderr, "round %d, watched by %s: %+v\n", round+1, watcher, f)
			runs[watcher] = append(runs[watcher], f)
		}
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "Watched by\ttask, s\tratio\tto the job's end, s\tratio\tmaster's peak, MB\tthe same with 10 MB\n")
	task, job := func(f flood) float64 { return f.task }, func(f flood) float64 { return f.job }
	for _, watcher := range watchers {
		measured, alone := runs[watcher][1:], runs[watchers[0]][1:]
		fmt.Fprintf(table, "%s\t%s\t%.2f\t%s\t%.2f\t%s\t%.2f\n", watcher,
			spreadOf(measured, task), spreadOf(measured, task).median/spreadOf(alone, task).median,
			spreadOf(measured, job), spreadOf(measured, job).median/spreadOf(alone, job).median,
			spreadOf(measured, func(f flood) float64 { return f.masterMB }), runs[watcher][0].masterMB)
	}
	fmt.Fprintln(table, "Every stored log was whole. The target for the task's ratio is 1.2.")
	return table.Flush()
}

func runFlood(ctx context.Context, cluster *lab.Cluster, tony func(context.Context, ...string) *exec.Cmd, watcher string, size int) (f flood, err error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	dir, err := os.MkdirTemp(cluster.Dir, "run-")
	if err != nil {
		return f, err
	}
	syscall.Sync() // or this run would pay for writing out the last one's log
	peak := make(chan float64, 1)
	running, ended := context.WithCancel(ctx)
	defer ended()
	go func() {
		var most float64
		for watch.Sleep(running, 500*time.Millisecond) == nil {
			most = max(most, masterMB(cluster))
		}
		peak <- most
	}()
	submit := tony(ctx, "submit", "--workers", "1", "--detach="+fmt.Sprint(watcher != "submit"), "--", "python3", "-c", floodScript, dir, fmt.Sprint(size))
	var said bytes.Buffer
	submit.Stderr = &said
	if err := submit.Run(); err != nil {
		return f, fmt.Errorf("%w\n%s", err, &said)
	}
	id, _, _ := strings.Cut(said.String(), "\n")
	if watcher == "logs -f" {
		err = tony(ctx, "logs", "-f", id).Run()
	}
	if err != nil {
		return f, err
	}
	finished, err := awaitEnd(tony(ctx, "wait", "--json", id))
	if ended(); err != nil {
		return f, err
	}
	began := readTimes(filepath.Join(dir, "began"))[0]
	f = flood{readTimes(filepath.Join(dir, "ended"))[0].Sub(began).Seconds(), finished.Sub(began).Seconds(), <-peak}
	return f, checkWhole(cluster, id, size)
}

func awaitEnd(wait *exec.Cmd) (time.Time, error) {
	var status struct{ Finished time.Time }
	out, err := wait.Output()
	if err == nil {
		err = json.Unmarshal(out, &status)
	}
	return status.Finished, err
}

// checkWhole compares the log with what the task printed, and then frees its room.
func checkWhole(cluster *lab.Cluster, id string, size int) error {
	want, got := crc32.NewIEEE(), crc32.NewIEEE()
	for block := range size / (1000 * floodLine) {
		_, _ = io.WriteString(want, strings.Repeat(fmt.Sprintf("%099d\n", block), 1000))
	}
	stored, _ := filepath.Glob(filepath.Join(cluster.Dir, "data/node*/log", id))
	for _, dir := range stored {
		logs, _ := filepath.Glob(filepath.Join(dir, "*", api.StdoutLog))
		for _, path := range logs {
			file, err := os.Open(path)
			if err != nil {
				return err
			}
			_, _ = io.Copy(got, file) // a failure shows in the sum
			_ = file.Close()
		}
	}
	if !bytes.Equal(got.Sum(nil), want.Sum(nil)) {
		return errors.New("the stored log is not what the task printed")
	}
	for _, dir := range stored {
		_ = os.RemoveAll(dir)
	}
	return nil
}
