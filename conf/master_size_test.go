package conf

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestTheMasterGrowsWithTheJob(t *testing.T) {
	const fine, unchecked = "yarn.scheduler.minimum-allocation-mb=128", VirtualCheckKey + "=false"
	for _, c := range []struct {
		site, job string
		wantMB    int
		warning   string
	}{
		{"", "", 2048, ""},
		{"", "worker.instances=10000", 2048, ""},
		{"", "worker.instances=30000", 4096, "the master's memory is raised from 2g to 4g"},
		{"", "worker.instances=15000 ps.instances=15000 ps.colocate-with=worker", 4096, "of 30000 tasks"},
		{"", "worker.min-instances=1 worker.max-instances=2147483647", 2048, ""},
		{"", "am.memory=16g worker.instances=30000", 16384, ""},
		{"", "am.memory=1g worker.instances=10000", 1536, "tony.am.memory (from --conf) is raised from 1g to 1.5g, since YARN might kill a smaller master of 10000 tasks"},
		{"", "am.memory=512m", 512, ""}, // the scheduler rounds it up
		{fine, "am.memory=512m", 768, "raised from 512m to 768m"},
		{fine + " " + unchecked, "am.memory=128m", 128, ""},
		{fine + " yarn.nodemanager.vmem-pmem-ratio=1", "worker.instances=10000", 3072, "to 3g"},
		{"", "am.memory=16g application.enable-preprocess=true worker.instances=30000", 4096, "the master's memory is raised from 2g"},
	} {
		hadoop, err := loadHadoop(t, strings.Fields(c.site)...)
		if err != nil {
			t.Fatal(err)
		}
		job, err := Load(hadoop, request(strings.Fields(c.job)...))
		warnings := strings.Join(job.Warnings, "\n") + job.MasterWarning()
		if err != nil || job.Master.MemoryMB != c.wantMB || !strings.Contains(warnings, c.warning) || (c.warning == "") != (warnings == "") {
			t.Errorf("%q on %q: %d MB, %q, %v; want %d MB, %q", c.job, c.site, job.Master.MemoryMB, warnings, err, c.wantMB, c.warning)
		}
	}
}

func TestASizedMasterPassesBothChecks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		fit := MasterFit{rapid.IntRange(1, 4096).Draw(t, "grain"), rapid.Float64Range(1, 10).Draw(t, "ratio"), rapid.IntRange(0, maxConfigBytes).Draw(t, "bytes")}
		tasks := rapid.IntRange(1, maxTasks).Draw(t, "tasks")
		job := Job{MasterFit: fit, Master: Size{MemoryMB: rapid.IntRange(1, 8192).Draw(t, "asked")}}
		job.Master.MemoryMB = max(job.Master.MemoryMB, job.masterLacks(tasks))
		// These bound what a master has been measured to hold.
		granted, resident := float64(roundUp(job.Master.MemoryMB, fit.GrainMB)), 30+0.12*float64(tasks)
		if job.masterLacks(tasks) > 0 || granted < resident || granted*fit.VirtualRatio < 1400+resident {
			t.Errorf("%d MB is too little", job.Master.MemoryMB)
		}
	})
}

func TestAJobIsNotScaledPastItsMaster(t *testing.T) {
	hadoop, err := loadHadoop(t)
	if err != nil {
		t.Fatal(err)
	}
	job, err := Load(hadoop, request("worker.min-instances=1", "worker.instances=10000"))
	same(t, []error{err, job.CheckScale("worker", 14_000)}, make([]error, 2))
	wantError(t, job.CheckScale("worker", 30_000), "the master would need 4g, and it has 2g", "tony.am.memory=4g")

	job.Master.MemoryMB = 1024 // as a scheduler's maximum would
	if warning := job.MasterWarning(); !strings.Contains(warning, "should have 1.5g, and the scheduler grants a container at most 1g") {
		t.Error(warning)
	}
	same(t, job.CheckScale("worker", 9000), nil)
}
