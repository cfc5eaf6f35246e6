package store

import (
	"io/fs"
	"os"
)

const localPrefix = "file://"

// Local returns a path on this machine. name must be absolute.
func Local(name string) Path { return Path{localStore{}, localPrefix, name} }

// IsLocal reports whether the path is on this machine, so that package os takes its Name.
func (p Path) IsLocal() bool { return p.Prefix == localPrefix }

type localStore struct{}

func (localStore) Stat(name string) (fs.FileInfo, error)        { return os.Stat(name) }
func (localStore) ReadDir(name string) ([]fs.DirEntry, error)   { return os.ReadDir(name) }
func (localStore) Open(name string) (fs.File, error)            { return os.Open(name) }
func (localStore) MkdirAll(name string, perm fs.FileMode) error { return os.MkdirAll(name, perm) }
func (localStore) Rename(from, to string) error                 { return os.Rename(from, to) }
func (localStore) RemoveAll(name string) error                  { return os.RemoveAll(name) }
func (localStore) Close() error                                 { return nil }

func (localStore) Create(name string, perm fs.FileMode) (File, error) {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	return localFile{file}, err
}

type localFile struct{ *os.File }

// Sync has nothing to do: other processes see a local write at once.
func (localFile) Sync() error { return nil }
