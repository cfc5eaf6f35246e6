package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"tony/e2e/lab"
	"tony/internal/watch"
)

// crashScript notes each start. In the first attempt the second worker waits for a line on a pipe, notes the time, and is killed.
const crashScript = `date +%%s%%N >%[1]s/started.$ATTEMPT_NUMBER.$TASK_INDEX
[ "$ATTEMPT_NUMBER" = 0 ] || exit 0
if [ "$TASK_INDEX" = 1 ]; then read -r _ <%[1]s/fail; date +%%s%%N >%[1]s/failed; kill -KILL $$; fi
exec sleep 600`

// stepScript prints and notes the number and the time of each step.
const stepScript = `step=0
until [ -e %[1]s/stop ]; do sleep 0.1; step=$((step + 1)); echo $step $(date +%%s%%N) | tee -a %[1]s/steps.$TASK_INDEX; done`

const (
	masterDeaths = 5
	// lease is shortened, so that a task that no master had adopted would soon stop.
	lease = 5 * time.Second
	// keptAfter covers a node's heartbeat. Until that has told of a container, YARN ends it with its master.
	keptAfter = 2 * time.Second
)

// recovery holds the samples of restarts, and the steps of the job whose masters died.
type recovery struct {
	restarts             []restart
	steps, lost, delayed int
	stepTime             spread
}

// restart is one run, in seconds.
type restart struct{ launch, again float64 }

func benchRecovery(ctx context.Context, cluster *lab.Cluster, rounds int) error {
	binary, err := lab.Build(cluster.Dir)
	if err != nil {
		return err
	}
	var r recovery
	for round := -2; round < rounds; round++ {
		time.Sleep(time.Second + rand.N(time.Second))
		s, err := measureRestart(ctx, cluster, binary)
		if err != nil {
			return err
		}
		fmt.Fprintf(os.Stderr, "round %d: launch %.2f s, restart %.3f s\n", round+1, s.launch, s.again)
		if round >= 0 {
			r.restarts = append(r.restarts, s)
		}
	}
	if err := r.killMasters(ctx, cluster, binary); err != nil {
		return err
	}
	return r.report()
}

// disturb runs a script in two workers, and calls act while it runs. The job must succeed. The script's notes are in dir.
func disturb(ctx context.Context, cluster *lab.Cluster, binary, script, setting string, act func(running context.Context, dir string) error) (dir string, began time.Time, err error) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	if dir, err = newRunDir(cluster); err != nil {
		return dir, began, err
	}
	// Under the default framework, a job goes on without a worker that has failed.
	cmd := tonyCommand(ctx, cluster, binary, "submit", "--workers", "2", "--framework", "pytorch", "--conf", setting, "--executes", fmt.Sprintf(script, dir))
	var log bytes.Buffer
	cmd.Stderr, cmd.WaitDelay, began = &log, time.Second, time.Now()
	if err := cmd.Start(); err != nil {
		return dir, began, err
	}
	acted := make(chan error, 1)
	go func() {
		err := act(ctx, dir)
		if acted <- err; err != nil {
			cancel()
		}
	}()
	err = cmd.Wait()
	cancel()
	if err = errors.Join(err, <-acted); err != nil {
		return dir, began, fmt.Errorf("the job did not recover: %w\n%s", err, &log)
	}
	return dir, began, nil
}

func awaitFiles(ctx context.Context, pattern string) error {
	for {
		if paths, _ := filepath.Glob(pattern); len(paths) == 2 {
			return nil
		}
		if err := watch.Sleep(ctx, 200*time.Millisecond); err != nil {
			return err
		}
	}
}

func measureRestart(ctx context.Context, cluster *lab.Cluster, binary string) (restart, error) {
	dir, began, err := disturb(ctx, cluster, binary, crashScript, "tony.am.retry-count=1", func(ctx context.Context, dir string) error {
		if err := awaitFiles(ctx, dir+"/started.0.*"); err != nil {
			return err
		}
		time.Sleep(time.Second + rand.N(time.Second)) // the crash falls anywhere between two heartbeats
		pipe, err := os.OpenFile(dir+"/fail", os.O_WRONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return fmt.Errorf("the worker is not waiting: %w", err)
		}
		return pipe.Close()
	})
	if err != nil {
		return restart{}, err
	}
	first, failed, second := readTimes(dir+"/started.0.*"), readTimes(dir+"/failed"), readTimes(dir+"/started.1.*")
	if len(first) != 2 || len(failed) != 1 || len(second) != 2 {
		return restart{}, fmt.Errorf("%d workers started, %d crashed and %d started again", len(first), len(failed), len(second))
	}
	return restart{latest(first).Sub(began).Seconds(), latest(second).Sub(failed[0]).Seconds()}, nil
}

func (r *recovery) killMasters(ctx context.Context, cluster *lab.Cluster, binary string) error {
	missed := fmt.Sprint("tony.task.max-missed-heartbeats=", int(lease.Seconds()))
	var stopped time.Time
	dir, _, err := disturb(ctx, cluster, binary, stepScript, missed, func(ctx context.Context, dir string) error {
		if err := awaitFiles(ctx, dir+"/steps.*"); err != nil {
			return err
		}
		time.Sleep(keptAfter)
		for range masterDeaths {
			time.Sleep(rand.N(time.Second))
			if err := killMaster(cluster); err != nil {
				return err
			}
			if err := watch.Sleep(ctx, lease+time.Second); err != nil {
				return err
			}
		}
		stopped = time.Now()
		return os.WriteFile(dir+"/stop", nil, 0o644)
	})
	if err != nil {
		return err
	}
	var workers []string
	for index := range 2 {
		text, err := os.ReadFile(fmt.Sprint(dir, "/steps.", index))
		if err != nil {
			return err
		}
		workers = append(workers, string(text))
	}
	return r.countSteps(workers, stopped)
}

// countSteps reads the notes of workers that should have gone on until stopped.
func (r *recovery) countSteps(workers []string, stopped time.Time) error {
	var seconds, unfinished []float64
	for _, notes := range workers {
		var reached, previous int64
		for line := range strings.Lines(notes) {
			var step, nanos int64
			if _, err := fmt.Sscan(line, &step, &nanos); err != nil {
				return err
			}
			if step <= reached {
				r.lost++
			}
			if previous > 0 {
				seconds = append(seconds, float64(nanos-previous)/1e9)
			}
			reached, previous = max(reached, step), nanos
		}
		unfinished = append(unfinished, stopped.Sub(time.Unix(0, previous)).Seconds())
	}
	r.steps, r.stepTime = len(seconds), spreadOf(seconds, func(s float64) float64 { return s })
	r.delayed = len(slices.DeleteFunc(append(seconds, unfinished...), func(s float64) bool { return s <= 2*r.stepTime.median }))
	return nil
}

func killMaster(cluster *lab.Cluster) error {
	for _, p := range cluster.Processes() {
		if lab.FirstArgument(p.PID) == "appmaster" {
			return syscall.Kill(p.PID, syscall.SIGKILL)
		}
	}
	return errors.New("there is no master to kill")
}

func (r recovery) report() error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	again, launch := spreadOf(r.restarts, func(s restart) float64 { return s.again }), spreadOf(r.restarts, func(s restart) float64 { return s.launch })
	ratio := again.median / launch.median
	fmt.Fprintf(table, "Median of %d runs\trestart\tlaunch\tratio\ttarget\n", len(r.restarts))
	fmt.Fprintf(table, "Crash to both workers running, s\t%s\t%s\t%.3f\t1/4: %s\n", again, launch, ratio, verdict(ratio, 0.25))
	fmt.Fprintf(table, "\n%d deaths of the master\ta step, s\tlost\tdelayed\ttarget\n", masterDeaths)
	fmt.Fprintf(table, "%d steps\t%s\t%d\t%d\tnone: %s\n", r.steps, r.stepTime, r.lost, r.delayed, verdict(float64(r.lost+r.delayed), 0))
	return table.Flush()
}
