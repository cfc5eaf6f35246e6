package joblogs

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"

	"tony/internal/api"
)

// open reads from an offset as [Logs.Open] takes it.
func (u upload) open(ctx context.Context, q query, offset int64) (*File, error) {
	file, err := openAt(ctx, u.file.Path)
	if err != nil {
		return nil, unreadable(u.file.Path, err)
	}
	log, size, err := u.logs.open(file, q.name)
	if offset = api.Within(size, offset).Offset; log != nil && offset < size {
		err = log.skip(offset)
	}
	if log != nil && err == nil {
		return newFile(log, file, offset, size), nil
	}
	if _ = file.Close(); err != nil {
		return nil, unreadable(u.file.Path, err)
	}
	return nil, noSuchFile(q.Container, q.name)
}

// openUploads makes one log of the parts that a node uploaded at intervals. There is usually one.
func openUploads(ctx context.Context, q query, uploads []upload) (*File, error) {
	if len(uploads) == 1 {
		return uploads[0].open(ctx, q, q.offset)
	}
	whole := &joined{ctx: ctx, query: q}
	var size int64
	for _, u := range slices.Backward(uploads) {
		file, err := u.open(ctx, q, 0)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		_ = file.Close()
		if size += file.Size; size < 0 {
			return nil, unreadable(u.file.Path, errDamaged)
		}
		if whole.parts = append(whole.parts, part{u, file.Size}); !u.logs.continues() {
			break
		}
	}
	if len(whole.parts) == 0 {
		return nil, noSuchFile(q.Container, q.name)
	}
	slices.Reverse(whole.parts)
	whole.skip = api.Within(size, q.offset).Offset
	return newFile(whole, whole, whole.skip, size), nil
}

type part struct {
	upload
	size int64
}

// joined has one part open at a time.
type joined struct {
	ctx     context.Context
	query   query
	parts   []part
	skip    int64
	current *File
}

func (j *joined) Read(data []byte) (n int, err error) {
	for j.current == nil {
		if len(j.parts) == 0 {
			return 0, io.EOF
		}
		if next := j.parts[0]; j.skip < next.size {
			if j.current, err = next.open(j.ctx, j.query, j.skip); err != nil {
				return 0, err
			}
		}
		j.parts, j.skip = j.parts[1:], max(0, j.skip-j.parts[0].size)
	}
	if n, err = j.current.Read(data); !errors.Is(err, io.EOF) {
		return n, err
	}
	if err := j.Close(); err != nil {
		return 0, err
	}
	return j.Read(data)
}

func (j *joined) Close() error {
	current := j.current
	if j.current = nil; current == nil {
		return nil
	}
	return current.Close()
}
