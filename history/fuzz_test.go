package history

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"tony/internal/store"
)

func FuzzSideFiles(f *testing.F) {
	dir := f.TempDir()
	w, err := Create(store.Local(dir), planOf(3), began)
	if err == nil {
		err = errors.Join(w.Append(script(eventful)), w.AppendSeries([]Series{{"worker:0", []Point{{Time: began, CPU: 1}}}}), w.Close("FAILED", at(60)))
	}
	if err != nil {
		f.Fatal(err)
	}
	for _, name := range []string{detailsFile, usageFile} {
		data, _ := os.ReadFile(filepath.Join(dir, name))
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		folder := fstest.MapFS{"application_1_0001-1000-2000-u-FAILED.jhist": {}, detailsFile: {Data: data}, usageFile: {Data: data}}
		job, _ := Read(folder)
		series, _ := ReadSeries(folder)
		if _, err := json.Marshal([]any{job, series}); err != nil || job.ID != "application_1_0001" || job.State != "FAILED" {
			t.Errorf("%s has %s, and as JSON: %v", job.ID, job.State, err)
		}
	})
}

func FuzzNames(f *testing.F) {
	const held = "application_1700000000000_0001"
	for _, seed := range []string{held, held + "-1700000000001-a-1.b.jhist.inprogress", held + "-1700000000001-1700000000002-a-B-KILLED.jhist"} {
		f.Add(seed)
	}
	finished := f.TempDir()
	if err := os.MkdirAll(filepath.Join(finished, "2023/11/15", held), 0o755); err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if name, ok := parseFileName(text); ok {
			if again, _ := parseFileName(name.String()); again != name || name.user == "" || name.supersedes(name) {
				t.Errorf("%+v is read back as %+v", name, again)
			}
		}
		if IsID(text) && strings.Trim(strings.TrimPrefix(text, "application"), "_0123456789") != "" {
			t.Error("it passes for an id")
		}
		if dir, err := Find(store.Local(finished), text, time.Time{}); (err == nil) != (text == held) || (err != nil && !errors.Is(err, fs.ErrNotExist)) {
			t.Errorf("it leads to %s, %v", dir.Name, err)
		}
	})
}
