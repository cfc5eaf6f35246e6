// Package store gives HDFS, viewfs, Google Cloud Storage and local files one interface. Each has the
// files that begin with its name, and a case in [Stores.Resolve]. What object stores share is in bucket.go.
package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"tony/conf"
	"tony/internal/hadoopauth"
	"tony/internal/ipc"
)

// Store is one file system. Its errors match those of package fs.
type Store interface {
	Stat(name string) (fs.FileInfo, error)
	ReadDir(name string) ([]fs.DirEntry, error)
	// Open returns a file that is also an [io.ReaderAt].
	Open(name string) (fs.File, error)
	// Create fails if the file exists. In a bucket, it is Close that does.
	Create(name string, perm fs.FileMode) (File, error)
	MkdirAll(name string, perm fs.FileMode) error
	// Rename replaces a file, but refuses to replace a folder that is not empty.
	Rename(from, to string) error
	RemoveAll(name string) error
	Close() error
}

// File is open for writing. After Sync, readers see all that was written; in a bucket, only a
// log can Sync. Only after Close has succeeded are its size and time final.
type File interface {
	io.WriteCloser
	Sync() error
}

// Stores opens each file system once, when first needed. It is safe for concurrent use.
type Stores struct {
	hadoop   *conf.Hadoop
	identity hadoopauth.Identity
	patience ipc.Patience
	// ctx ends at Close, and with it every wait for a NameNode.
	ctx    context.Context
	cancel context.CancelFunc

	mu   sync.Mutex
	open map[string]*hdfsStore
	// gcs is nil until a gs:// location is named.
	gcs *gcsClient
}

// New returns the file systems of a cluster or, if hadoop is nil, of this machine alone.
func New(hadoop *conf.Hadoop, identity hadoopauth.Identity, patience ipc.Patience) *Stores {
	s := &Stores{hadoop: hadoop, identity: identity, patience: patience, open: map[string]*hdfsStore{}}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

// OnThisMachine returns the file systems that need no cluster: the local one, and buckets.
func OnThisMachine() *Stores { return New(nil, hadoopauth.Identity{}, ipc.Attended) }

// Twin returns the same file systems with connections of their own, for calls in parallel. Close it too.
func (s *Stores) Twin() *Stores { return New(s.hadoop, s.identity, s.patience) }

// Resolve finds a URI, or a plain path on the default file system. It looks through viewfs.
func (s *Stores) Resolve(location string) (Path, error) {
	scheme, authority, name := s.qualify(location)
	if scheme == "viewfs" && s.hadoop != nil {
		target, err := s.unmount(authority, name)
		if err != nil {
			return Path{}, err
		}
		location = target
		scheme, authority, name = conf.SplitURI(target)
	}
	switch {
	case scheme == "file" || (scheme == "" && s.hadoop == nil):
		name, err := filepath.Abs(name)
		return Local(name), err
	case scheme == "gs":
		return s.resolveGCS(location, authority, name)
	case s.hadoop == nil:
		return Path{}, fmt.Errorf("a local job cannot use %s; copy it to this machine, or leave out --local", location)
	case scheme == "hdfs" && authority == "":
		return Path{}, fmt.Errorf("%s names no NameNode, and the default file system, %s, is not HDFS; leave out hdfs://, or name a nameservice", location, s.hadoop.DefaultFS)
	case scheme != "hdfs":
		return Path{}, UnsupportedError{location, scheme}
	}
	if name := strings.TrimSuffix(authority, ":"+conf.NameNodePort); s.hadoop.Nameservices[name] != nil {
		authority = name // Hadoop allows a nameservice the usual port
	}
	store, err := s.connect(authority)
	if err != nil {
		return Path{}, err
	}
	return Path{store, "hdfs://" + authority, path.Clean(name)}, nil
}

// UnsupportedError is for a location that only Hadoop's own connectors can reach.
type UnsupportedError struct{ Location, Scheme string }

func (e UnsupportedError) Error() string {
	return fmt.Sprintf("%s is on a file system of type %q, and tony supports hdfs, viewfs, gs and file; use one of those, or check fs.defaultFS", e.Location, e.Scheme)
}

// qualify fills in what a location leaves to the default file system.
func (s *Stores) qualify(location string) (scheme, authority, name string) {
	scheme, authority, name = conf.SplitURI(location)
	if s.hadoop == nil {
		return scheme, authority, name
	}
	defaultScheme, defaultAuthority, _ := conf.SplitURI(s.hadoop.DefaultFS)
	if scheme == "" && !path.IsAbs(name) {
		homes := s.hadoop.HomePrefix
		if defaultScheme == "viewfs" {
			homes = s.hadoop.MountTables[defaultAuthority].HomePrefix
		}
		name = path.Join("/", homes, s.identity.User, name)
	}
	if scheme == "" || (scheme == defaultScheme && authority == "") {
		return defaultScheme, defaultAuthority, name
	}
	return scheme, authority, name
}

func (s *Stores) connect(authority string) (Store, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open[authority] == nil {
		store, err := s.openHDFS(authority)
		if err != nil {
			return nil, err
		}
		s.open[authority] = store
	}
	return s.open[authority], nil
}

// Close drops every connection. Calls that are under way fail.
func (s *Stores) Close() (err error) {
	s.cancel()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, store := range s.open {
		err = errors.Join(err, store.Close())
	}
	clear(s.open)
	return err
}
