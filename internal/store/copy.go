package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"

	"golang.org/x/sync/errgroup"
)

const (
	parallelCopies = 4
	// maxCopyDepth ends a copy that follows a link round in a circle.
	maxCopyDepth = 40
)

// Copy copies a file, or a folder's contents, to a path that need not exist yet. It follows links,
// and passes over sockets, pipes and devices. A file that is already there is an error that
// matches [fs.ErrExist], unless replace is set.
func Copy(ctx context.Context, from, to Path, replace bool) error {
	files, ctx := errgroup.WithContext(ctx)
	files.SetLimit(parallelCopies)
	var walk func(from, to Path, depth int) error
	walk = func(from, to Path, depth int) error {
		info, err := from.Stat()
		switch {
		case errors.Is(err, fs.ErrNotExist) && depth > 0:
			return nil // a link to nothing
		case err != nil || ctx.Err() != nil:
			return errors.Join(err, ctx.Err())
		case info.Mode().IsRegular():
			files.Go(func() error { return copyFile(ctx, from, to, info.Mode(), replace) })
			return nil
		case !info.IsDir():
			return nil
		case depth == maxCopyDepth:
			return fmt.Errorf("%s is more than %d folders deep; look for a link that leads back to its own folder", from.Name, maxCopyDepth)
		}
		entries, err := from.ReadDir(".")
		if err == nil {
			err = to.MkdirAll(0o755)
		}
		for i := 0; i < len(entries) && err == nil; i++ {
			err = walk(from.Join(entries[i].Name()), to.Join(entries[i].Name()), depth+1)
		}
		return err
	}
	walkErr := walk(from, to, 0)
	if err := files.Wait(); err != nil {
		return err
	}
	return walkErr
}

func copyFile(ctx context.Context, from, to Path, mode fs.FileMode, replace bool) error {
	file, err := from.Open(".")
	if err != nil {
		return err
	}
	defer file.Close()
	// A private file stays private, but one that a node made read-only need not stay so.
	return to.Receive(ctx, file, mode.Perm()&0o755|0o600, replace)
}

// Receive writes a file that appears whole or not at all. It makes the folders that lead there.
func (p Path) Receive(ctx context.Context, content io.Reader, perm fs.FileMode, replace bool) error {
	if info, err := p.Stat(); err == nil && (!replace || info.IsDir()) {
		return &fs.PathError{Op: "create", Path: p.URI(), Err: fs.ErrExist}
	}
	// Hadoop's readers pass over names that begin with a dot.
	temporary := p.Join("..", ".tony-"+rand.Text())
	file, err := temporary.Create(perm)
	if errors.Is(err, fs.ErrNotExist) {
		if err = p.Join("..").MkdirAll(0o755); err == nil {
			file, err = temporary.Create(perm)
		}
	}
	if err != nil {
		return fmt.Errorf("write to %s: %w", p.Prefix+path.Dir(p.Name), Cause(err))
	}
	_, err = io.Copy(file, contextReader{ctx, content})
	if err = errors.Join(err, file.Close()); err == nil {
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
