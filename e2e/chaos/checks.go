package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"tony/client"
	"tony/e2e/lab"
	"tony/history"
	"tony/internal/api"
	"tony/internal/watch"
)

func (t *trial) readHistory(ctx context.Context) (history.Job, error) {
	var status client.Status
	out, err := t.run(ctx, "status", "--json", t.id)
	if err == nil {
		err = json.Unmarshal([]byte(out), &status)
	}
	if err != nil {
		return history.Job{}, err
	}
	stores := t.cluster.Stores()
	defer stores.Close()
	dir, err := stores.Resolve(status.History)
	if err != nil {
		return history.Job{}, err
	}
	return history.Read(dir)
}

// explains reports whether a fault should lead to restarts with these causes. This job has
// retries to spare, but by default one that is charged to it would be its end.
func (k kind) explains(causes []api.RestartCause) bool {
	if k.effect == unnoticed {
		return len(causes) == 0
	}
	charged := func(c api.RestartCause) bool { return c == api.ByFailure || c == api.ByHang }
	return slices.Contains(causes, k.cause) && (charged(k.cause) || !slices.ContainsFunc(causes, charged))
}

// checkHistory sets the record against what the monitor saw.
func (t *trial) checkHistory(ctx context.Context) error {
	job, err := t.readHistory(ctx)
	if err != nil {
		return err
	}
	training := job.Training(job.Finished)
	if job.State != client.Succeeded || job.Damage != nil || training == nil {
		return fmt.Errorf("history says %s, with damage %w and training %v", job.State, job.Damage, training)
	}
	fmt.Printf("History has %d restarts and %d replaced masters, and %.0f%% of the held time spent training.\n", len(job.Restarts), len(job.Replacements), 100*training.Share)
	var problems []error
	for _, attempt := range slices.Sorted(maps.Keys(t.current().reached)) {
		if attempt != "0" && !slices.ContainsFunc(job.Restarts, func(r history.Restart) bool { return fmt.Sprint(r.Epoch) == attempt }) {
			problems = append(problems, fmt.Errorf("ranks ran as attempt %s, and history has no such restart", attempt))
		}
	}
	for i, o := range t.outcomes {
		var causes []api.RestartCause
		for _, r := range job.Restarts {
			if r.Time.After(o.began) && r.Time.Before(o.repaired) {
				causes = append(causes, api.RestartCause(r.Cause))
			}
		}
		if !o.explains(causes) {
			problems = append(problems, fmt.Errorf("for fault %d, %s, history has restarts by %q", i+1, o.name, causes))
		}
	}
	// Faults of nodes may have taken more.
	if len(job.Replacements) < t.mastersKilled {
		problems = append(problems, fmt.Errorf("%d masters were killed, and history replaces %d", t.mastersKilled, len(job.Replacements)))
	}
	return errors.Join(problems...)
}

func checkNothingLeft(ctx context.Context, cluster *lab.Cluster) error {
	for began := time.Now(); ; {
		var answer struct {
			ClusterMetrics struct{ ContainersAllocated, ContainersReserved, ContainersPending int }
		}
		if err := lab.GetJSON(ctx, cluster.WebURL+"/ws/v1/cluster/metrics", &answer); err != nil {
			return err
		}
		var commands [][]string
		for _, p := range cluster.Processes() {
			commands = append(commands, lab.CommandLine(p.PID))
		}
		if m := answer.ClusterMetrics; len(commands)+m.ContainersAllocated+m.ContainersReserved+m.ContainersPending == 0 {
			fmt.Println("No process or container is left.")
			return nil
		}
		if time.Since(began) > 15*time.Second || watch.Sleep(ctx, 200*time.Millisecond) != nil {
			return fmt.Errorf("the job left %+v, and the processes %q", answer.ClusterMetrics, commands)
		}
	}
}

// checkWeights trains the same number of steps undisturbed, and compares the hashes that the script prints.
func checkWeights(ctx context.Context, u *user, id string, steps int) error {
	u.note("training %d steps undisturbed", steps)
	undisturbed, err := u.run(ctx, u.training(fmt.Sprint("--checkpoint undisturbed.pt --steps ", steps))...)
	if err != nil {
		return err
	}
	disturbed, err := u.run(ctx, "logs", id, "worker:0")
	if err != nil {
		return err
	}
	last := regexp.MustCompile(fmt.Sprintf(`saved step %d, weights \w+`, steps))
	if got, want := last.FindString(disturbed), last.FindString(undisturbed); got != want || want == "" {
		return fmt.Errorf("after the faults the job %q, and undisturbed it %q", got, want)
	}
	fmt.Printf("Both with the faults and without them, the job %s.\n", last.FindString(disturbed))
	return nil
}

// keepLogs copies the logs of the daemons, the clients and the containers, and returns where to as an error.
func keepLogs(cluster *lab.Cluster) error {
	dir, err := os.MkdirTemp("", "tony-chaos-")
	if err != nil {
		return err
	}
	for _, pattern := range []string{"*.log", "data/node?/log/*/*/*"} {
		names, _ := fs.Glob(os.DirFS(cluster.Dir), pattern)
		for _, name := range names {
			if to := filepath.Join(dir, name); os.MkdirAll(filepath.Dir(to), 0o755) == nil {
				err = errors.Join(err, os.Link(filepath.Join(cluster.Dir, name), to))
			}
		}
	}
	return errors.Join(fmt.Errorf("the logs are in %s; client.log marks each fault", dir), err)
}
