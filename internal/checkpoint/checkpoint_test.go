package checkpoint

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"tony/internal/api"
	"tony/internal/store"
)

func jobFolder(t *testing.T, saves ...name) store.Path {
	dir := store.Local(t.TempDir())
	must(t, dir.Join(api.PlanFile).WriteFile(nil, 0o600))
	for _, n := range saves {
		must(t, Write(dir, api.Checkpoint{Master: n.master, Sequence: n.sequence, Epoch: 7}))
	}
	return dir
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheNewestWholeFileCounts(t *testing.T) {
	for about, c := range map[string]struct {
		saves, damaged []name
		want           name
		err            error
	}{
		"a job that has just begun":        {},
		"numbers are not compared as text": {saves: []name{{1, 9}, {1, 10}}, want: name{1, 10}},
		"a replaced master writes on":      {saves: []name{{2, 1}, {1, 50}}, want: name{2, 1}},
		"the newest is damaged":            {saves: []name{{1, 4}, {1, 5}, {2, 1}}, damaged: []name{{2, 1}}, want: name{1, 5}},
		"the first save was cut short":     {saves: []name{{1, 1}}, damaged: []name{{1, 1}}},
		"all that are kept are damaged":    {saves: []name{{1, 1}, {1, 2}, {1, 3}}, damaged: []name{{1, 1}, {1, 2}, {1, 3}}, err: ErrDamaged},
		"the ones before are missing":      {saves: []name{{1, 5}}, damaged: []name{{1, 5}}, err: ErrDamaged},
	} {
		t.Run(about, func(t *testing.T) {
			dir := jobFolder(t, c.saves...)
			for _, n := range c.damaged {
				must(t, os.Truncate(filepath.Join(dir.Name, n.String()), 20))
			}
			got, damaged, err := (&Reader{Dir: dir}).Read()
			if (name{got.Master, got.Sequence}) != c.want || len(damaged) != len(c.damaged) || !errors.Is(err, c.err) {
				t.Errorf("got %+v, passing over %v: %v", got, damaged, err)
			}
		})
	}
}

func TestAnUnreadableFileIsPassedOverOnlyOnRequest(t *testing.T) {
	dir := jobFolder(t, name{1, 1})
	must(t, dir.Join(name{1, 2}.String()).MkdirAll(0o700))
	if _, _, err := (&Reader{Dir: dir}).Read(); !errors.Is(err, ErrUnreadable) {
		t.Error(err)
	}
	if c, damaged, err := (&Reader{Dir: dir, SkipUnreadable: true}).Read(); c.Sequence != 1 || len(damaged) != 1 || err != nil {
		t.Error(c, damaged, err)
	}
}

func TestAFolderWithoutItsPlanIsOfAJobThatIsOver(t *testing.T) {
	dir := jobFolder(t, name{1, 1})
	for _, gone := range []store.Path{dir.Join(api.PlanFile), dir} {
		must(t, gone.RemoveAll())
		if _, _, err := (&Reader{Dir: dir}).Read(); !errors.Is(err, ErrJobOver) {
			t.Errorf("without %s: %v", gone.Name, err)
		}
	}
}

func TestPruningKeepsTheNewestAndASaveCanBeRepeated(t *testing.T) {
	dir := jobFolder(t, name{1, 1}, name{1, 2}, name{1, 3}, name{2, 1}, name{2, 1})
	must(t, Prune(dir))
	if left, err := list(dir); err != nil || !slices.Equal(left, []name{{2, 1}, {1, 3}, {1, 2}}) {
		t.Errorf("left %v: %v", left, err)
	}
}

// stored is a file of the format's first version, which every later release must read.
const stored = `{"crc32":1282327270,"state":{"master":2,"address":"node7:41000","sequence":3,"epoch":4294967297,"renewed":{"worker:1":4294967298},"stage":0,"targets":{"worker":4},"sizes":{"worker":3},"ledger":{"restarts":2,"attempts":2,"training":{"failures":1,"faults":1}}}}`

func TestTheFirstVersionIsRead(t *testing.T) {
	want := api.Checkpoint{
		Master: 2, Address: "node7:41000", Sequence: 3, Epoch: 1<<32 + 1, Renewed: map[string]int{"worker:1": 1<<32 + 2},
		Targets: map[string]int{"worker": 4}, Sizes: map[string]int{"worker": 3}, Ledger: api.Ledger{Restarts: 2, Attempts: 2, Training: api.Spent{Failures: 1, Faults: 1}},
	}
	if got, ok := decode([]byte(stored)); !ok || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestNoDamagePassesForAnotherState(t *testing.T) {
	want, _ := decode([]byte(stored))
	rapid.Check(t, func(t *rapid.T) {
		data := []byte(stored)
		data[rapid.IntRange(0, len(data)-1).Draw(t, "at")] ^= byte(rapid.IntRange(1, 255).Draw(t, "flip"))
		if rapid.Bool().Draw(t, "cut") {
			data = data[:rapid.IntRange(0, len(data)).Draw(t, "length")]
		}
		if got, ok := decode(data); ok && !reflect.DeepEqual(got, want) {
			t.Fatalf("%s gives %+v", data, got)
		}
	})
}
