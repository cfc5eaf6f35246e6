package e2e

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tony/conf"
	"tony/e2e/lab"
	"tony/internal/api"
	"tony/internal/hadoopauth"
	"tony/internal/ipc"
	"tony/internal/joblogs"
	"tony/internal/store"
)

func storedLogs(t *testing.T, hadoop *conf.Hadoop, identity hadoopauth.Identity) *joblogs.Logs {
	stores := store.New(hadoop, identity, ipc.Attended)
	logs := joblogs.OnCluster(hadoop, identity, stores)
	t.Cleanup(func() {
		logs.Close()
		_ = stores.Close()
	})
	return logs
}

func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return string(data)
}

// holds compares a log, and its parts from offsets of every kind, with what was written.
func holds(t *testing.T, logs *joblogs.Logs, c joblogs.Container, name, want string) {
	t.Helper()
	size := int64(len(want))
	for _, offset := range slices.Compact([]int64{0, 1, size / 3, size - 7, size, size + 9, -1, -size / 2, -size - 9, math.MinInt64}) {
		file, err := logs.Open(t.Context(), c, name, offset)
		check(t, err)
		got, err := io.ReadAll(file)
		check(t, errors.Join(err, file.Close()))
		start := min(offset, size)
		if offset < 0 {
			start = max(0, size+offset)
		}
		if file.Offset != start || file.Size != size || string(got) != want[start:] {
			t.Fatalf("%s of %s from %d: got %d bytes as %d to %d, want other bytes, or %d to %d", name, c.ID, offset, len(got), file.Offset, file.Size, start, size)
		}
	}
}

func lacks(t *testing.T, logs *joblogs.Logs, c joblogs.Container, name string, kind error, pattern string) {
	t.Helper()
	if _, err := logs.Open(t.Context(), c, name, 0); !errors.Is(err, kind) || !regexp.MustCompile(pattern).MatchString(err.Error()) {
		t.Errorf("%s of %v: got %v, want %v with %s", name, c, err, kind, pattern)
	}
}

const oddName = "odd name?#"

// loggingJob has a worker on each node, which writes its logs and then waits.
type loggingJob struct {
	user     user
	id, gate string
	workers  []joblogs.Container
	files    map[string]string
}

func startLoggingJob(u user, workers int, args ...string) loggingJob {
	t := u.t
	j := loggingJob{user: u, files: map[string]string{
		api.StdoutLog: noise(5<<20 + 11),
		"empty":       "",
		oddName:       "LogLength:3\nLogContents:\n\x00\xff\r\nEnd of LogType:stdout\n",
	}}
	dir := writeFiles(t, "out", j.files[api.StdoutLog], "more/empty", "", "more/"+oddName, j.files[oddName])
	j.gate = filepath.Join(dir, "gate")
	script := fmt.Sprintf("cp %s/more/* $LOG_DIRS; cat %[1]s/out; until [ -e %s ]; do sleep 0.1; done", dir, j.gate)
	j.id = u.run(0, "submit", append(args, "--detach", "--workers", fmt.Sprint(workers), "--executes", script)...).id()
	t.Cleanup(func() { _ = os.WriteFile(j.gate, nil, 0o644) })
	eventually(t, "the workers run", func() bool {
		s := u.status(j.id)
		j.workers = nil
		for _, task := range s.Tasks {
			if task.Status == api.StateRunning {
				j.workers = append(j.workers, joblogs.Container{Job: j.id, Owner: s.User, ID: task.Container, Host: task.Host})
			}
		}
		return len(j.workers) == workers
	})
	return j
}

func (j loggingJob) isIn(logs *joblogs.Logs) {
	t := j.user.t
	t.Helper()
	for _, c := range j.workers {
		eventually(t, "the worker has printed all", func() bool {
			file, err := logs.Open(t.Context(), c, api.StdoutLog, -1)
			check(t, err)
			check(t, file.Close())
			return file.Size == int64(len(j.files[api.StdoutLog]))
		})
		for name, content := range j.files {
			holds(t, logs, c, name, content)
		}
		lacks(t, logs, c, "absent", fs.ErrNotExist, "has no log named absent")
		c.Owner = "mallory"
		lacks(t, logs, c, api.StdoutLog, fs.ErrPermission, `is not a job of "mallory"`)
	}
}

// end reads a log all the while that the job ends, until the nodes have deleted their copies.
func (j loggingJob) end(logs *joblogs.Logs, c *lab.Cluster) {
	t := j.user.t
	t.Helper()
	check(t, os.WriteFile(j.gate, nil, 0o644))
	eventually(t, "the logs have left the nodes", func() bool {
		for _, worker := range j.workers {
			holds(t, logs, worker, oddName, j.files[oddName])
		}
		left, _ := filepath.Glob(c.Dir + "/data/node*/log/" + j.id)
		return len(left) == 0
	})
}

// neverStarted has a number that the job did not reach.
func neverStarted(c joblogs.Container) joblogs.Container {
	c.ID += "99"
	return c
}

// followsItsLogs reads a job's logs from the nodes, then while they move, and then from HDFS.
func followsItsLogs(u user, c *lab.Cluster, logs *joblogs.Logs, workers int, args ...string) loggingJob {
	t := u.t
	j := startLoggingJob(u, workers, args...)
	j.isIn(logs)
	lacks(t, logs, neverStarted(j.workers[0]), "stderr", joblogs.ErrGone, "has not started yet")
	j.end(logs, c)
	j.isIn(logs)
	lacks(t, logs, neverStarted(j.workers[0]), "stderr", joblogs.ErrGone, "neither in /tmp/logs nor.*never started")
	found, err := logs.Containers(t.Context(), j.id, j.workers[0].Owner)
	check(t, err)
	if len(found) != workers+1 || !slices.Contains(found[1:], j.workers[0]) {
		t.Fatalf("the containers are %v, want a master and %v", found, j.workers)
	}
	return j
}

// explainsAFailedMaster reads the log of a master that never registered, and so left no history.
func explainsAFailedMaster(u user, logs *joblogs.Logs, owner string) {
	t := u.t
	dir := writeFiles(t, "main.go", `package main; import "os"; func main() { println("no master today"); os.Exit(7) }`)
	check(t, exec.Command("go", "build", "-o", dir+"/tony", dir+"/main.go").Run())
	id := u.run(255, "submit", "--workers", "1", oneMaster, "--conf", "tony.node.binary="+dir+"/tony", "--", "true").id()
	found, err := logs.Containers(t.Context(), id, owner)
	check(t, err)
	if len(found) != 1 || found[0].Host == "" {
		t.Fatalf("the containers are %v", found)
	}
	holds(t, logs, found[0], api.MasterLog, "no master today\n")
}

func TestStoredLogsOnYARN(t *testing.T) {
	t.Parallel()
	c := cluster(t)
	logs := storedLogs(t, c.Hadoop, c.Admin)
	j := followsItsLogs(yarnUser(t), c, logs, 2, "--conf", "tony.worker.placement-spec=notin,node,worker")
	if files, _ := fs.Glob(hdfs(t, "/tmp/logs/"+c.Admin.User), "bucket-logs-[it]file/*/"+j.id+"/*"); len(files) != 2 || files[0][:17] == files[1][:17] {
		t.Errorf("want a file of each format, got %v", files)
	}
	for _, host := range []string{"", "elsewhere.invalid", j.workers[0].Host + ":1"} {
		worker := j.workers[0]
		worker.Host = host
		holds(t, logs, worker, "empty", "")
	}
	lacks(t, storedLogs(t, c.Hadoop, hadoopauth.Identity{User: "bob"}), j.workers[0], "empty", fs.ErrPermission, "no permission to read hdfs://")
	if _, err := logs.Containers(t.Context(), "application_1_0001", "alice"); !errors.Is(err, joblogs.ErrGone) {
		t.Errorf("an unknown job gives %v", err)
	}
	// A caller that cannot talk to the nodes waits for the upload.
	cutOff := *c.Hadoop
	cutOff.HTTPS = true
	explainsAFailedMaster(yarnUser(t), storedLogs(t, &cutOff, c.Admin), c.Admin.User)
}

func TestWeReadWhatHadoopsLogWritersWrite(t *testing.T) {
	t.Parallel()
	cycles := []map[string]string{
		{"a": "first\n", "empty": "", "big": noise(6 << 20), "text": strings.Repeat("step 1\n", 300_000)},
		{"a": "second\n", "empty": "", "big": noise(70_000), "late": "only now"},
		{"a": "third\n"},
	}
	var pairs []string
	for i, files := range cycles {
		for name, content := range files {
			pairs = append(pairs, fmt.Sprintf("%d/%s", i, name), content)
		}
	}
	dir := writeFiles(t, pairs...)
	check(t, lab.WriteXML(filepath.Join(dir, "yarn-site.xml"), map[string]string{
		"fs.defaultFS": "file:///", "yarn.log-aggregation-enable": "true", "yarn.nodemanager.remote-app-log-dir": dir + "/logs",
		"yarn.resourcemanager.hostname": "127.0.0.1", "yarn.resourcemanager.address": deadAddress(t, false),
		"yarn.log-aggregation.file-controller.Indexed.class":     "org.apache.hadoop.yarn.logaggregation.filecontroller.ifile.LogAggregationIndexedFileController",
		"yarn.log-aggregation.Indexed.remote-app-log-dir":        "file://" + dir + "/indexed",
		"yarn.log-aggregation.Indexed.remote-app-log-dir-suffix": "yarn/indexed",
	}))
	type upload struct {
		format, codec string
		cycles        int
		breaks        bool
	}
	uploads, args := map[string]upload{}, []string{"testdata/WriteLogs.java", dir}
	for _, format := range []string{"TFile", "Indexed"} {
		for _, u := range []upload{{format, "none", 1, false}, {format, "gz", 1, false}, {format, "gz", 2, false}, {format, "none", 3, true}} {
			job := fmt.Sprintf("application_1700000000000_%d", 12340+len(uploads))
			uploads[job], args = u, append(args, fmt.Sprintf("%s,%s,%s,%d,%t", job, u.format, u.codec, u.cycles, u.breaks))
		}
	}
	java(t, args...)
	hadoop, err := conf.LoadHadoop(dir)
	check(t, err)
	logs := storedLogs(t, hadoop, hadoopauth.Identity{User: "alice"})
	for job, u := range uploads {
		t.Run(fmt.Sprint(u), func(t *testing.T) {
			found, err := logs.Containers(t.Context(), job, "alice")
			if check(t, err); len(found) != 3 || found[0].Host != "node_1.example.com" {
				t.Fatalf("the containers are %v", found)
			}
			want := map[string]string{}
			for _, files := range cycles[:min(u.cycles, 2)] {
				for name, content := range files {
					want[name] += content
				}
			}
			for name, content := range want {
				holds(t, logs, found[0], name, content)
				holds(t, logs, found[2], name, content)
			}
			lacks(t, logs, found[1], "absent", fs.ErrNotExist, "has no log named")
		})
	}
}
