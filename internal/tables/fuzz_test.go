package tables

import (
	"bytes"
	"encoding/binary"
	"math"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"tony/internal/store"
)

// A header whose first key claims to be 2 GiB long.
var boastful = slices.Concat([]byte("Obj\x01\x02"), binary.AppendVarint(nil, math.MaxInt32))

func TestADamagedFileCannotClaimGigabytes(t *testing.T) {
	path := store.Local(t.TempDir()).Join("day.avro")
	must(t, os.WriteFile(path.Name, boastful, 0o644))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := readFile(path, nil)
	runtime.ReadMemStats(&after)
	if used := (after.TotalAlloc - before.TotalAlloc) >> 20; err == nil || used > 10 {
		t.Errorf("%d MiB, %v", used, err)
	}
}

func FuzzDayFile(f *testing.F) {
	dir := store.Local(f.TempDir())
	must(f, export(f.Context(), dir, jobOf(1, "FAILED")))
	path := dir.Join(jobsName, "2026-03-02.avro")
	whole, err := os.ReadFile(path.Name)
	must(f, err)
	f.Add(whole)
	f.Add(boastful)
	f.Fuzz(func(t *testing.T, data []byte) {
		must(t, os.WriteFile(path.Name, data, 0o644))
		err := export(t.Context(), dir, jobOf(4, "RUNNING"))
		if left, _ := os.ReadFile(path.Name); err != nil && (!bytes.Equal(left, data) || !strings.Contains(err.Error(), path.Name)) {
			t.Errorf("%v does not name the file, or has changed it", err)
		}
	})
}
