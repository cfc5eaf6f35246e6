package stage

import (
	"bufio"
	"compress/gzip"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"tony/internal/store"
)

// Cache holds one user's staged files, each as <sha256>/<name>. A node caches by path and time,
// so a published file is never touched again.
type Cache struct{ Dir store.Path }

// Entry is an item's place in the cache.
type Entry struct {
	Path store.Path
	// Info is nil if the content is not there yet.
	Info fs.FileInfo
	// Length counts the content's bytes, before any compression of ours.
	Length int64
}

// Find hashes an item and looks it up, and checks an archive that is new. It changes nothing.
func (c Cache) Find(ctx context.Context, item Item) (Entry, error) {
	digest, length, err := hashContent(ctx, item, io.Discard)
	if err != nil {
		return Entry{}, fmt.Errorf("read %s: %w", item.Source, err)
	}
	entry := Entry{Path: c.Dir.Join(digest, item.name), Length: length}
	info, err := entry.Path.Stat()
	switch {
	case err == nil:
		entry.Info = info
	case !errors.Is(err, fs.ErrNotExist):
		return Entry{}, err
	case item.isTar:
		return entry, verifyTar(ctx, item.Source)
	}
	return entry, nil
}

// Publish uploads an item, and copies its content to progress. The file appears whole or not at
// all, under the hash of what was really sent, in case the source changed after Find.
func (c Cache) Publish(ctx context.Context, item Item, progress io.Writer) (Entry, error) {
	temporary := c.Dir.Join("tmp-" + rand.Text())
	if err := temporary.MkdirAll(0o700); err != nil {
		return Entry{}, err
	}
	digest, length, err := upload(ctx, item, temporary.Join(item.name), progress)
	if err != nil {
		return Entry{}, errors.Join(err, temporary.RemoveAll())
	}
	// If another client got there first the rename is refused, and its file serves us too.
	renameErr := temporary.RenameTo(c.Dir.Join(digest))
	if renameErr != nil {
		renameErr = errors.Join(renameErr, temporary.RemoveAll())
	}
	entry := Entry{Path: c.Dir.Join(digest, item.name), Length: length}
	if entry.Info, err = entry.Path.Stat(); err != nil {
		return Entry{}, errors.Join(renameErr, err)
	}
	return entry, nil
}

func upload(ctx context.Context, item Item, target store.Path, progress io.Writer) (digest string, length int64, err error) {
	file, err := target.Create(0o500) // as a node leaves it: runnable, and read-only
	if err != nil {
		return "", 0, err
	}
	buffered := bufio.NewWriterSize(file, 256<<10)
	out, finish := io.Writer(buffered), func() error { return nil }
	if item.compress {
		compressor, _ := gzip.NewWriterLevel(buffered, gzip.BestSpeed) // the level is valid
		out, finish = compressor, compressor.Close
	}
	if digest, length, err = hashContent(ctx, item, io.MultiWriter(out, progress)); err != nil {
		_ = file.Close() // the first error is the cause
		return "", 0, err
	}
	return digest, length, errors.Join(finish(), buffered.Flush(), file.Close())
}

// hashContent copies an item to out. The name is hashed too, since a folder holds one file.
func hashContent(ctx context.Context, item Item, out io.Writer) (digest string, length int64, err error) {
	hash := sha256.New()
	hash.Write([]byte(item.name + "\x00"))
	err = item.write(writerFunc(func(p []byte) (int, error) {
		if ctx.Err() != nil {
			return 0, context.Cause(ctx)
		}
		hash.Write(p)
		length += int64(len(p))
		return out.Write(p)
	}))
	return hex.EncodeToString(hash.Sum(nil)), length, err
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
