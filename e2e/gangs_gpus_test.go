//go:build gpus

package e2e

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"tony/client"
	"tony/e2e/lab"
)

// rivals submits two like jobs while a third has every GPU, and returns when each has been granted a part of those.
// The parts need not be halves: if one node is free first, YARN makes a reservation there, which keeps a GPU of the other unused.
func rivals(t *testing.T, u user, workers, gpus int, flags ...string) (jobs []*command) {
	t.Helper()
	blocker := u.hold("--workers 2 --gpus 4")
	for range 2 {
		job := u.start("submit", append(flags, "--workers", fmt.Sprint(workers), "--gpus", fmt.Sprint(gpus), "--executes", "echo attempt $ATTEMPT_NUMBER")...)
		job.says("^tony: page: ")
		t.Cleanup(func() { u.discard(job.id()) })
		u.waitsFor(job.id(), client.ForContainers, "gpus")
		jobs = append(jobs, job)
	}
	u.discard(blocker)
	eventually(t, "each job has a part of its gang", func() bool { return gpusOf(u, jobs[0]) > 0 && gpusOf(u, jobs[1]) > 0 })
	return jobs
}

// gpusOf counts those that a job holds while it waits for more.
func gpusOf(u user, job *command) int {
	if w := u.status(job.id()).Waiting; w != nil && len(w.Has) == 1 {
		return w.Has[0].Count * w.Has[0].GPUs
	}
	return 0
}

func bothFinish(t *testing.T, u user, jobs []*command) {
	t.Helper()
	giveBacks := 0
	for _, job := range jobs {
		job.exits(0)
		s := u.status(job.id())
		if t.Log(job.stderr.String()); len(s.Restarts) > 0 || !strings.Contains(job.stdout.String(), "attempt 0") {
			job.fail("it was restarted")
		}
		if strings.Contains(job.stderr.String(), "giving back") {
			giveBacks++
			job.says(`giving back \d of \d containers after \d+s without another`)
			u.run(0, "logs", job.id(), "worker:0").prints("attempt 0")
		}
	}
	if giveBacks == 0 {
		t.Error("neither job gave anything back")
	}
}

// checkRoomEndsABackOff needs a queue that is guaranteed all the GPUs, since headroom goes no further.
func checkRoomEndsABackOff(t *testing.T, s site, fair bool) {
	rival, gang := "--workers 1 --gpus 1", "--workers 2 --gpus 4"
	if fair { // its headroom has no GPUs
		rival, gang = "--workers 1 --conf tony.worker.memory=32g", "--workers 4 --conf tony.worker.memory=25g"
	}
	t.Run("a job that stands back takes the room when it comes", func(t *testing.T) {
		u := s.as(t, "alice")
		blocker := u.hold(rival)
		job := u.start("submit", strings.Fields(gang+" --conf tony.application.gang-hold-timeout=2s -- true")...)
		job.says(`giving back .* asking again in (1[2-9]s|[2-9]\ds|\dm)`)
		if strings.Contains(job.stderr.String(), "asking again now") {
			job.fail("it saw room while the other job ran")
		}
		u.discard(blocker)
		job.exits(0).says("YARN reports room for the whole gang")
	})
}

func TestGPUsGoToWholeGangs(t *testing.T) {
	settings := limitedQueues()
	maps.Copy(settings, map[string]string{
		"yarn.scheduler.capacity.root.default.ordering-policy": "fair",
		"yarn.resource-types":                 "yarn.io/gpu,fpga",
		"yarn.nodemanager.resource-type.fpga": "1",
	})
	s := startSite(t, lab.Options{Settings: settings})

	t.Run("without give-back two jobs deadlock", func(t *testing.T) {
		u := s.as(t, "alice")
		jobs := rivals(t, u, 6, 1, "--conf", holdForEver)
		time.Sleep(35 * time.Second) // longer than the default hold can be
		for _, job := range jobs {
			u.waitsFor(job.id(), client.ForContainers, "gpus").prints(`has: +[34] worker containers .*\n  needs: +[23] worker containers(?s:.*)next: +it keeps what it has`)
		}
	})
	t.Run("with default settings both finish", func(t *testing.T) {
		u := s.as(t, "alice")
		jobs := rivals(t, u, 6, 1)
		u.waitsFor(jobs[0].id(), client.ForContainers, "gpus").prints(`next: +unless more come, it gives back what it has in \d+s to \d+s`)
		bothFinish(t, u, jobs)
	})
	t.Run("four slots and two jobs of three", func(t *testing.T) {
		u := s.as(t, "alice")
		bothFinish(t, u, rivals(t, u, 3, 2, "--conf", "tony.application.gang-hold-timeout=8s"))
	})
	t.Run("a job that may wait for capacity stands back between tries", func(t *testing.T) {
		u := s.as(t, "alice")
		job := u.start("submit", strings.Fields("--queue narrow --workers 3 --gpus 1 --conf tony.application.gang-hold-timeout=3s --conf "+waitForCapacity+" -- true")...)
		job.says("warning: the job needs 3 GPUs at once", `giving back 2 of 3 containers after \d+s`)
		defer u.discard(job.id())
		u.waitsFor(job.id(), client.ForContainers, "back-off").prints(`gave 2 containers back(?s:.*)next: +it asks again in \d+s`)
	})
	t.Run("what can never fit is refused, and what just fits runs", func(t *testing.T) {
		u := s.as(t, "bob")
		for flags, want := range map[string]string{
			"--workers 3 --gpus 3":                                  "needs 9 GPUs at once, and the whole cluster has 8 GPUs",
			"--workers 3 --gpus 1 --queue narrow":                   "narrow may never use more than 2 GPUs",
			"--workers 4 --gpus 1 --queue shared":                   "shared grants one user nothing more beyond 2 GPUs",
			"--workers 3 --conf tony.worker.yarn-resource.fpga=1":   "needs 3 of fpga at once, and the whole cluster has 2 of fpga",
			"--workers 1 --conf tony.worker.yarn-resource.fpga=2":   "asks for 2 of fpga, and the largest node has 1 of fpga",
			"--workers 1 --conf tony.worker.yarn-resource.abacus=1": "the cluster counts only .*fpga",
		} {
			refused := u.run(1, "submit", strings.Fields(flags+" -- true")...)
			t.Log(refused.stderr.String())
			refused.says(want)
		}
		u.run(0, "submit", "--queue", "narrow", "--workers", "2", "--gpus", "1", "--", "true")
		u.run(0, "submit", "--queue", "shared", "--workers", "3", "--gpus", "1", "--", "true")
	})
	t.Run("status names a custom resource that is short", func(t *testing.T) {
		u := s.as(t, "bob")
		const flags = "--workers 2 --conf tony.worker.yarn-resource.fpga=1"
		u.hold(flags)
		u.waitsFor(u.idle(flags), client.ForContainers, "yarn-resource").prints(`worker needs 2 of fpga more, and 0 of fpga are free`)
	})
}
