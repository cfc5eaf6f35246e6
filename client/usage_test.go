package client

import (
	"os"
	"strings"
	"testing"
	"time"

	"tony/history"
	"tony/internal/fixtures"
)

func measuredRun(length time.Duration, gigabytes, cores, busy float64) history.Run {
	began := time.Unix(1_700_000_000, 0)
	usage := history.Usage{
		MemoryBytes: history.Figure{Max: gigabytes * (1 << 30)}, CPU: history.Figure{Max: cores, Avg: cores}, GPUUtilization: history.Figure{Max: busy, Avg: busy},
	}
	return history.Run{Task: history.Task{Role: "worker", Usage: &usage}, GPUs: 2, Placed: began, Started: began, Finished: began.Add(length)}
}

func jobOf(state string, runs ...history.Run) history.Job {
	return history.Job{State: state, Runs: runs, Roles: []history.Role{{Name: "worker", Instances: 1, MemoryMB: 16 << 10, VCores: 8, GPUs: 2}}}
}

func TestUsageCountsEveryRunByItsLength(t *testing.T) {
	unmeasured := measuredRun(time.Hour, 0, 0, 0)
	unmeasured.Usage = nil
	u := usageOf(jobOf(Succeeded, measuredRun(time.Hour, 12, 8, 20), measuredRun(3*time.Hour, 8, 4, 100), unmeasured), false)
	if used := u.Roles[0].Used; u.GPUHours != 10 || used.MemoryBytes.Max != 12<<30 || used.CPU != (history.Figure{Max: 8, Avg: 5}) || used.GPUUtilization.Avg != 80 {
		t.Errorf("got %+v", u)
	}
	if u := usageOf(jobOf(Succeeded, unmeasured), false); u != nil {
		t.Errorf("without figures, got %+v", u)
	}
}

func TestAdviceIsRare(t *testing.T) {
	for name, c := range map[string]struct {
		job   history.Job
		local bool
		want  string
	}{
		"well sized":     {jobOf(Succeeded, measuredRun(time.Hour, 8, 4, 80)), false, ""},
		"too short":      {jobOf(Succeeded, measuredRun(time.Minute, 1, 1, 1)), false, ""},
		"failed":         {jobOf(Failed, measuredRun(time.Hour, 1, 1, 1)), false, ""},
		"local":          {jobOf(Succeeded, measuredRun(time.Hour, 1, 1, 1)), true, ""},
		"near the limit": {jobOf(Failed, measuredRun(time.Minute, 15, 1, 1)), false, "tony.worker.memory=23g"},
		"idle GPUs":      {jobOf(Succeeded, measuredRun(time.Hour, 1, 1, 5)), false, "tony.worker.gpus"},
		"spare memory":   {jobOf(Succeeded, measuredRun(time.Hour, 3, 1, 80)), false, "tony.worker.memory=5g"},
		"spare cores":    {jobOf(Succeeded, measuredRun(time.Hour, 8, 1.5, 80)), false, "tony.worker.vcores=3"},
	} {
		if got := usageOf(c.job, c.local).Advice; !strings.HasSuffix(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: the advice is %q", name, got)
		}
	}
}

func TestUsageOfAJobOfTonYs(t *testing.T) {
	job, err := history.Read(os.DirFS(fixtures.Path(t, "tony-0.5.3/intermediate/application_1798184098817_0028")))
	if err != nil {
		t.Fatal(err)
	}
	u := usageOf(job, false)
	if u == nil || u.Roles[0].MemoryMB == 0 || u.Roles[0].Used.MemoryBytes.Max < 1<<20 || u.Roles[0].Used.CPU.Measured() {
		t.Errorf("got %+v", u)
	}
}

func TestAdviceAllowsForWhatIsLentAndBorrowed(t *testing.T) {
	run := history.Run{Task: history.Task{Role: "worker", Usage: &history.Usage{MemoryBytes: history.Figure{Max: 5 << 30}}}, Placed: time.Unix(1, 0), Finished: time.Unix(3601, 0)}
	job := history.Job{State: Succeeded, Runs: []history.Run{run}, Roles: []history.Role{{Name: "worker", Instances: 1, MemoryMB: 4 << 10, LendMB: 2 << 10, GPUs: 1}}}
	const want = "worker reached 125% of its memory, and what it takes of the 2g that it lends is not safe from a guest; try tony.worker.memory=8g"
	if got := usageOf(job, false).Advice; got != want {
		t.Error(got)
	}
	job.BorrowedFrom, job.Roles[0].MemoryMB, job.Roles[0].LendMB = "application_1_0001", 8<<10, 0
	if got := usageOf(job, false).Advice; got != "" {
		t.Errorf("a borrower is blamed for its lender's GPUs: %s", got)
	}
}
