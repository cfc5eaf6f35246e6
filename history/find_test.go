package history

import (
	"errors"
	"fmt"
	"io/fs"
	"testing"
	"time"

	"tony/internal/store"
)

func TestAMovedJobIsFoundWhateverTheZone(t *testing.T) {
	finished, ended := store.Local(t.TempDir()), time.Date(2026, 1, 1, 11, 0, 0, 0, time.UTC)
	id := func(n int) string { return fmt.Sprintf("application_%d_%04d", ended.Add(-time.Hour).UnixMilli(), n) }
	// The last is where TonY puts a killed job: under the day on which its portal noticed.
	for n, date := range []string{"2025/12/31", "2026/01/01", "2026/01/02", "2026/03/01"} {
		want := finished.Join(date, id(n))
		if err := want.MkdirAll(dirMode); err != nil {
			t.Fatal(err)
		}
		for _, hint := range []time.Time{ended, {}} {
			if got, err := Find(finished, id(n), hint); got != want || err != nil {
				t.Errorf("%s, given %v: %s, %v", date, hint, got.Name, err)
			}
		}
	}
	for _, absent := range []string{id(9), "..", "application_1_1/.."} {
		if got, err := Find(finished, absent, ended); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: %s, %v", absent, got.Name, err)
		}
	}
}
