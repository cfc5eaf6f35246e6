package tables

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/linkedin/goavro/v2"
	"pgregory.net/rapid"

	"tony/history"
	"tony/internal/store"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func must(t interface{ Fatal(...any) }, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

func TestHoursAreCutAtEachMidnight(t *testing.T) {
	job := history.Job{Runs: []history.Run{{GPUs: 2, Placed: noon, Finished: noon.Add(42 * time.Hour)}, {GPUs: 1, Placed: noon.Add(47 * time.Hour)}}}
	want := map[string]any{"2026-03-01": 8.0, "2026-03-02": 48.0, "2026-03-03": 28.0 + 1}
	if diff := cmp.Diff(want, gpuHoursByDay(job, noon.Add(48*time.Hour), time.FixedZone("", 8*3600))); diff != "" {
		t.Error(diff)
	}
}

func TestTheDaysSumToTheJob(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// The first two have skipped a midnight, and the third a whole day.
		zone, err := time.LoadLocation(rapid.SampledFrom([]string{"America/Sao_Paulo", "America/Havana", "Pacific/Apia", "Asia/Kathmandu", "UTC"}).Draw(t, "zone"))
		must(t, err)
		moment := rapid.Map(rapid.Int64Range(0, 12*365*24*3600), func(s int64) time.Time { return time.Unix(1_200_000_000+s, 0) })
		job := history.Job{OmittedGPUHours: rapid.Float64Range(0, 9).Draw(t, "omitted")}
		for range rapid.IntRange(0, 3).Draw(t, "runs") {
			job.Runs = append(job.Runs, history.Run{GPUs: rapid.IntRange(0, 8).Draw(t, "gpus"), Placed: moment.Draw(t, "from"), Finished: moment.Draw(t, "to")})
		}
		sum, days := 0.0, gpuHoursByDay(job, noon, zone)
		for _, hours := range days {
			sum += hours.(float64)
		}
		if math.Abs(sum-job.GPUHours(noon)) > 1e-6 || len(days) > maxDays+len(job.Runs) {
			t.Fatalf("%d days hold %v of %v", len(days), sum, job.GPUHours(noon))
		}
	})
}

func TestRowsOfTheFirstVersionStayBesideThoseWithRestarts(t *testing.T) {
	dir, old := store.Local(t.TempDir()), jobOf(3, "FAILED")
	for of, row := range map[*table][]cell{new(jobsTable()): jobRow(old, noon, time.UTC)[:16], new(tasksTable()): taskRow(old, history.Run{}, noon)[:21]} {
		var file bytes.Buffer
		out, err := goavro.NewOCFWriter(goavro.OCFConfig{W: &file, Schema: table{of.name, row}.schema(), MetaData: map[string][]byte{versionKey: []byte("1"), stampKey: []byte("s")}})
		must(t, err)
		must(t, errors.Join(out.Append([]record{encode(row)}), dir.Join(of.name).MkdirAll(dirMode)))
		must(t, dir.Join(of.name, "2026-03-01.avro").WriteFile(file.Bytes(), fileMode))
	}
	job := jobOf(0, "SUCCEEDED")
	job.Timed, job.Runs = true, []history.Run{{Epoch: 1, Placed: noon, Started: noon.Add(time.Second), Finished: noon.Add(4 * time.Second)}}
	job.Restarts = []history.Restart{{Epoch: 1, Cause: "fault", LostSeconds: new(2.0)}, {Epoch: 2, Cause: "fault", Task: "board:0", LostSeconds: new(7.0)}}
	must(t, export(t.Context(), dir, job))
	var got []string
	for _, name := range []string{jobsName, tasksName} {
		_, err := readFile(dir.Join(name, "2026-03-01.avro"), func(r record) error {
			got = append(got, fmt.Sprint(field[string](r, idColumn), " ", field[float64](r, "training_share"), field[record](r, "lost_seconds_by_cause"), field[string](r, "restart_cause")))
			return nil
		})
		must(t, err)
	}
	slices.Sort(got)
	if diff := cmp.Diff([]string{"job0 0 map[]fault", "job0 0.75 map[fault:2]", "job3 0 map[]", "job3 0 map[]"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestARunIsNotChargedWithAnotherTasksRestart(t *testing.T) {
	restarts := []history.Restart{{Epoch: 1, Cause: "fault", Task: "worker:0", LostSeconds: new(2.0)}, {Epoch: 2, Cause: "failure", Task: "worker:1"}}
	for index, want := range []string{"fault 2", "failure <nil>", "<nil> <nil>"} {
		cause, lost := restartBefore(history.Run{Task: history.Task{Role: "worker", Index: index}, Epoch: 2}, restarts)
		if got := fmt.Sprintf("%v %v", cause, lost); got != want {
			t.Errorf("worker:%d has %s, want %s", index, got, want)
		}
	}
}

// jobOf has as many runs as its number, and begins on one of three days.
func jobOf(n int, state string) Job {
	started := noon.AddDate(0, 0, n%3)
	return Job{history.Job{ID: fmt.Sprint("job", n), State: state, Started: started, Runs: slices.Repeat([]history.Run{{Placed: started}}, n)}, state != "RUNNING"}
}

func export(ctx context.Context, dir store.Path, jobs ...Job) error {
	tables, err := Open(ctx, dir, time.UTC, time.Now())
	if err == nil {
		err = tables.MakeFolders()
	}
	for _, job := range jobs {
		if err == nil && !tables.Settled(job.ID) {
			err = tables.Put(ctx, job)
		}
	}
	if err != nil {
		return err
	}
	return tables.Flush(ctx)
}

// contents gives each job's state and the number of its tasks' rows, from every file that there is.
func contents(t interface{ Fatal(...any) }, dir store.Path) (rows []string) {
	tasks := map[string]int{}
	for _, name := range []string{tasksName, jobsName} {
		paths, _ := filepath.Glob(dir.Join(name, "*").Name)
		for _, path := range paths {
			_, err := readFile(store.Local(path), func(r record) error {
				if id := field[string](r, idColumn); name == tasksName {
					tasks[id]++
				} else {
					rows = append(rows, fmt.Sprintf("%s %s %d", id, field[string](r, "state"), tasks[id]))
					delete(tasks, id)
				}
				return nil
			})
			must(t, err)
		}
	}
	for id := range tasks {
		rows = append(rows, id+" has only tasks")
	}
	slices.Sort(rows)
	return rows
}

// faulty fails one call that would change something.
type faulty struct {
	store.Store
	left    int
	renamed bool
}

var errFault = errors.New("a fault")

func (f *faulty) Create(name string, perm fs.FileMode) (store.File, error) {
	if f.left--; f.left == -1 {
		return nil, errFault
	}
	return f.Store.Create(name, perm)
}

func (f *faulty) Rename(from, to string) error {
	if f.left--; f.left == -1 {
		return errFault
	}
	f.renamed = true
	return f.Store.Rename(from, to)
}

func TestAnExportThatFailsAnywhereIsMendedByTheNext(t *testing.T) {
	before, after := []Job{jobOf(1, "FAILED"), jobOf(2, "RUNNING")}, []Job{jobOf(2, "SUCCEEDED"), jobOf(4, "KILLED"), jobOf(1500, "SUCCEEDED")}
	for calls := 0; ; calls++ {
		dir := store.Local(t.TempDir())
		must(t, export(t.Context(), dir, before...))
		disk, failing := &faulty{Store: dir.Store, left: calls}, dir
		failing.Store = disk
		err := export(t.Context(), failing, after...)
		if got := contents(t, dir); !disk.renamed && !slices.Equal(got, []string{"job1 FAILED 1", "job2 RUNNING 2"}) {
			t.Errorf("a fault at call %d left %v", calls, got)
		}
		must(t, export(t.Context(), dir, after...))
		// The first job's history is gone by now, and its rows are not.
		if got := contents(t, dir); !slices.Equal(got, []string{"job1 FAILED 1", "job1500 SUCCEEDED 1500", "job2 SUCCEEDED 2", "job4 KILLED 4"}) {
			t.Errorf("after a fault at call %d, the next export left %v", calls, got)
		}
		if err == nil {
			return
		} else if !errors.Is(err, errFault) {
			t.Fatal(err)
		}
	}
}

func TestExportsThatCrossAreMended(t *testing.T) {
	dir, other := store.Local(t.TempDir()), store.Local(t.TempDir())
	must(t, export(t.Context(), dir, jobOf(1, "FAILED")))
	must(t, export(t.Context(), other, jobOf(4, "FAILED")))
	// One has the last word on the jobs, and the other on the tasks.
	must(t, other.Join(tasksName, "2026-03-02.avro").RenameTo(dir.Join(tasksName, "2026-03-02.avro")))
	must(t, export(t.Context(), dir, jobOf(4, "FAILED")))
	must(t, export(t.Context(), dir, jobOf(1, "FAILED")))
	if got := contents(t, dir); !slices.Equal(got, []string{"job1 FAILED 1", "job4 FAILED 4"}) {
		t.Error(got)
	}
}

func TestAFileThatIsNotWholeIsNeverReplaced(t *testing.T) {
	for _, name := range []string{jobsName, tasksName} {
		for want, spoil := range map[string]func(string) string{
			"delete it and export again": func(s string) string { return s[:len(s)-20] },
			"its schema is malformed": func(string) string {
				const schema = `{"type":"string","logicalType":"validated-string","pattern":1}`
				return "Obj\x01\x02\x16avro.schema" + string(rune(2*len(schema))) + schema + "\x00" + strings.Repeat("s", 16)
			},
			"a newer tony": func(s string) string { return strings.Replace(s, versionKey+"\x023", versionKey+"\x024", 1) },
		} {
			dir := store.Local(t.TempDir())
			must(t, export(t.Context(), dir, jobOf(1, "FAILED")))
			path := dir.Join(name, "2026-03-02.avro").Name
			whole, _ := os.ReadFile(path)
			must(t, os.WriteFile(path, []byte(spoil(string(whole))), 0o644))
			err := export(t.Context(), dir, jobOf(4, "FAILED"))
			if left, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), want) || string(left) != spoil(string(whole)) {
				t.Errorf("%s, %s: %v", name, want, err)
			}
		}
	}
}

func TestAnInterruptedFirstExportWritesNothing(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	dir := store.Local(t.TempDir())
	if err := export(ctx, dir, jobOf(1, "FAILED")); !errors.Is(err, context.Canceled) || len(contents(t, dir)) > 0 {
		t.Error(err, contents(t, dir))
	}
}

func TestRowsDivideTheirGPUHours(t *testing.T) {
	run := history.Run{Task: history.Task{Usage: &history.Usage{GPUUtilization: history.Figure{Max: 90, Avg: 75}, GPUGaps: 0.5}},
		GPUs: 2, Placed: noon, Started: noon.Add(time.Hour), Finished: noon.Add(5 * time.Hour)}
	job := Job{Job: history.Job{Timed: true, Runs: []history.Run{run}}}
	for _, row := range []record{encode(jobRow(job, noon, time.UTC)), encode(taskRow(job, run, noon))} {
		var got []float64
		for _, part := range []string{"", "_used", "_idle", "_unmeasured"} {
			got = append(got, field[float64](row, "gpu_hours"+part))
		}
		if !slices.Equal(got, []float64{10, 3, 3, 4}) {
			t.Error(got)
		}
	}
}
