// Package store gives HDFS and local files one interface.
package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"sync"

	"tony/conf"
)

// Store is one file system. Its errors match those of package fs.
type Store interface {
	Stat(name string) (fs.FileInfo, error)
	ReadDir(name string) ([]fs.DirEntry, error)
	Open(name string) (fs.File, error)
	// Create fails if the file exists.
	Create(name string, perm fs.FileMode) (File, error)
	MkdirAll(name string, perm fs.FileMode) error
	// Rename replaces a file, but refuses to replace a folder that is not empty.
	Rename(from, to string) error
	RemoveAll(name string) error
	Close() error
}

// File is open for writing. After Sync, readers see all that was written. Only after Close has
// succeeded are its size and time final.
type File interface {
	io.WriteCloser
	Sync() error
}

// Stores opens each file system once, when first needed. It is safe for concurrent use.
type Stores struct {
	hadoop *conf.Hadoop
	user   string

	mu   sync.Mutex
	open map[string]Store
}

// New returns the file systems of a cluster or, if hadoop is nil, of this machine alone.
func New(hadoop *conf.Hadoop, user string) *Stores {
	return &Stores{hadoop: hadoop, user: user, open: map[string]Store{}}
}

// Resolve finds a URI, or a plain path on the default file system.
func (s *Stores) Resolve(location string) (Path, error) {
	scheme, authority, name := conf.SplitURI(location)
	if s.hadoop != nil {
		defaultScheme, defaultAuthority, _ := conf.SplitURI(s.hadoop.DefaultFS)
		if scheme == "" && !path.IsAbs(name) {
			name = path.Join("/", s.hadoop.HomePrefix, s.user, name)
		}
		if scheme == "" || (scheme == defaultScheme && authority == "") {
			scheme, authority = defaultScheme, defaultAuthority
		}
	}
	switch {
	case scheme == "file" || (scheme == "" && s.hadoop == nil):
		name, err := filepath.Abs(name)
		return Local(name), err
	case s.hadoop == nil:
		return Path{}, fmt.Errorf("a local job cannot use %s; copy it to this machine, or leave out --local", location)
	case scheme != "hdfs":
		return Path{}, fmt.Errorf("%s is on a file system of type %q, and tony supports hdfs and file; copy it to one of those, or check fs.defaultFS", location, scheme)
	}
	store, err := s.connect(authority)
	return Path{store, "hdfs://" + authority, path.Clean(name)}, err
}

func (s *Stores) connect(authority string) (Store, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open[authority] == nil {
		store, err := openHDFS(s.hadoop, authority, s.user)
		if err != nil {
			return nil, err
		}
		s.open[authority] = store
	}
	return s.open[authority], nil
}

// Close drops every connection.
func (s *Stores) Close() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, store := range s.open {
		err = errors.Join(err, store.Close())
	}
	clear(s.open)
	return err
}
