package portal

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tony/conf"
	"tony/history"
)

func (s *site) tidy() {
	s.scan(s.t.Context())
	s.move(s.t.Context())
	s.purge(s.t.Context())
}

func TestADeadMastersJobIsShownAndSealed(t *testing.T) {
	for _, readOnly := range []bool{true, false} {
		s := newSite(t, conf.PortalRequest{ReadOnly: readOnly})
		dir := s.write(job{n: 1, user: "alice"})
		s.said[id(1)] = standing{user: "alice"}
		s.scan(t.Context())
		s.lists("", "1 RUNNING")

		s.said[id(1)] = standing{user: "alice", state: "FAILED", finished: time.Now(), diagnostics: "Exit code is 137"}
		s.scan(t.Context())
		var job jobDetail
		if s.decode("jobs/"+id(1), &job); s.lists("", "1 FAILED").Jobs[0].Cause != masterDied || job.Failure.Cause != masterDied+"\nExit code is 137" {
			t.Errorf("%+v", job)
		}
		if got := s.get("bob", "/api/v1/jobs/"+id(1)); strings.Contains(got, "Exit code") {
			t.Errorf("a stranger gets %s", got)
		}
		if left, _ := filepath.Glob(dir + "/*.inprogress"); (len(left) == 1) != readOnly {
			t.Errorf("read-only is %t, and the folder has %s", readOnly, left)
		}
	}
}

func TestARunningJobIsNeverMovedOrDeleted(t *testing.T) {
	s, long := newSite(t, conf.PortalRequest{}, "history.retention-sec=0"), time.Now().Add(-100*day)
	s.write(job{n: 1, user: "u", ended: long})
	s.write(job{n: 2, user: "u", ended: long, state: "FAILED"}) // YARN is starting its second attempt
	s.write(job{n: 3, user: "u", ended: long, shelf: "finished/2020/01/01"})
	s.write(job{n: 4, user: "u", ended: time.Now().Add(-3 * day)}) // it may be another cluster's
	all := []string{"finished/2020/01/01/3", "intermediate/1", "intermediate/2", "intermediate/4"}
	s.outage = errOutage
	s.tidy()
	s.holds(all...)
	s.lists("state=RUNNING", "4 RUNNING, 3 RUNNING, 1 RUNNING")

	s.outage, s.said = nil, map[string]standing{id(1): {user: "u"}, id(2): {user: "u"}, id(3): {user: "u"}}
	s.tidy()
	s.holds(all...)

	clear(s.said)
	s.tidy()
	s.holds("intermediate/4")
	s.lists("", "4 LOST")
}

func TestJobsAreMovedAndDeletedByTheDayInTheZone(t *testing.T) {
	s := newSite(t, conf.PortalRequest{}, "history.retention-sec=864000", "history.finished-dir-timezone=GMT+14")
	year, month, date := time.Now().Add(-10 * day).In(s.config.Zone).Date()
	cutoff := time.Date(year, month, date, 0, 0, 0, 0, s.config.Zone)
	folder := func(t time.Time) string { return "finished/" + t.Format(history.DayLayout) }
	s.write(job{n: 1, user: "a-b.c", state: "SUCCEEDED", ended: cutoff.Add(time.Second)})
	s.write(job{n: 2, user: "u", state: "SUCCEEDED", ended: cutoff.Add(-time.Second)})
	s.write(job{n: 3, user: "u", state: "FAILED", shelf: "finished/2019/01/08", ended: time.Date(2019, 1, 8, 0, 0, 0, 0, time.UTC)})
	s.write(job{n: 4, user: "u", state: "FAILED", ended: cutoff.Add(3 * day)})
	s.put(folder(cutoff.Add(3*day)), "a file where job 4 should go")
	s.put("finished/2018/01/01/notes.txt", "")
	s.tidy()
	s.holds(folder(cutoff)+"/1", "intermediate/4")
	s.lists("", "4 FAILED, 1 SUCCEEDED")
	for path, stays := range map[string]bool{"finished/2019": false, "finished/2018/01/01/notes.txt": true} {
		if _, err := os.Stat(filepath.Join(s.dir, path)); (err == nil) != stays {
			t.Errorf("%s: %v", path, err)
		}
	}
	if got := s.get("bob", "/metrics"); !strings.Contains(got, "\ntony_portal_moved_jobs_total 2\n") || !strings.Contains(got, "\ntony_portal_purged_jobs_total 2\n") {
		t.Error(got)
	}
}
