package conf

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// atSite writes a tony-site.xml with KEY=VALUE settings under "tony.".
func atSite(t *testing.T, settings string) {
	t.Helper()
	dir := t.TempDir()
	t.Setenv("TONY_CONF_DIR", dir)
	if err := os.WriteFile(filepath.Join(dir, siteFile), MarshalXML(request(strings.Fields(settings)...).Settings[1:]), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestNothingLiftsTheSitesCaps(t *testing.T) {
	atSite(t, "task.max-total-gpus=${tony.quota} quota=4 task.max-total-memory=8g")
	final := request("worker.gpus=5")
	final.Properties = []Property{{Name: "tony.task.max-total-gpus", Value: "9", Final: true}, {Name: "tony.quota", Value: "9", Final: true}}
	notebook := request("am.gpus=5")
	notebook.Notebook = &Notebook{}
	for name, r := range map[string]Request{
		"a flag":          request("worker.gpus=5", "task.max-total-gpus=9"),
		"an empty flag":   request("worker.gpus=5", "task.max-total-gpus="),
		"a reference":     request("worker.gpus=5", "quota=9"),
		"a final key":     final,
		"the master":      request("worker.gpus=4", "am.gpus=1"),
		"a lone command":  request("worker.instances=0", "am.gpus=5"),
		"preprocessing":   request("worker.gpus=4", "am.gpus=1", "application.enable-preprocess=true"),
		"a notebook":      notebook,
		"memory for loan": request("worker.memory=6g", "worker.lend-memory=3g"),
	} {
		if _, err := Load(nil, r); err == nil || !strings.Contains(err.Error(), siteFile+"): the job asks for") {
			t.Errorf("with %s: %v", name, err)
		}
	}
	same(t, load(t, request("worker.gpus=4", "evaluator.instances=1", "evaluator.gpus=4", "evaluator.colocate-with=worker")).HeldGPUs(), 4)
	same(t, load(t, request("worker.gpus=8", "application.borrow=application_1_0001")).HeldGPUs(), 0)

	elastic := load(t, request("worker.gpus=1", "am.gpus=2", "worker.min-instances=1", "application.framework=pytorch"))
	if fits, over := elastic.CheckScale("worker", 2), elastic.CheckScale("worker", 3); fits != nil || over == nil {
		t.Error(fits, over)
	}
}

func TestAJobCanOnlyTightenTheSitesPolicy(t *testing.T) {
	atSite(t, "idle-gpus.stop-after=${tony.limit} limit=2h user.max-total-gpus=8")
	sites := GPUPolicy{IdlePercent: 5, WarnAfter: 30 * time.Minute, StopAfter: 2 * time.Hour, UserCap: 8}
	for _, setting := range strings.Fields(`idle-gpus.stop-after=3h idle-gpus.stop-after=off idle-gpus.stop-after= limit=0
		idle-gpus.below-percent=1 user.max-total-gpus=9 user.max-total-gpus=-1`) {
		job := load(t, request("worker.gpus=1", setting))
		if same(t, job.GPUPolicy, sites); setting != "limit=0" && !strings.Contains(strings.Join(job.Warnings, ""), "has no effect, because a job may only") {
			t.Errorf("%s: %q", setting, job.Warnings)
		}
	}
	job := load(t, request("idle-gpus.stop-after=1h", "idle-gpus.below-percent=20", "idle-gpus.warn-after=off", "user.max-total-gpus=0"))
	same(t, job.GPUPolicy, GPUPolicy{IdlePercent: 20, StopAfter: time.Hour})
}

func TestAJobCannotHideIdleGPUsFromTheSite(t *testing.T) {
	atSite(t, "idle-gpus.stop-after=2h")
	bound := load(t, request("worker.gpus=1")).Sampling
	for _, setting := range strings.Fields("task.metrics-interval-ms=0 task.metrics-interval-ms=1h task.gpu-metrics.enabled=false gpu-exec-path=./mine task.assign-gpus=false") {
		job := load(t, request("worker.gpus=1", setting))
		if same(t, job.Sampling, bound); !bound.Binding || !job.AssignGPUs || len(job.Warnings) != 1 {
			t.Errorf("%s: %q", setting, job.Warnings)
		}
	}
	same(t, load(t, request("worker.gpus=1", "task.metrics-interval-ms=200")).Sampling.Interval, 200*time.Millisecond)
	same(t, load(t, request("task.metrics-interval-ms=0")).Sampling.Interval, 0)
}

func TestAnOutlineAgreesWithItsJobOnSharing(t *testing.T) {
	for _, r := range []Request{
		request("worker.gpus=2", "worker.lend-memory=1g", "evaluator.instances=1", "evaluator.gpus=2", "evaluator.colocate-with=worker", "evaluator.class=opportunistic"),
		request("worker.gpus=2", "application.borrow=application_1_0001"),
	} {
		job := load(t, r)
		outline := Outline(job.Properties)
		same(t, outline.HeldGPUs(), job.HeldGPUs())
		for _, want := range job.Roles {
			got := outline.Role(want.Name)
			same(t, []any{got.Size, got.ColocateWith, got.Opportunistic, got.LendMB}, []any{want.Size, want.ColocateWith, want.Opportunistic, want.LendMB})
		}
	}
}

func TestSpansAreWrittenAsTheyAreTyped(t *testing.T) {
	for _, text := range strings.Fields("300ms 10s 1m30s 10m 1h 10h 1h10m 26h") {
		d, _ := time.ParseDuration(text)
		same(t, FormatSpan(d), text)
	}
}

func TestAPlanWithoutAPolicyCapsNobody(t *testing.T) {
	same(t, []bool{GPUPolicy{}.CapsUsers(), load(t, request()).GPUPolicy.CapsUsers(), load(t, request("user.max-total-gpus=0")).GPUPolicy.CapsUsers()}, []bool{false, false, true})
}

func TestWhatTheSitesFileIncludesIsTheSitesToo(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TONY_CONF_DIR", dir)
	write(t, dir, siteFile, `<configuration><include href="local-site.xml"/></configuration>`)
	write(t, dir, "local-site.xml", document("tony.ps.memory=4g", "tony.history.location=gs://site/history"))
	if job := load(t, request()); !job.HistoryBySite || len(job.Warnings) > 0 {
		t.Errorf("by the site: %t, with the warnings %q", job.HistoryBySite, job.Warnings)
	}
	if job := load(t, request("history.location=gs://own/history", "ps.memory=8g")); job.HistoryBySite || len(job.Warnings) != 1 {
		t.Errorf("with flags, by the site: %t, with the warnings %q", job.HistoryBySite, job.Warnings)
	}
}
