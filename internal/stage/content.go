package stage

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"

	"tony/internal/store"
)

func upload(ctx context.Context, item Item, target store.Path, progress io.Writer) (digest string, err error) {
	file, err := target.Create(0o500) // as a node leaves it: runnable, and read-only
	if err != nil {
		return "", err
	}
	buffered := bufio.NewWriterSize(file, 256<<10)
	out, finish := io.Writer(buffered), func() error { return nil }
	if item.compress {
		compressor, _ := gzip.NewWriterLevel(buffered, gzip.BestSpeed) // the level is valid
		out, finish = compressor, compressor.Close
	}
	if digest, _, err = hashContent(ctx, item.name, item.write, io.MultiWriter(out, progress)); err != nil {
		_ = file.Close() // the first error is the cause
		return "", err
	}
	return digest, cmp.Or(finish(), buffered.Flush(), file.Close())
}

func (item Item) digest(ctx context.Context) (digest string, length int64, err error) {
	if item.identify != nil {
		return hashContent(ctx, item.name, item.identify, io.Discard)
	}
	return hashContent(ctx, item.name, item.write, io.Discard)
}

// hashContent copies content to out. The name is hashed too, since a folder holds one file.
func hashContent(ctx context.Context, name string, write func(io.Writer) error, out io.Writer) (digest string, length int64, err error) {
	hash := sha256.New()
	hash.Write([]byte(name + "\x00"))
	err = write(writerFunc(func(p []byte) (int, error) {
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
