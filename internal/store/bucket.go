package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"syscall"
)

// bucket is an object store. Nothing outside a store's own files asks which one it is.
type bucket interface {
	Store
	// receive needs no temporary name, as an object appears whole or not at all. It leaves none if ctx has ended.
	receive(ctx context.Context, name string, content io.Reader, replace bool) error
	// overwrite is receive in a single call.
	overwrite(name string, content []byte) error
	// isPublic reports whether a folder that has been made can be read without credentials.
	isPublic(folder string) bool
}

// InBucket reports whether the path is in an object store. There, a folder's time does not follow
// its content, nothing has an owner or permissions, and a folder is renamed file by file.
func (p Path) InBucket() bool {
	_, is := p.Store.(bucket)
	return is
}

// CheckPrivate refuses a new folder in a bucket that is open to the public. Elsewhere its mode guards it.
func (p Path) CheckPrivate() error {
	if b, ok := p.Store.(bucket); ok && b.isPublic(p.Name) {
		return fmt.Errorf("anyone can read %s without credentials", p.Prefix)
	}
	return nil
}

// checkFolder refuses a folder that is a file or lies below one. A bucket would take it, and the file would hide it.
func (p Path) checkFolder() error {
	if !p.InBucket() {
		return nil
	}
	switch info, err := p.Stat(); {
	case errors.Is(err, fs.ErrNotExist):
		return p.Join("..").checkFolder()
	case err == nil && !info.IsDir():
		return &fs.PathError{Op: "mkdir", Path: p.URI(), Err: syscall.ENOTDIR}
	}
	return nil // one may write where one may not look
}
