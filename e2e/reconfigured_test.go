package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"tony/e2e/lab"
)

// The tests in this file restart the ResourceManager, so they are not parallel.

// restartWith edits one of the cluster's files and restarts the ResourceManager.
func restartWith(t *testing.T, file, from, to string) (undo func()) {
	path := filepath.Join(cluster(t).ConfDir, file)
	original, err := os.ReadFile(path)
	check(t, err)
	check(t, os.WriteFile(path, []byte(strings.Replace(string(original), from, to, 1)), 0o644))
	check(t, cluster(t).Restart(t.Context(), lab.ResourceManager))
	return func() { check(t, os.WriteFile(path, original, 0o644)) }
}

func TestClustersThatDoNotCountGPUs(t *testing.T) {
	u := yarnUser(t)
	gate := filepath.Join(t.TempDir(), "done")
	survivor := u.start("submit", "--workers", "1", "--executes", "echo ready; until [ -e "+gate+" ]; do sleep 0.2; done")
	survivor.prints("ready")

	t.Run("the scheduler counts only memory", func(t *testing.T) {
		u := yarnUser(t)
		defer restartWith(t, "capacity-scheduler.xml", "DominantResourceCalculator", "DefaultResourceCalculator")()
		job := u.run(255, "submit", "--workers", "1", "--gpus", "1", "--", "echo", "started")
		if job.says("asked for 2g, 1 vcore, 1 GPU and was granted 2g, 1 vcore on", "DominantResourceCalculator"); job.stdout.String() != "" {
			job.fail("the task ran without its GPU")
		}
		id := u.run(0, "submit", "--workers", "1", "--vcores", "4", "--memory", "1500", "--", "true").id()
		granted := regexp.MustCompile(strings.TrimPrefix(id, "application") + `_01_000002 of capacity <memory:2048, vCores:1`)
		if !granted.MatchString(cluster(t).Log(lab.ResourceManager)) {
			t.Error("the grant was meant to differ from the ask")
		}
	})

	t.Run("the cluster has no GPU type", func(t *testing.T) {
		u, home := newcomer(t)
		defer restartWith(t, "resource-types.xml", "<value>yarn.io/gpu<", "<value><")()
		u.run(1, "submit", "--workers", "1", "--gpus", "1", "--", "true").says("the cluster counts only memory-mb, vcores;")
		if staged := snapshot(t, home); len(staged) > 0 {
			t.Errorf("staged: %v", staged)
		}
		u.run(0, "submit", "--workers", "1", "--", "true")
	})

	check(t, cluster(t).Restart(t.Context(), lab.ResourceManager))
	// This job's master has had to register again after each restart.
	check(t, os.WriteFile(gate, nil, 0o644))
	survivor.exits(0)
}
