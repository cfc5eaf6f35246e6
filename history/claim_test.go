package history

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"tony/internal/api"
	"tony/internal/store"
)

// mortal is this machine's file system for a master that dies after so many changes. It calls watch after each that takes a file away.
type mortal struct {
	store.Store
	life  chan int
	watch func()
}

var errDead = errors.New("the master is dead")

func (m mortal) change(do func() error) error {
	left := <-m.life
	defer func() { m.life <- left - 1 }()
	if left <= 0 {
		return errDead
	}
	return do()
}

func (m mortal) Rename(from, to string) error {
	return m.change(func() error {
		defer m.watch()
		return m.Store.Rename(from, to)
	})
}

func (m mortal) RemoveAll(name string) error {
	return m.change(func() error {
		if !strings.Contains(name, claimPrefix) {
			defer m.watch()
		}
		return m.Store.RemoveAll(name)
	})
}

func (m mortal) Create(name string, perm fs.FileMode) (file store.File, err error) {
	err = m.change(func() error {
		file, err = m.Store.Create(name, perm)
		return err
	})
	return mortalFile{file, m}, err
}

type mortalFile struct {
	store.File
	owner mortal
}

func (f mortalFile) Write(data []byte) (int, error) {
	half := len(data) / 2
	write := func(part []byte) error {
		return f.owner.change(func() error {
			_, err := f.File.Write(part)
			return err
		})
	}
	return len(data), errors.Join(write(data[:half]), write(data[half:]))
}

func names(dir store.Path) (all []string) {
	entries, _ := dir.ReadDir(".")
	for _, entry := range entries {
		all = append(all, entry.Name())
	}
	return all
}

const eventfulFiles = "application_1_0001-1000-201000-u-SUCCEEDED.jhist details-v1.avro tony-final.xml usage-v1.avro"

func TestMastersThatDieAnywhereLeaveOneWholeRecord(t *testing.T) {
	all := slices.DeleteFunc(script(eventful), func(r api.Record) bool { return r.Kind == api.MasterReplaced })
	root, series := t.TempDir(), []Series{{Task: "worker:0", Points: []Point{{Time: began}}}}
	rapid.Check(t, func(t *rapid.T) {
		dir, runs := store.Local(root+"/job"), -1
		_ = dir.RemoveAll()
		shrank := false
		watch := func() {
			if job, err := Read(dir); err == nil {
				shrank, runs = shrank || len(job.Runs) < runs, len(job.Runs)
			} else if runs >= 0 {
				shrank = true
			}
		}
		for i, life := range append(rapid.SliceOfN(rapid.IntRange(0, 40), 1, 3).Draw(t, "lives"), 1000) {
			own := mortal{dir.Store, make(chan int, 1), watch}
			own.life <- life
			w, past, err := Claim(store.Path{Store: own, Name: dir.Name}, eventfulPlan, i+1, began)
			if err != nil {
				continue
			}
			// As a master that has been told of the end does, one that finds it writes all at once.
			rest := all[len(past.Records):]
			cut := min(8, len(rest))
			if _ = w.Append(append(past.Records, rest[:cut]...)); past.Series == nil {
				past.Series = series
			}
			_, _, _ = w.AppendSeries(past.Series), w.Append(rest[cut:]), w.Close(api.StateSucceeded, at(200))
		}
		job, err := Read(dir)
		points, _ := ReadSeries(dir)
		if diff := cmp.Diff(Fold(eventfulPlan, began, all), job); diff != "" || err != nil || shrank || !cmp.Equal(points, series) || strings.Join(names(dir), " ") != eventfulFiles {
			t.Fatal(diff, err, shrank, points, names(dir))
		}
	})
}

func TestAMasterThatWasReplacedCanSpoilNothing(t *testing.T) {
	dir, all := store.Local(t.TempDir()), script(eventful)
	former, err := Create(dir, eventfulPlan, began)
	if err = errors.Join(err, former.Append(all[:15])); err != nil {
		t.Fatal(err)
	}
	w, past, err := Claim(dir, eventfulPlan, 2, at(40))
	if err != nil || !past.Started.Equal(began) || len(past.Records) != 15 {
		t.Fatal(past, err)
	}
	meddle := func() {
		t.Helper()
		_ = former.Append(script("50 JOB_ENDED as=KILLED"))
		_, _, late := Claim(dir, eventfulPlan, 1, began)
		for _, err := range []error{former.AppendSeries([]Series{{Points: []Point{{}}}}), former.Close(api.StateKilled, at(50)), late} {
			if !errors.Is(err, ErrReplaced) {
				t.Error(err)
			}
		}
	}
	err = w.Append(all[:16])
	meddle()
	err = errors.Join(err, w.Append(all[16:]), w.Close(api.StateSucceeded, at(200)))
	meddle()
	job, readErr := Read(dir)
	if diff := cmp.Diff(Fold(eventfulPlan, began, all), job); diff != "" || errors.Join(err, readErr) != nil || len(names(dir)) != 3 {
		t.Error(diff, err, readErr, names(dir))
	}
}

func TestADamagedPastGivesWhatCameBefore(t *testing.T) {
	dir, _ := tellStory(t)
	data, _ := os.ReadFile(dir + "/" + detailsFile)
	data[len(data)-1]++
	if err := os.WriteFile(dir+"/"+detailsFile, data, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, past, err := Claim(store.Local(dir), planOf(2), 2, at(9)); err != nil || past.Damage == nil || len(past.Records) != len(story)-1 {
		t.Error(past, err)
	}
}

func TestOnlyNewsPassesTheSieve(t *testing.T) {
	const restated = `
		102 GANG_RESET epoch=2
		300 ROLE_RESIZED worker:3
		300 TASK_PLACED prepare:0 in=p
		300 TASK_RUNNING prepare:0
		300 TASK_ENDED prepare:0 in=p as=SUCCEEDED
		300 TASK_PLACED worker:0 in=w0
		300 TASK_RUNNING worker:0
		300 TASK_PLACED worker:1 in=w1
		300 TASK_RUNNING worker:1
		300 TASK_ENDED worker:1 in=w1 as=SUCCEEDED`
	for name, c := range map[string]struct {
		known          int
		restated, want string
	}{
		"all is known":      {28, restated, ""},
		"an end is missing": {27, restated, "TASK_ENDED worker:1"},
		"a start is missing": {22, restated,
			"ROLE_RESIZED worker:3, TASK_RUNNING worker:0, TASK_RUNNING worker:1, TASK_ENDED worker:1"},
		"the reset before the latest is missing": {19, "300 TASK_RESET board:0 epoch=3\n300 TASK_PLACED worker:0 in=w0\n300 TASK_RUNNING worker:0",
			"TASK_RESET board:0, TASK_PLACED worker:0, TASK_RUNNING worker:0"},
		"a reset that was never saved is made again": {23, "300 GANG_RESET epoch=2\n300 TASK_PLACED worker:0 in=w0", ""},
		"another reset gets its number":              {19, "300 GANG_RESET epoch=1\n300 TASK_PLACED worker:0 in=w0", "GANG_RESET :0, TASK_PLACED worker:0"},
		"a stand-by moves and comes back": {24, "300 TASK_ENDED worker:2 in=w2\n300 TASK_PLACED worker:3 in=w2\n300 TASK_PLACED worker:2 in=w2",
			"TASK_ENDED worker:2, TASK_PLACED worker:3, TASK_PLACED worker:2"},
	} {
		var got []string
		for _, r := range NewSieve(eventfulPlan, script(eventful)[:c.known]).Sift(script(c.restated)) {
			got = append(got, string(r.Kind)+" "+r.Task.String())
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s: %s", name, got)
		}
	}
}
