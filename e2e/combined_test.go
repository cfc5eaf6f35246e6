package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"syscall"
	"testing"
)

// showsItsShare prints a task's manifest at each start, and runs until it is stopped.
const showsItsShare = `echo "run $ATTEMPT_NUMBER of $WORLD_SIZE as $RANK under $PPID in $CONTAINER_ID reads $(cat $TONY_INPUT_MANIFEST)"; exec sleep 600`

// sharesOut waits for a run of a job of showsItsShare, and checks that each of its files is with one task.
// It returns the last task's executor.
func (c *command) sharesOut(run, tasks int, files ...string) (executor int) {
	c.user.t.Helper()
	readers := map[string]int{}
	for index := range tasks {
		start := fmt.Sprintf(`\] run %d of %d as %d under `, run, tasks, index)
		var manifest struct {
			Index, Tasks int
			Files        []struct{ URI string }
		}
		check(c.user.t, json.Unmarshal([]byte(c.prints(start+`.* reads (.*)\n`)), &manifest))
		if manifest.Index != index || manifest.Tasks != tasks || len(manifest.Files) == 0 {
			c.fail("task %d of %d has the manifest %+v", index, tasks, manifest)
		}
		for _, file := range manifest.Files {
			readers[path.Base(file.URI)]++
		}
		executor = c.pid(start + `(\d+) `)
	}
	if !slices.Equal(slices.Sorted(maps.Keys(readers)), files) || slices.Max(slices.Collect(maps.Values(readers))) > 1 {
		c.fail("run %d has so many readers of each file: %v", run, readers)
	}
	return executor
}

func TestAnElasticJobSharesOutItsInputAtEachSize(t *testing.T) {
	t.Parallel()
	u, data := localUser(t), writeFiles(t, "a", "1", "b", "22", "c", "333", "d", "4444", "e", "55555")
	files := []string{"a", "b", "c", "d", "e"}
	job := u.start("submit", "--workers", "2", "--min-workers", "1", "--framework", "pytorch", "--input", data, "--executes", showsItsShare)
	job.sharesOut(0, 2, files...)
	u.run(0, "fs", "put", data+"/a", data+"/late")
	var executor int
	for run, size := range []int{1, 3} {
		u.run(0, "scale", job.id(), strconv.Itoa(size))
		executor = job.sharesOut(run+1, size, files...)
	}
	check(t, syscall.Kill(executor, syscall.SIGKILL))
	job.sharesOut(3, 3, files...)
}

// Tasks' output and exec then go through the new master, and the masters' own logs come from their nodes.
func (s site) testAReplacedMaster(t *testing.T) {
	u, g := s.as(t, "alice"), newGate(t)
	id := u.detach("--workers", "1", "--executes", "echo before; "+g.wait()+"echo after")
	watcher := u.start("logs", "-f", id)
	watcher.prints("before")
	awaitKeepable(t, s.Cluster, u.status(id).Tasks[0].Container)
	signalMaster(t, id, syscall.SIGKILL)
	eventually(t, "a new master has the task", func() bool {
		status := u.status(id)
		return len(status.Replacements) == 1 && len(status.Tasks) == 1 && status.Tasks[0].Status == "RUNNING"
	})
	u.run(0, "exec", id, "worker:0", "--", "sh", "-c", "echo $ATTEMPT_NUMBER").printsExactly("0\n")
	u.run(0, "logs", id, "--master").prints(`(?s)registered job=.*registered job=`)
	g.open(t)
	watcher.exits(0).printsExactly("[worker:0] before\n[worker:0] after\n")
}
