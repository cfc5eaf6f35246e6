package store

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"
)

// Path is a file or folder in some Store.
type Path struct {
	Store Store
	// Prefix is the scheme and authority that name the store.
	Prefix string
	Name   string
}

// URI names the path as Hadoop would.
func (p Path) URI() string { return p.Prefix + p.Name }

// Join returns a path below this one.
func (p Path) Join(elements ...string) Path {
	p.Name = path.Join(p.Name, path.Join(elements...))
	return p
}

// Holds reports whether a URI names this path, or something below it.
func (p Path) Holds(uri string) bool {
	return strings.HasPrefix(uri+"/", strings.TrimSuffix(p.URI(), "/")+"/")
}

// Nearest returns this path or, if it does not exist, the closest folder above it that does.
func (p Path) Nearest() Path {
	if _, err := p.Stat(); errors.Is(err, fs.ErrNotExist) && p.Name != "/" {
		return p.Join("..").Nearest()
	}
	return p
}

// CheckWritable asks a NameNode or a bucket whether this folder could be made, or written to, and changes nothing. Elsewhere only trying tells.
func (p Path) CheckWritable() error {
	if s, ok := p.Store.(interface{ checkWritable(folder Path) error }); ok {
		return s.checkWritable(p)
	}
	return nil
}

// Stat describes the file.
func (p Path) Stat() (fs.FileInfo, error) { return p.Store.Stat(p.Name) }

// Create opens a new file.
func (p Path) Create(perm fs.FileMode) (File, error) { return p.Store.Create(p.Name, perm) }

// MkdirAll makes the folder and its parents.
func (p Path) MkdirAll(perm fs.FileMode) error { return p.Store.MkdirAll(p.Name, perm) }

// RenameTo moves the file or folder within its store.
func (p Path) RenameTo(to Path) error { return p.Store.Rename(p.Name, to.Name) }

// RemoveAll deletes the file or folder, if it exists.
func (p Path) RemoveAll() error { return p.Store.RemoveAll(p.Name) }

// WriteFile writes a whole new file.
func (p Path) WriteFile(data []byte, perm fs.FileMode) error {
	return p.Write(perm, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// Write makes a new file of what fill writes. After a DataNode's failure, it starts again.
func (p Path) Write(perm fs.FileMode, fill func(io.Writer) error) error {
	return p.persevere(func() error {
		file, err := p.Create(perm)
		if err != nil {
			return err
		}
		buffered := bufio.NewWriterSize(file, 64<<10)
		err = fill(buffered)
		// The buffer has kept any failure of the file, which fill may have turned into text.
		return cmp.Or(buffered.Flush(), err, file.Close())
	})
}

// Open opens a file below this folder. With ReadDir, it makes a Path an [fs.FS].
func (p Path) Open(name string) (fs.File, error) { return p.Store.Open(p.Join(name).Name) }

// ReadDir lists a folder below this one, by name.
func (p Path) ReadDir(name string) ([]fs.DirEntry, error) { return p.Store.ReadDir(p.Join(name).Name) }
