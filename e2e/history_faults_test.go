//go:build faults

package e2e

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"tony/conf"
	"tony/e2e/lab"
	"tony/history"
	"tony/internal/api"
	"tony/internal/fixtures"
	"tony/internal/store"
)

// holdsOneHistory returns a finished job, whose folder must hold its files and no other.
func holdsOneHistory(t *testing.T, dir store.Path) history.Job {
	t.Helper()
	entries, err := dir.ReadDir(".")
	check(t, err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	job, err := history.Read(dir)
	if err != nil || job.Damage != nil || !regexp.MustCompile(`^\S+\.jhist details-v1\.avro tony-final\.xml( usage-v1\.avro)?$`).MatchString(strings.Join(names, " ")) {
		t.Fatalf("the folder holds %v: %v, %v", names, err, job.Damage)
	}
	return job
}

func TestFaultsHistoryIsMendedAfterEachOutage(t *testing.T) {
	s, gates := startSite(t, lab.Options{OneNode: true}), t.TempDir()
	u, root := s.as(t, "alice"), s.path(t, "/closed")
	check(t, root.MkdirAll(0o755))
	job := u.start("submit", "--workers", "4", "--memory", "256m", "--conf", "tony.history.location=/closed",
		"--executes", "echo up; until [ -e "+gates+"/$TASK_INDEX ]; do sleep 0.1; done; echo done $TASK_INDEX")
	dir := s.path(t, history.JobDir("/closed", job.id()))
	finish := func(index int) {
		check(t, os.WriteFile(filepath.Join(gates, fmt.Sprint(index)), nil, 0o644))
		job.prints(fmt.Sprint("done ", index))
	}
	catchesUp := func(after string, succeeded int) {
		began := time.Now()
		eventually(t, "the history is whole after "+after, func() bool {
			recorded, err := history.Read(dir)
			_, unread := history.ReadSeries(dir)
			return err == nil && unread == nil && len(recorded.Runs) == 4 && strings.Count(fmt.Sprint(recorded.Tasks), api.StateSucceeded) == succeeded
		})
		t.Logf("whole %.1f s after %s", time.Since(began).Seconds(), after)
	}

	job.says("runs without history")
	job.prints("up")
	s.run(t, "fs.FsShell -chmod 777 /closed")
	catchesUp("it could not be created", 0)
	job.says("history is whole again")

	s.run(t, "hdfs.tools.DFSAdmin -safemode enter")
	finish(3)
	s.run(t, "hdfs.tools.DFSAdmin -safemode leave")
	catchesUp("safe mode", 1)

	check(t, s.Kill(lab.NameNode))
	finish(2)
	check(t, s.Revive(lab.NameNode))
	check(t, s.AwaitReady(t.Context()))
	catchesUp("the NameNode's restart", 2)

	check(t, s.Restart(t.Context(), lab.DataNode))
	catchesUp("the DataNode's restart under idle files", 2)

	check(t, s.Kill(lab.DataNode))
	finish(1)
	job.says("history is behind")
	check(t, s.Revive(lab.DataNode))
	check(t, s.AwaitReady(t.Context()))
	catchesUp("an outage of every DataNode", 3)

	finish(0)
	job.exits(0)
	if recorded := holdsOneHistory(t, dir); recorded.State != api.StateSucceeded || len(recorded.Runs) != 4 || len(recorded.Restarts) > 0 {
		t.Errorf("%+v", recorded)
	}
}

func TestFaultsHistoryIsOneRecordAcrossMasters(t *testing.T) {
	s, gates := startSite(t, lab.Options{OneNode: true, Settings: map[string]string{"yarn.resourcemanager.am.max-attempts": "3"}}), t.TempDir()
	u := s.as(t, "alice")
	open := func(gate string) { check(t, os.WriteFile(filepath.Join(gates, gate), nil, 0o644)) }
	job := u.start("submit", "--workers", "3", "--memory", "256m", "--gpus", "1", "--conf", "tony.am.retry-count=1", "--conf", "tony.application.on-worker-failure=fail",
		"--conf", "tony.worker.min-instances=2", "--conf", "tony.task.metrics-interval-ms=200",
		"--executes", "echo up $TASK_INDEX of $TASK_NUM; cd "+gates+"; until [ -e $TASK_INDEX ]; do rm crash$TASK_INDEX 2>/dev/null && exit 3; sleep 0.1; done")
	id := job.id()
	job.prints("up")
	shows := func(want string, restarts, replacements int) {
		t.Helper()
		eventually(t, "the status is "+want, func() bool {
			now := u.status(id)
			return outline(now) == want && len(now.Restarts) == restarts && len(now.Replacements) == replacements
		})
	}
	const three = "RUNNING: worker:0 RUNNING, worker:1 RUNNING, worker:2 RUNNING"
	eventually(t, "all three run", func() bool { return outline(u.status(id)) == three })
	grown, dir := len(u.status(id).Restarts), s.path(t, u.status(id).History)
	first, err := history.Read(dir)
	check(t, err)
	eventually(t, "there is a point to chart", func() bool {
		series, _ := history.ReadSeries(dir)
		return len(series) > 0
	})
	open("crash1")
	shows(three, grown+1, 0)
	signalMaster(t, id, syscall.SIGKILL)
	shows(three, grown+1, 1)

	// The node has four GPUs.
	u.run(0, "scale", id, "5")
	u.run(0, "status", id).prints(`worker runs with [34] tasks, below its target of 5`)
	u.run(0, "scale", id, "2")
	eventually(t, "two run", func() bool { return outline(u.status(id)) == "RUNNING: worker:0 RUNNING, worker:1 RUNNING" })
	restarts := len(u.status(id).Restarts)

	// A task ends while there is no master to hear of it.
	signalMaster(t, id, syscall.SIGKILL)
	open("1")
	shows("RUNNING: worker:0 RUNNING, worker:1 SUCCEEDED", restarts, 2)
	open("0")
	job.exits(0)
	status := u.run(0, "status", id)
	status.prints(`(?s)^master: +replaced 2 times\n^training: +\d.*failure +worker:1 .*exited with code 3\n.*master 2 took over.*resize.*master 3 took over`)
	t.Log(status.stdout.String())

	recorded := holdsOneHistory(t, dir)
	series, err := history.ReadSeries(dir)
	if err != nil || !recorded.Started.Equal(first.Started) || len(recorded.Restarts) != restarts || !series[0].Points[0].Time.Before(recorded.Replacements[0].Time) {
		t.Errorf("%+v, %v", recorded, err)
	}
	stays := map[string]bool{}
	for _, run := range recorded.Runs {
		stay := fmt.Sprint(run.Name(), run.Container, run.Epoch)
		if stays[stay] {
			t.Errorf("%s is recorded twice", stay)
		}
		stays[stay] = true
	}

	entries, err := dir.ReadDir(".")
	check(t, err)
	fetch := func(name string) string {
		data, err := fs.ReadFile(dir, name)
		check(t, errors.Join(err, os.WriteFile(filepath.Join(gates, name), data, 0o644)))
		return filepath.Join(gates, name)
	}
	events, details := fetch(entries[0].Name()), fetch(entries[1].Name())
	models, _ := filepath.Glob(fixtures.Path(t, "tony-0.5.3/intermediate/*/*-FAILED.jhist"))
	got := java(t, "testdata/ReadHistory.java", events, models[0])
	if strings.Count(got, "APPLICATION_INITED") != restarts+1 || strings.Count(got, "TASK_STARTED") != len(recorded.Runs) || !strings.Contains(got, `"finishedTasks": 2, "failedTasks": 0`) {
		t.Errorf("with TonY's schema, the events are:\n%s", got)
	}
	if got := java(t, "testdata/ReadHistory.java", details, details); strings.Count(got, "MASTER_REPLACED") != 2 {
		t.Errorf("the details are:\n%s", got)
	}
}

// The former master keeps its files open and its leases fresh, and the DataNode restarts under them, as when their node reboots.
func TestFaultsHistoryIsTakenFromAMasterThatLives(t *testing.T) {
	s := startSite(t, lab.Options{OneNode: true})
	plan := api.Plan{ID: "application_1_0001", User: "u", Job: conf.Job{Name: "n", Roles: []conf.Role{{Name: "worker", Instances: 1}}}}
	began, task := time.UnixMilli(time.Now().UnixMilli()), api.TaskID{Role: "worker"}
	former, err := history.Create(s.path(t, "/history"), plan, began)
	check(t, err)
	check(t, former.Append([]api.Record{{Time: began, Kind: api.JobStarted, Host: "first"}, {Time: began, Kind: api.TaskPlaced, Task: task, Container: "c"}}))
	check(t, former.AppendSeries([]history.Series{{Task: "worker:0", Points: []history.Point{{Time: began}}}}))

	dir := s.path(t, "/history")
	for master := 2; master <= 3; master++ {
		if master == 3 {
			check(t, s.Restart(t.Context(), lab.DataNode))
		}
		var next *history.Writer
		var past history.Past
		asked := time.Now()
		eventually(t, "the past can be read", func() bool {
			next, past, err = history.Claim(s.path(t, "/history"), plan, master, time.Now())
			return err == nil
		})
		t.Logf("master %d had the past after %.1f s", master, time.Since(asked).Seconds())
		if len(past.Records) != master || len(past.Series) != 1 || !past.Started.Equal(began) {
			t.Fatalf("master %d finds %+v", master, past)
		}
		check(t, next.Append(append(past.Records, api.Record{Time: time.Now(), Kind: api.MasterReplaced, Master: master})))
		check(t, next.AppendSeries(past.Series))
		for _, err := range []error{former.Append([]api.Record{{Kind: api.JobEnded, Status: api.StateFailed}}), former.Close(api.StateFailed, time.Now())} {
			if !errors.Is(err, history.ErrReplaced) {
				t.Errorf("master %d is told: %v", master-1, err)
			}
		}
		former = next
	}
	check(t, former.Append([]api.Record{{Time: time.Now(), Kind: api.JobEnded, Status: api.StateSucceeded}}))
	check(t, former.Close(api.StateSucceeded, time.Now()))
	if job := holdsOneHistory(t, dir); job.State != api.StateSucceeded || len(job.Runs) != 1 || len(job.Replacements) != 2 || !job.Started.Equal(began) {
		t.Errorf("%+v", job)
	}
}
