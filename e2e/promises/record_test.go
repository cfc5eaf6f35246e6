//go:build record

package promises

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"tony/e2e/lab"
	"tony/internal/nvidia/nvidiatest"
	"tony/internal/process"
)

var release = flag.String("release", "", "the `name` of the new sample")

var classPath = regexp.MustCompile(`(?s)<property>\s*<name>yarn.application.classpath<.*?</property>`)

// The chief crashes once. After the restart the other worker finishes, and the chief waits until it is let go.
const trainer = `echo "attempt $ATTEMPT_NUMBER"
case $ATTEMPT_NUMBER.$TASK_INDEX in
0.0) echo 'ValueError: the loss is nan' >&2; exit 3;;
1.1) sleep 12;;
*) until [ -e "$1" ]; do sleep 0.2; done;;
esac
`

// TestRecord adds a sample of all that a release stores. It needs the cluster of `make cluster`.
func TestRecord(t *testing.T) {
	name := filepath.Join("testdata/samples", *release)
	if _, err := os.Stat(name + ".json"); *release == "" || err == nil {
		t.Fatal("give a new name in -release")
	}
	check(t, os.Mkdir(samplePlace, 0o755))
	t.Cleanup(func() { _ = os.RemoveAll(samplePlace) })
	u := newUser(t, samplePlace)
	in := func(path string) string { return filepath.Join(samplePlace, path) }
	// A sample names no folder of whoever records it.
	write(t, in("bin/tony"), read(t, *binary))
	*binary = in("bin/tony")
	for _, file := range []string{"core-site.xml", "hdfs-site.xml", "yarn-site.xml"} {
		write(t, in("conf/"+file), classPath.ReplaceAllString(read(t, filepath.Join(os.Getenv("HADOOP_CONF_DIR"), file)), ""))
	}
	write(t, in("src/train.sh"), trainer)
	write(t, in("labels.txt"), "cat dog\n")
	write(t, in("env/bin/python"), "#!/bin/sh\necho python\n")
	run(t, "tar", "-czf", in("env.tar.gz"), "--owner=0", "--group=0", "--numeric-owner", "-C", in("env"), "bin")
	gpus, err := nvidiatest.Install(in("bin"), 2)
	check(t, err)
	job := func(gate string) []string {
		return append(append([]string{"--name", "sample", "--workers", "2", "--gpus", "1", "--conf", "tony.am.retry-count=1"}, sampleFiles...), "--", "sh", "train.sh", in(gate))
	}
	check(t, gpus.Set(nvidiatest.Load{Device: 0, Utilization: 80, MemoryMB: 8000}, nvidiatest.Load{Device: 1, Utilization: 40, MemoryMB: 4000}))

	restarted := u.detach(local, job("local.go")...)
	await(t, "a finished task", func() bool { return strings.Contains(u.tony("status", "--local", restarted), "SUCCEEDED") })
	write(t, in("running/local/job.json"), read(t, in("home/jobs/"+restarted+"/job.json")))
	write(t, in("local.go"), "")
	u.tony("wait", "--local", restarted)
	failed := u.detach(local, "--workers", "1", "--", "sh", "-c", `echo "ModuleNotFoundError: No module named 'torch'" >&2; exit 1`)
	u.tony("wait", "--local", failed)
	replaced := recordOnYARN(t, job("yarn.go"))
	u.tony(sampleExport...)

	// The binary is most of a cache, and a working folder is no format.
	run(t, "sh", "-ec", `cd "$0"; chmod -R u+w .; for file in home/cache/*/tony*; do rm -rf "${file%/*}"; done; rm -rf conf env *.go home/hashes-v1 home/jobs/*/containers`, samplePlace)
	portal, answers := u.portal(), map[string]any{}
	questions := []string{"list --local --json", "cache --local --json", "fs ls --local --json src", "/api/v1/jobs", "/api/v1/usage?from=2020-01-01&to=2100-01-01"}
	for _, id := range []string{restarted, failed} {
		questions = append(questions, "status --local --json "+id, "wait --local --json "+id, "logs --local --stdout "+id+" worker:0", "logs --local --json --stderr "+id, "/api/v1/jobs/"+id+"/logs")
	}
	for _, id := range []string{restarted, failed, replaced} {
		questions = append(questions, "/api/v1/jobs/"+id, "/api/v1/jobs/"+id+"/config", "/api/v1/jobs/"+id+"/series")
	}
	for _, question := range questions {
		answers[question] = u.ask(portal, question)
	}
	text, err := json.MarshalIndent(answers, "", " ")
	check(t, err)
	check(t, os.MkdirAll(filepath.Dir(name), 0o755))
	check(t, os.WriteFile(name+".json", append(text, '\n'), 0o644))
	run(t, "tar", "-czf", name+".tar.gz", "--format=posix", "--owner=0", "--group=0", "--numeric-owner", "--exclude=./bin", "-C", samplePlace, ".")
}

// recordOnYARN keeps the checkpoints and the history of a job whose master was replaced.
func recordOnYARN(t *testing.T, job []string) (id string) {
	u := newUser(t, samplePlace)
	u.env = append(u.env, "HADOOP_CONF_DIR="+filepath.Join(samplePlace, "conf"))
	for _, name := range []string{"KRB5_CONFIG", "KRB5CCNAME"} {
		u.env = append(u.env, name+"="+os.Getenv(name))
	}
	id = u.detach(nil, job...)
	await(t, "a finished task", func() bool { return strings.Contains(u.tony("status", id), "SUCCEEDED") })
	for _, p := range process.Family(func(p process.Info) bool { return strings.HasSuffix(lab.Variable(p.PID, "LOCAL_DIRS"), "/"+id) }) {
		if lab.FirstArgument(p.PID) == "appmaster" {
			check(t, syscall.Kill(p.PID, syscall.SIGKILL))
		}
	}
	await(t, "a new master", func() bool {
		time.Sleep(time.Second)
		return strings.Contains(u.tony("status", "--json", id), `"replacements"`)
	})
	running := filepath.Join(samplePlace, "running/yarn")
	u.tony("fs", "get", ".tony/jobs/"+id, running)
	// The plan holds the cluster's settings, and a reader of checkpoints only looks for its name.
	run(t, "sh", "-ec", `cd "$0"; find . -mindepth 1 ! -name 'master-v1-*' -delete; touch job.json`, running)
	write(t, filepath.Join(samplePlace, "yarn.go"), "")
	u.tony("wait", id)
	u.tony("fs", "get", ".tony/history/intermediate/"+id, "home/history/intermediate/"+id)
	return id
}
