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
	return (&copier{ctx: ctx, replace: replace}).run(from, to)
}

// Delivery is a [Copy] that replaces files, and that may be tried again.
type Delivery struct{ arrived sync.Map }

// Try passes over what an earlier try has put there, as a second copy of it would need room beside the first.
func (d *Delivery) Try(ctx context.Context, from, to Path) (skipped []string, err error) {
	return (&copier{ctx: ctx, replace: true, arrived: &d.arrived}).run(from, to)
}

func (c *copier) run(from, to Path) (skipped []string, err error) {
	if to.InBucket() {
		folder := to.Join("..")
		if info, err := from.Stat(); err == nil && info.IsDir() {
			folder = to
		}
		if err := folder.checkFolder(); err != nil {
			return nil, err
		}
	}
	c.files.SetLimit(parallelCopies)
	c.walk(from, to, nil, nil)
	_ = c.files.Wait() // they report through fail
	for _, work := range c.crowded {
		c.fail(work())
	}
	if c.failures > 1 {
		c.first = fmt.Errorf("%w, and %d more failed", c.first, c.failures-1)
	}
	return c.skipped, cmp.Or(c.ctx.Err(), c.first)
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
	// arrived is nil, or has the names of the files that were written.
	arrived *sync.Map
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
		c.start(func() error { return c.copyFile(from, to, info) }, inside && !to.IsLocal())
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

func (c *copier) copyFile(from, to Path, info fs.FileInfo) error {
	if c.hasDelivered(to, info.Size()) {
		return nil
	}
	// A private file stays private, but one that a node made read-only need not stay so.
	perm := info.Mode().Perm()&0o755 | 0o600
	err := to.receive(c.ctx, func() (io.ReadCloser, error) { return from.Open(".") }, perm, c.replace, info.Mode().IsRegular())
	if err == nil && c.arrived != nil {
		c.arrived.Store(to.Name, nil)
	}
	return err
}

// hasDelivered looks again, because whoever made room may have deleted this very file.
func (c *copier) hasDelivered(file Path, size int64) bool {
	if c.arrived == nil {
		return false
	}
	if _, written := c.arrived.Load(file.Name); !written {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Size() == size
}
