package joblogs

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"tony/internal/api"
	"tony/internal/localjob"
)

// machine is the folder of local jobs.
type machine string

const localHost = "127.0.0.1"

func (m machine) open(_ context.Context, c Container, name string, offset int64) (*File, error) {
	path := filepath.Join("logs", c.ID, name)
	if c.ID == firstContainer(c.Job) { // the master has no folder of its own
		if path = localjob.MasterLog; name != api.MasterLog {
			path = filepath.Join("logs", c.ID+"."+name)
		}
	}
	path = filepath.Join(string(m), c.Job, path)
	// A task may leave anything here, and opening a pipe would block.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Stat(filepath.Dir(path)); err != nil {
			return nil, failure(ErrGone, "%s has no logs in %s: it never started, or its folder was deleted", c.ID, filepath.Join(string(m), c.Job))
		}
		return nil, noSuchFile(c, name)
	}
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = noSuchFile(c, name)
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	offset = api.Within(info.Size(), offset).Offset
	return newFile(io.NewSectionReader(file, offset, info.Size()-offset), file, offset, info.Size()), nil
}

func (m machine) containers(_ context.Context, job, owner string) ([]Container, error) {
	dir := filepath.Join(string(m), job)
	entries, err := os.ReadDir(filepath.Join(dir, "logs"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var found []Container
	for _, entry := range entries {
		id := entry.Name()
		if id == filepath.Base(localjob.MasterLog) {
			id = firstContainer(job)
		}
		if belongsTo(job, id) {
			found = append(found, Container{job, owner, id, localHost})
		}
	}
	if len(found) == 0 {
		return nil, failure(ErrGone, "%s has no logs in %s: it never started, or its folder was deleted", job, dir)
	}
	return inOrder(found), nil
}

func (m machine) fileNames(_ context.Context, c Container) (names []string) {
	entries, _ := os.ReadDir(filepath.Join(string(m), c.Job, "logs", c.ID))
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func (machine) close() {}
