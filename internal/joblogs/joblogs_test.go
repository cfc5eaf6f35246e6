package joblogs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"

	"tony/conf"
	"tony/internal/api"
	"tony/internal/hadoopauth"
	"tony/internal/ipc"
	"tony/internal/localjob"
	"tony/internal/store"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t testing.TB, path string, data []byte) {
	t.Helper()
	check(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, 0o644)))
}

func content(file *File, err error) (string, error) {
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(file)
	return string(data), err
}

func wantError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %v with %q", err, kind, text)
	}
}

func TestALocalJobsLogs(t *testing.T) {
	dir := t.TempDir()
	logs, job := OnThisMachine(dir), filepath.Join(dir, testJob)
	_, err := logs.Containers(t.Context(), testJob, "alice")
	wantError(t, err, ErrGone, "never started")
	write(t, filepath.Join(job, localjob.MasterLog), []byte("the master"))
	out := filepath.Join(job, "logs", containerID(2), api.StdoutLog)
	write(t, out, []byte("0123456789"))
	found, err := logs.Containers(t.Context(), testJob, "alice")
	if check(t, err); len(found) != 2 {
		t.Fatal(found)
	}
	if got, err := content(logs.Open(t.Context(), found[0], api.MasterLog, 0)); got != "the master" {
		t.Error(got, err)
	}
	for offset, want := range map[int64]string{0: "0123456789", 7: "789", -2: "89", 10: "", 99: "", -99: "0123456789"} {
		if got, err := content(logs.Open(t.Context(), found[1], api.StdoutLog, offset)); got != want || err != nil {
			t.Errorf("from %d: %q, %v", offset, got, err)
		}
	}

	check(t, syscall.Mkfifo(filepath.Join(filepath.Dir(out), "pipe"), 0o600))
	for _, c := range found {
		_, err = logs.Open(t.Context(), c, "pipe", 0)
		wantError(t, err, fs.ErrNotExist, "has no log named pipe")
	}
	_, err = logs.Open(t.Context(), Container{Job: testJob, ID: containerID(3)}, api.StdoutLog, 0)
	wantError(t, err, ErrGone, "never started")

	file, err := logs.Open(t.Context(), found[1], api.StdoutLog, 0)
	check(t, os.Truncate(out, 4))
	_, err = content(file, err)
	wantError(t, err, io.ErrUnexpectedEOF, "6 bytes short")
}

func TestNamesCannotLeadElsewhere(t *testing.T) {
	logs, _ := onDisk(t)
	good := query{Container{testJob, "alice", containerID(1), "node1"}, "stderr", 0}
	for _, spoil := range []func(*query){
		func(q *query) { q.Job = "../" + testJob },
		func(q *query) { q.Job = "application_1700000000000_0043" },
		func(q *query) { q.Job = "application_1700000000000_004" },
		func(q *query) { q.ID += "/../" + containerID(2) },
		func(q *query) { q.ID = strings.Replace(q.ID, "e03", "e/..", 1) },
		func(q *query) { q.ID = "" },
		func(q *query) { q.Owner = "alice/../bob" },
		func(q *query) { q.Owner = "" },
		func(q *query) { q.name = "../stderr" },
		func(q *query) { q.name = ".." },
		func(q *query) { q.name = "..%2fstderr" },
	} {
		q := good
		spoil(&q)
		if _, err := logs.Open(t.Context(), q.Container, q.name, 0); !errors.Is(err, fs.ErrInvalid) {
			t.Errorf("%v gives %v", q, err)
		}
	}
}

// onDisk is a cluster that aggregates into a local folder, and whose ResourceManager is down.
func onDisk(t testing.TB) (logs *Logs, root string) {
	hadoop := &conf.Hadoop{DefaultFS: "file:///", LogDir: t.TempDir(), ResourceManagers: []string{closedPort(t)}}
	identity := hadoopauth.Identity{User: "portal"}
	logs = OnCluster(hadoop, identity, store.New(hadoop, identity, ipc.Patience{}))
	t.Cleanup(logs.Close)
	return logs, hadoop.LogDir
}

func TestEachLayoutIsFound(t *testing.T) {
	for _, dir := range []string{"logs", "logs-ifile", "logs-tfile", "bucket-logs-tfile/0042", "bucket-own/0042"} {
		logs, root := onDisk(t)
		write(t, filepath.Join(root, "a.b-c", dir, testJob, "node1.example.com_8041"), writeIndexedFile(sample, "a.b-c", "none"))
		for _, host := range []string{"node1.example.com", "NODE1", "node1.example.com:8041", "10.0.0.1", ""} {
			if got, err := content(logs.Open(t.Context(), Container{testJob, "a.b-c", containerID(2), host}, "stderr", 0)); got != "oops" {
				t.Errorf("in %s, with the host %q: %q, %v", dir, host, got, err)
			}
		}
	}
}

func TestABadFileSpoilsOnlyItsOwnNode(t *testing.T) {
	logs, root := onDisk(t)
	dir, whole := filepath.Join(root, "alice/logs", testJob), writeIndexedFile(sample, "alice", "gz")
	write(t, dir+"/good_1", whole)
	write(t, dir+"/cut_1", whole[:100])
	write(t, dir+"/begun_1.tmp", nil)
	write(t, dir+"/damaged_1", whole[len(whole)-100:])
	write(t, dir+"/bobs_1", writeIndexedFile(sample, "bob", "gz"))
	write(t, dir+"/_SUCCESS", nil)
	for host, want := range map[string]struct {
		kind error
		text string
	}{
		"cut":     {ErrGone, "still being uploaded, or their upload broke off"},
		"begun":   {ErrGone, "still being uploaded"},
		"damaged": {errDamaged, "damaged_1"},
		"bobs":    {fs.ErrPermission, `holds the logs of "bob", and not of "alice"`},
	} {
		_, err := logs.Open(t.Context(), Container{testJob, "alice", containerID(2), host}, "stderr", 0)
		wantError(t, err, want.kind, want.text)
	}
	found, err := logs.Containers(t.Context(), testJob, "alice")
	if want := []Container{{testJob, "alice", containerID(1), "good"}, {testJob, "alice", containerID(2), "good"}}; !slices.Equal(found, want) {
		t.Error(found, err)
	}
}

func TestANodesIndexIsReadOnce(t *testing.T) {
	const containers = 1000
	logs, root := onDisk(t)
	all := nodeLogs{}
	for n := range containers {
		all[containerID(n)] = map[string][]byte{"stdout": fmt.Append(nil, n)}
	}
	path, data := filepath.Join(root, "alice/logs", testJob, "node1_8041"), writeTFile(all, "none", 4000, func() int { return 1 << 20 })
	write(t, path, data)
	read := func(n int) error {
		got, err := content(logs.Open(t.Context(), Container{testJob, "alice", containerID(n), "node1"}, "stdout", 0))
		if got != fmt.Sprint(n) {
			return fmt.Errorf("container %d has %q: %w", n, got, err)
		}
		return nil
	}
	check(t, read(0))
	// From now on, a second reading of the index would fail.
	info, err := os.Stat(path)
	clear(data[len(data)-trailerSize:])
	write(t, path, data)
	check(t, errors.Join(err, os.Chtimes(path, time.Time{}, info.ModTime())))
	var readers errgroup.Group
	readers.SetLimit(8)
	for n := range containers {
		readers.Go(func() error { return read(n) })
	}
	check(t, readers.Wait())
}

func TestTheCacheIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCache[string, int](10, time.Minute)
		has := func(key string) bool {
			_, found := c.get(key)
			return found
		}
		c.put("a", 1, 4)
		c.put("b", 2, 4)
		has("a")
		if c.put("c", 3, 4); has("b") || !has("a") || !has("c") {
			t.Error("the least recently used entry must go, and no other")
		}
		if time.Sleep(time.Minute + 1); has("a") {
			t.Error("an old entry counts")
		}
		if c.put("huge", 4, 11); has("huge") || c.weight != 0 {
			t.Error("the limit is passed")
		}
	})
}

// BenchmarkLargeLog compares a tail with the whole. B/op shows that memory does not follow the size.
func BenchmarkLargeLog(b *testing.B) {
	large := nodeLogs{containerID(1): {"stdout": []byte(strings.Repeat("step 17 loss 0.25\n", 256<<20/18))}}
	for _, format := range []string{"TFile none", "TFile gz", "IndexedFile none", "IndexedFile gz"} {
		logs, root := onDisk(b)
		if path := filepath.Join(root, "alice/logs", testJob, "node1_8041"); strings.HasPrefix(format, "TFile") {
			write(b, path, writeTFile(large, strings.Fields(format)[1], 256<<10, func() int { return 17 * 65535 }))
		} else {
			write(b, path, writeIndexedFile(large, "alice", strings.Fields(format)[1]))
		}
		for _, offset := range []int64{0, -4096} {
			b.Run(fmt.Sprint(format, " from ", offset), func(b *testing.B) {
				for b.ReportAllocs(); b.Loop(); {
					file, err := logs.Open(b.Context(), Container{testJob, "alice", containerID(1), "node1"}, "stdout", offset)
					check(b, err)
					_, err = io.Copy(io.Discard, file)
					check(b, errors.Join(err, file.Close()))
				}
			})
		}
	}
}
