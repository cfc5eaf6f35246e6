package stage

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"runtime"

	"github.com/klauspost/pgzip"

	"tony/internal/store"
)

const (
	// compressionLevel packs as tightly as gzip -1, and is no slower than the library's level 1.
	compressionLevel = 2
	// These two bound the memory of an upload.
	compressionBlock = 256 << 10
	maxCompressors   = 8
)

// upload returns the digest of what it sent.
func upload(ctx context.Context, item Item, target store.Path, progress io.Writer) (digest string, err error) {
	const mode = 0o500 // as a node leaves it: runnable, and read-only
	err = target.Write(mode, func(file io.Writer) (err error) {
		digest, err = item.send(ctx, file, progress)
		return err
	})
	if err == nil && item.identify != nil {
		digest, _, err = item.hash(ctx) // nothing is published on the word of a remembered digest
	}
	if err == nil && item.hashes != nil {
		item.hashes.verify(item, digest)
	}
	return digest, err
}

// send writes an item as it is stored to out, and its content to progress.
func (item Item) send(ctx context.Context, out, progress io.Writer) (digest string, err error) {
	if item.splice != nil && item.splice.verified.Load() {
		return "", item.splice.write(out, untilDone(ctx, progress))
	}
	finish := func() error { return nil }
	if item.compress {
		compressor, _ := pgzip.NewWriterLevel(out, compressionLevel) // the level is valid, as are the sizes
		_ = compressor.SetConcurrency(compressionBlock, min(runtime.GOMAXPROCS(0), maxCompressors))
		defer compressor.Reset(io.Discard) // which, unlike Close, ends its goroutines after a failure too
		out, finish = compressor, compressor.Close
	}
	if out = io.MultiWriter(out, progress); item.identify != nil {
		err = item.write(untilDone(ctx, out))
	} else {
		digest, _, err = hashContent(ctx, item.name, item.write, out)
	}
	if err != nil {
		return "", err
	}
	return digest, finish()
}

// digest names an item's content. It reads that unless the answer is remembered.
func (item Item) digest(ctx context.Context) (digest string, length int64, err error) {
	if item.hashes != nil {
		return item.hashes.digest(ctx, item)
	}
	return item.hash(ctx)
}

func (item Item) hash(ctx context.Context) (digest string, length int64, err error) {
	if item.identify != nil {
		return hashContent(ctx, item.name, item.identify, io.Discard)
	}
	return hashContent(ctx, item.name, item.write, io.Discard)
}

// hashContent copies content to out. The name is hashed too, since a folder holds one file.
func hashContent(ctx context.Context, name string, write func(io.Writer) error, out io.Writer) (digest string, length int64, err error) {
	hash := sha256.New()
	hash.Write([]byte(name + "\x00"))
	err = write(untilDone(ctx, writerFunc(func(p []byte) (int, error) {
		hash.Write(p)
		length += int64(len(p))
		return out.Write(p)
	})))
	return hex.EncodeToString(hash.Sum(nil)), length, err
}

func untilDone(ctx context.Context, out io.Writer) io.Writer {
	return writerFunc(func(p []byte) (int, error) {
		if ctx.Err() != nil {
			return 0, context.Cause(ctx)
		}
		return out.Write(p)
	})
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
