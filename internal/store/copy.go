package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sync/errgroup"
)

const parallelCopies = 4

// Copy copies a file, or a folder's contents, to a path that need not exist yet. A file that is
// already there is an error that matches [fs.ErrExist], unless replace is set. One failure does not
// keep the other files back.
//
// It follows links. What cannot be copied by its nature is returned as skipped: within a folder, a
// link to nothing or to a folder above it, a socket, a pipe or a device.
func Copy(ctx context.Context, from, to Path, replace bool) (skipped []string, err error) {
	if to.InBucket() {
		folder := to.Join("..")
		if info, err := from.Stat(); err == nil && info.IsDir() {
			folder = to
		}
		if err := folder.checkFolder(); err != nil {
			return nil, err
		}
	}
	c := &copier{ctx: ctx, replace: replace}
	c.files.SetLimit(parallelCopies)
	c.walk(from, to, nil, nil)
	_ = c.files.Wait() // they report through fail
	for _, work := range c.crowded {
		c.fail(work())
	}
	if c.failures > 1 {
		c.first = fmt.Errorf("%w, and %d more failed", c.first, c.failures-1)
	}
	return c.skipped, cmp.Or(ctx.Err(), c.first)
}

// DescribeSkipped tells a user of what Copy skipped.
func DescribeSkipped(skipped []string) string {
	text := skipped[0] + " is left out, being a link to nothing or to its own folder, or a special file"
	if len(skipped) > 1 {
		text += fmt.Sprintf("; so are %d more", len(skipped)-1)
	}
	return text
}

type copier struct {
	ctx     context.Context
	replace bool
	files   errgroup.Group
	skipped []string

	mu       sync.Mutex
	first    error
	failures int
	// crowded has the copies that found no room beside the others.
	crowded []func() error
}

// start runs a copy beside the others. HDFS charges a quota a whole block for each open file, so one that is refused may yet fit alone.
func (c *copier) start(work func() error, mayFitAlone bool) {
	c.files.Go(func() error {
		if err := work(); !mayFitAlone || !IsFull(err) {
			c.fail(err)
			return nil
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.crowded = append(c.crowded, work)
		return nil
	})
}

func (c *copier) fail(err error) {
	if err != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.first, c.failures = cmp.Or(c.first, err), c.failures+1
	}
}

func (c *copier) walk(from, to Path, listed fs.DirEntry, parents []fs.FileInfo) {
	describe := from.Stat
	if listed != nil && listed.Type()&fs.ModeSymlink == 0 {
		describe = listed.Info // which spares a remote store a call
	}
	info, err := describe()
	inside := len(parents) > 0
	switch {
	case c.ctx.Err() != nil:
	case inside && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ELOOP)):
		c.skipped = append(c.skipped, from.Name)
	case err != nil:
		c.fail(err)
	case info.Mode().IsRegular() || (!inside && !info.IsDir()):
		c.start(func() error { return copyFile(c.ctx, from, to, info.Mode(), c.replace) }, inside && !to.IsLocal())
	case !info.IsDir() || slices.ContainsFunc(parents, func(parent fs.FileInfo) bool { return os.SameFile(parent, info) }):
		c.skipped = append(c.skipped, from.Name)
	default:
		to.ClearAbandoned()
		entries, err := from.ReadDir(".")
		if c.fail(err); len(entries) == 0 {
			c.fail(to.MkdirAll(0o755)) // any other is made with its first file
		}
		for _, entry := range entries {
			if !temporaryName.MatchString(entry.Name()) { // half of another writer's file
				c.walk(from.Join(entry.Name()), to.Join(entry.Name()), entry, append(parents, info))
			}
		}
	}
}

func copyFile(ctx context.Context, from, to Path, mode fs.FileMode, replace bool) error {
	// A private file stays private, but one that a node made read-only need not stay so.
	return to.receive(ctx, func() (io.ReadCloser, error) { return from.Open(".") }, mode.Perm()&0o755|0o600, replace, mode.IsRegular())
}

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
