package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
)

// Receive writes a file that appears whole or not at all. It makes the folders that lead there.
func (p Path) Receive(ctx context.Context, content io.Reader, perm fs.FileMode, replace bool) error {
	if err := p.Join("..").checkFolder(); err != nil {
		return err
	}
	return p.receive(ctx, func() (io.ReadCloser, error) { return io.NopCloser(content), nil }, perm, replace, false)
}

func (p Path) receive(ctx context.Context, open func() (io.ReadCloser, error), perm fs.FileMode, replace, repeatable bool) (err error) {
	if info, err := p.Stat(); err == nil && (!replace || info.IsDir()) {
		return &fs.PathError{Op: "create", Path: p.URI(), Err: fs.ErrExist}
	}
	temporary := p.temporary()
	write := func() error {
		content, err := open()
		if err != nil {
			return err
		}
		defer content.Close()
		if b, ok := p.Store.(bucket); ok {
			return b.receive(ctx, p.Name, content, replace)
		}
		return p.writeBeside(ctx, temporary, content, perm)
	}
	if repeatable {
		return temporary.persevere(write)
	}
	return write()
}

func (p Path) writeBeside(ctx context.Context, temporary Path, content io.Reader, perm fs.FileMode) error {
	file, err := temporary.Create(perm)
	if errors.Is(err, fs.ErrNotExist) {
		if err = p.Join("..").MkdirAll(0o755); err == nil {
			file, err = temporary.Create(perm)
		}
	}
	if err != nil {
		return fmt.Errorf("write to %s: %w", p.Join("..").URI(), Cause(err))
	}
	_, err = io.Copy(file, contextReader{ctx, content})
	// An interrupt also ends the program that writes to a pipe, and that looks like the content's end.
	if err = cmp.Or(err, file.Close(), ctx.Err()); err == nil {
		err = temporary.RenameTo(p)
	}
	if err != nil {
		_ = temporary.RemoveAll() // the first error is the cause
		return fmt.Errorf("write %s: %w", p.URI(), Cause(err))
	}
	return nil
}

// Cause drops the operation and the path from an error, for a message that names the path itself.
func Cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

type contextReader struct {
	ctx context.Context
	io.Reader
}

func (r contextReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}
