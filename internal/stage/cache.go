package stage

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"

	"tony/internal/store"
)

// Cache holds one user's staged files, each as <sha256>/<name>. A node caches by path and time,
// so a published file is never touched again.
type Cache struct {
	Dir store.Path
	// claim is nil until the cache serves a job.
	claim *Claim
}

// Entry is an item's place in the cache.
type Entry struct {
	Path store.Path
	// Info is nil if the content is not there yet.
	Info fs.FileInfo
	// Length counts the content's bytes, before any compression of ours.
	Length int64
	// Manifest describes an environment.
	Manifest *Manifest
}

// manifestFile lies beside an environment, so that later jobs are checked without reading it.
const manifestFile = "manifest-v1.json"

// uploadPrefix begins the name of an entry that is being written.
const uploadPrefix = "tmp-"

// Find hashes an item and looks it up, and checks an archive that is new. It changes nothing.
func (c Cache) Find(ctx context.Context, item Item) (Entry, error) {
	digest, length, err := item.digest(ctx)
	if err != nil {
		return Entry{}, fmt.Errorf("read %s: %w", item.Source, err)
	}
	dir := c.Dir.Join(digest)
	entry := Entry{Path: dir.Join(item.name), Length: length}
	switch info, err := entry.Path.Stat(); {
	case err == nil:
		if entry.Info = info; !item.environment {
			return entry, nil
		}
		if data, err := fs.ReadFile(dir, manifestFile); err == nil && json.Unmarshal(data, &entry.Manifest) == nil {
			return entry, nil
		}
	case !errors.Is(err, fs.ErrNotExist):
		return Entry{}, err
	}
	in, err := item.inspected(ctx)
	if in != nil && item.environment {
		entry.Manifest = &in.manifest
	}
	if in != nil && item.compress {
		entry.Length = in.length
	}
	return entry, err
}

// Publish uploads an item that Find did not find, or that has been pruned since, and copies its content to progress.
// The file appears whole or not at all, under the hash of what was really sent. An archive must still be the one that was checked.
func (c Cache) Publish(ctx context.Context, item Item, entry Entry, progress io.Writer) (Entry, error) {
	dir := entry.Path.Join("..")
	if entry.Info != nil {
		err := c.claim.hold(ctx, path.Base(dir.Name))
		if err != nil {
			return Entry{}, err
		}
		// If it was pruned and published again, it has a new time.
		if entry.Info, err = entry.Path.Stat(); !errors.Is(err, fs.ErrNotExist) {
			return entry, err
		}
	}
	temporary := c.Dir.Join(uploadPrefix + c.claim.owner() + rand.Text())
	if err := temporary.MkdirAll(0o700); err != nil {
		return Entry{}, err
	}
	digest, err := upload(ctx, item, temporary.Join(item.name), progress)
	switch {
	case err != nil:
	case c.Dir.Join(digest).Name != dir.Name && item.inspect != nil:
		err = errors.New("it changed during the upload; submit again when nothing writes to it")
	case entry.Manifest != nil:
		data, _ := json.Marshal(entry.Manifest) // maps of strings always encode
		err = temporary.Join(manifestFile).WriteFile(data, 0o400)
	}
	if err == nil {
		err = c.claim.hold(ctx, digest)
	}
	if err != nil {
		return Entry{}, errors.Join(err, temporary.RemoveAll())
	}
	// If another client got there first the rename is refused, and its file serves us too.
	renameErr := temporary.RenameTo(c.Dir.Join(digest))
	if renameErr != nil {
		renameErr = errors.Join(renameErr, temporary.RemoveAll())
	}
	entry.Path = c.Dir.Join(digest, item.name)
	if entry.Info, err = entry.Path.Stat(); err != nil {
		return Entry{}, errors.Join(renameErr, err)
	}
	return entry, nil
}
