//go:build scale

package e2e

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"tony/e2e/lab"
)

var realContainers = flag.Int("containers", 300, "how many workers TestScaleRealContainers runs")

func TestScaleRealContainers(t *testing.T) {
	// A container must be this large for its executor's address space, though it uses little of it.
	const containerMB = 768
	workers := *realContainers
	eachNode := workers/2 + 2
	s := startSite(t, lab.Options{Settings: map[string]string{
		"yarn.nodemanager.resource.memory.enforced": "false", // or Hadoop 3.4 skips both checks
		"yarn.nodemanager.pmem-check-enabled":       "true",
		"yarn.nodemanager.vmem-check-enabled":       "true",
		"yarn.scheduler.minimum-allocation-mb":      "256",
		"yarn.scheduler.maximum-allocation-mb":      strconv.Itoa(2 * containerMB),
		"yarn.scheduler.maximum-allocation-vcores":  "1",
		"yarn.nodemanager.resource.memory-mb":       strconv.Itoa(eachNode * containerMB),
		"yarn.nodemanager.resource.cpu-vcores":      strconv.Itoa(eachNode),

		"yarn.scheduler.capacity.per-node-heartbeat.maximum-offswitch-assignments": "100",
	}})
	u := s.as(t, "alice")
	u.extraTime = time.Duration(workers) * time.Second

	// Each task waits on its attempt's pipe, which costs no CPU, until the test closes that.
	dir := t.TempDir()
	var gates []*os.File
	for attempt := range 2 {
		path := filepath.Join(dir, strconv.Itoa(attempt))
		check(t, syscall.Mkfifo(path, 0o666))
		gate, err := os.OpenFile(path, os.O_RDWR, 0)
		check(t, err)
		defer gate.Close()
		gates = append(gates, gate)
	}
	began := time.Now()
	job := u.start("submit", "--workers", strconv.Itoa(workers), "--memory", fmt.Sprint(containerMB, "m"), "--framework", "pytorch",
		"--conf", "tony.am.memory=256m", "--conf", "tony.am.retry-count=1", "--conf", "tony.application.fault-retries=0",
		"--executes", `exec 3<`+dir+`/$ATTEMPT_NUMBER; echo "up in attempt $ATTEMPT_NUMBER"; read -u 3
			case $ATTEMPT_NUMBER:$TASK_INDEX in 0:0) exit 3;; 0:*) exec sleep 3600;; esac; exit 0`)
	for attempt, gate := range gates {
		line := fmt.Sprintf("] up in attempt %d\n", attempt)
		if _, up := job.stdout.Wait(job.running, func(out []byte) bool { return strings.Count(string(out), line) == workers }); !up {
			job.fail("only %d of %d workers ran in attempt %d", strings.Count(job.stdout.String(), line), workers, attempt)
		}
		t.Logf("all %d workers run in attempt %d after %s", workers, attempt, time.Since(began).Round(100*time.Millisecond))
		time.Sleep(7 * time.Second) // a node checks its containers' memory every 3 s
		began = time.Now()
		check(t, gate.Close())
	}
	job.exits(0).says("tony.am.memory .* is raised from 256m")
	t.Logf("the job ends after %s", time.Since(began).Round(100*time.Millisecond))

	status := u.status(job.id())
	containers := map[string]bool{}
	for _, task := range status.Tasks {
		if containers[task.Container] = true; task.Status != "SUCCEEDED" {
			t.Errorf("%s:%d is %s", task.Role, task.Index, task.Status)
		}
	}
	// With no retry for faults, a container that was killed or declared dead would have ended the job, or taken the one restart.
	if len(containers) != workers || len(status.Restarts) != 1 || len(status.Replacements) > 0 || !strings.Contains(job.stderr.String(), "exited with code 3") {
		job.fail("history has %d containers, the restarts %+v, and the masters %+v", len(containers), status.Restarts, status.Replacements)
	}
	leavesNothing(t, job.id())
}
