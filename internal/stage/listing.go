package stage

import (
	"context"
	"io/fs"
	"slices"
	"time"

	"tony/internal/store"
)

// Listing is what a cache holds.
type Listing struct {
	// Entries has the longest unused first.
	Entries []Stored
	// Unfinished counts the bytes of uploads that are under way, or whose clients have died.
	Unfinished int64
	// Opaque jobs do not say what they need.
	Opaque []string
}

// List changes nothing.
func (k Keeper) List(ctx context.Context) (Listing, error) {
	infos, err := list(k.Cache.Dir)
	if err != nil {
		return Listing{}, err
	}
	s, err := k.survey(ctx, time.Now())
	if err != nil {
		return Listing{}, err
	}
	listing := Listing{Entries: k.entries(infos, s), Opaque: s.opaque}
	uploads := slices.DeleteFunc(infos, func(info fs.FileInfo) bool { _, is := uploaderOf(info); return !is })
	if listing.Unfinished, err = sizeOf(k.Cache.Dir, uploads); err != nil {
		return Listing{}, err
	}
	return listing, measure(ctx, listing.Entries)
}

// measure fills in what takes a call for each entry.
func measure(ctx context.Context, entries []Stored) error {
	return each(ctx, len(entries), func(i int) error {
		entry := &entries[i]
		files, err := list(entry.Dir)
		for _, file := range files {
			if file.Name() == manifestFile {
				entry.Environment = true
			} else if !file.IsDir() {
				entry.Name = file.Name()
			}
		}
		if err == nil {
			entry.Size, err = sizeOf(entry.Dir, files)
		}
		return err
	})
}

func sizeOf(dir store.Path, files []fs.FileInfo) (total int64, _ error) {
	for _, file := range files {
		size := file.Size()
		if file.IsDir() {
			within, err := list(dir.Join(file.Name()))
			if err == nil {
				size, err = sizeOf(dir.Join(file.Name()), within)
			}
			if err != nil {
				return 0, err
			}
		}
		total += size
	}
	return total, nil
}
