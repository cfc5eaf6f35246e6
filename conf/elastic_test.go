package conf

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
	"time"
)

func TestRolesThatCannotBeElastic(t *testing.T) {
	for settings, want := range map[string]string{
		"worker.min-instances=2":                                                  "above tony.worker.instances, which is 1",
		"worker.min-instances=0":                                                  "at least 1",
		"worker.min-instances=1 application.framework=standalone":                 "exactly one task",
		"worker.min-instances=1 application.distributed-mode=FCFS":                "no gang to resize",
		"ps.instances=2 ps.min-instances=1":                                       untrackedKey,
		"tensorboard.instances=2 tensorboard.min-instances=1":                     sidecarsKey,
		"fetch.instances=2 fetch.min-instances=1 application.prepare-stage=fetch": trainingKey,
		"worker.min-instances=1 worker.instances=5 worker.max-instances=4":        "the job asks for 5",
		"application.hang-timeout=9s task.heartbeat-interval-ms=5000":             "tasks report only every 5s",
		"application.hang-timeout=600":                                            "with its unit",
	} {
		_, err := Load(nil, request(strings.Fields(settings)...))
		wantError(t, err, want)
	}
	same(t, load(t, request("worker.min-instances=1")).ElasticRoles(), []string{"worker"})
}

func TestScalingIsBoundedInAJobThatHasBeenStored(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("TONY_CONF_DIR", "site")
	write(t, "site", "tony-site.xml", document("tony.task.max-total-gpus=20"))
	stored, err := json.Marshal(load(t, request("worker.instances=4", "worker.min-instances=2", "worker.gpus=2", "chief.instances=1", "chief.gpus=2",
		"reader.instances=1", "reader.min-instances=1", "task.max-total-gpus=99")))
	var job Job
	if err != nil || json.Unmarshal(stored, &job) != nil {
		t.Fatal(err)
	}
	same(t, []error{job.CheckScale("worker", 2), job.CheckScale("worker", 9), job.CheckScale("reader", maxTasks-5)}, make([]error, 3))
	wantError(t, job.CheckScale("worker", 10), "would ask for 22", "tony.task.max-total-gpus is 20", "tony-site.xml")
	wantError(t, job.CheckScale("worker", 1), "tony.worker.min-instances is 2")
	wantError(t, job.CheckScale("reader", maxTasks-4), "limit of 100000")
	wantError(t, job.CheckScale("reader", math.MaxInt), "limit of 100000")
	wantError(t, job.CheckScale("chief", 2), "its size is fixed", "worker, reader")
	wantError(t, job.CheckScale("wroker", 2), `no role "wroker"`)
	wantError(t, load(t, request()).CheckScale("worker", 2), "--min-workers")
	same(t, job.Role("worker").Instances, 4)
}

func TestTheKeysOfRecoveryAreSuggested(t *testing.T) {
	for typed, meant := range map[string]string{
		"worker.min_instances": "worker.min-instances", "worker.minInstances": "worker.min-instances", "application.min-workers": "worker.min-instances",
		"am.fault-retries": "application.fault-retries", "task.hang-timeout": "application.hang-timeout", "application.max-attempts": "am.max-attempts",
	} {
		same(t, load(t, request(typed+"=1")).Warnings, []string{"tony." + typed + " (from --conf) has no effect; did you mean tony." + meant + "?"})
	}
}

func TestAMasterExpiresWithItsNodeOrAlone(t *testing.T) {
	const master, node = "yarn.am.liveness-monitor.expiry-interval-ms=", "yarn.nm.liveness-monitor.expiry-interval-ms="
	for settings, want := range map[string]time.Duration{
		"": 10 * time.Minute, master + "900000": 10 * time.Minute, master + "soon": 10 * time.Minute,
		node + "30000": 30 * time.Second, master + "15m " + node + "3600000": 15 * time.Minute,
	} {
		h, err := loadHadoop(t, append(strings.Fields(settings), "yarn.resourcemanager.hostname=rm")...)
		if err != nil {
			t.Fatal(err)
		}
		same(t, h.MasterExpiry, want)
	}
}
