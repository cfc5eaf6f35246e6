package history

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"tony/internal/store"
)

// DayLayout is how the date folders below the finished one are named.
const DayLayout = "2006/01/02"

const day = 24 * time.Hour

// Find returns the folder to which a portal has moved a job, whatever the portal's time zone. If
// ended is zero or misleads, it tries each day since the cluster's start, the newest first. Its
// error matches [fs.ErrNotExist] if there is no such folder.
func Find(finished store.Path, id string, ended time.Time) (store.Path, error) {
	if !IsID(id) {
		return store.Path{}, fmt.Errorf("%q is not an application id: %w", id, fs.ErrNotExist)
	}
	// No zone is a whole day from UTC.
	for _, shift := range []time.Duration{0, -day, day} {
		if !ended.IsZero() {
			dir := finished.Join(ended.Add(shift).UTC().Format(DayLayout), id)
			if _, err := dir.Stat(); err == nil {
				return dir, nil
			}
		}
	}
	clusterStart, _ := strconv.ParseInt(strings.Split(id, "_")[1], 10, 64)
	return search(finished, id, strings.Split(time.UnixMilli(clusterStart).Add(-day).UTC().Format(DayLayout), "/"))
}

// search descends through one level of date folders for each element of earliest. An empty element sets no bound.
func search(dir store.Path, id string, earliest []string) (store.Path, error) {
	if len(earliest) == 0 {
		_, err := dir.Join(id).Stat()
		return dir.Join(id), err
	}
	entries, failure := dir.ReadDir(".")
	for _, entry := range slices.Backward(entries) {
		name, below := entry.Name(), earliest[1:]
		if !entry.IsDir() || strings.Trim(name, "0123456789") != "" || name < earliest[0] {
			continue
		}
		if name != earliest[0] {
			below = make([]string, len(below))
		}
		found, err := search(dir.Join(name), id, below)
		if err == nil {
			return found, nil
		}
		if !errors.Is(err, fs.ErrNotExist) {
			failure = err // one closed folder does not hide the others
		}
	}
	if failure != nil {
		return store.Path{}, failure
	}
	return store.Path{}, fmt.Errorf("%s has no folder for %s: %w", dir.URI(), id, fs.ErrNotExist)
}
