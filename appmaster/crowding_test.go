package appmaster

import (
	"context"
	"math"
	"strings"
	"syscall"
	"testing"
	"time"

	"tony/conf"
	"tony/internal/api"
)

func TestHeartbeatsLengthenWithinTheJobsDeadlines(t *testing.T) {
	const s = time.Second
	for _, c := range []struct {
		tasks                          int
		interval, deadline, hang, want time.Duration
	}{
		{1000, s, 25 * s, 0, s},
		{3000, s, 25 * s, 0, 3 * s},
		{10_000, s, 25 * s, 0, 25 * s / 4},
		{10_000, s, 100 * s, 0, 10 * s},
		{10_000, s, 25 * s, 20 * s, 2 * s},
		{10_000, s, 3 * s, 0, s},
		{10_000, 20 * s, 500 * s, 0, 20 * s},
	} {
		job := conf.Job{Roles: []conf.Role{{Instances: c.tasks}}, HeartbeatInterval: c.interval, HeartbeatDeadline: c.deadline, HangTimeout: c.hang}
		if got := heartbeatInterval(job); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestAJobThatItsMasterHasNoFilesForIsRefused(t *testing.T) {
	if err := checkOpenFiles(2); err != nil {
		t.Error(err)
	}
	if err := checkOpenFiles(math.MaxInt32); err == nil || !strings.Contains(err.Error(), "ulimit -n") {
		t.Error(err)
	}
}

func TestAJobIsNotScaledPastItsMastersFiles(t *testing.T) {
	var usual syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &usual); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 1024, Max: usual.Max}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &usual) })
	m := &master{plan: api.Plan{Job: conf.Job{Roles: []conf.Role{{Name: "worker", Instances: 2, MinInstances: 1}}}}, saver: newSaver()}
	ended, end := context.WithCancel(t.Context())
	end()
	if err := m.scale(ended, ended, api.Scale{Role: "worker", Instances: 1000}); err == nil || !strings.Contains(err.Error(), "ulimit -n") {
		t.Error(err)
	}
}
