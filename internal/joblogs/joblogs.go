// Package joblogs reads a container's log files from wherever they are stored: on its node, among
// YARN's aggregated logs, or in a local job's folder.
package joblogs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"tony/conf"
	"tony/internal/api"
	"tony/internal/hadoopauth"
	"tony/internal/store"
)

// ErrGone means that a container's logs are nowhere to be found. The error that matches it says why.
var ErrGone = errors.New("the logs are gone")

// Container says whose logs to read. Its fields may come from a file that any user wrote.
type Container struct {
	// Job is the application id, and Owner the job's user.
	Job, Owner string
	// ID is the container id, which may be a lodger's, and Host its node, with or without a port. Without a host, a task's logs are found only once aggregated.
	ID, Host string
}

// File holds a log's bytes from Offset to Size, its size when it was opened. A stream that ends
// sooner gives an error. Offset is never past Size.
type File struct {
	io.ReadCloser
	Offset, Size int64
}

// Logs is safe for concurrent use, and its memory is bounded.
type Logs struct{ source source }

// source is given only names that have been checked.
type source interface {
	open(ctx context.Context, c Container, name string, offset int64) (*File, error)
	containers(ctx context.Context, job, owner string) ([]Container, error)
	// fileNames gives none where it fails, which open then explains.
	fileNames(ctx context.Context, c Container) []string
	close()
}

// OnCluster returns the logs of a cluster's jobs. It calls no server yet, and never closes stores.
func OnCluster(hadoop *conf.Hadoop, identity hadoopauth.Identity, stores *store.Stores) *Logs {
	return &Logs{&cluster{newAggregated(hadoop, stores), newManager(hadoop, identity), newCache[string, error](maxSilent, silenceLife)}}
}

// OnThisMachine returns the logs of the local jobs in a folder.
func OnThisMachine(jobsDir string) *Logs { return &Logs{machine(jobsDir)} }

// Open reads one of a container's files from an offset which, if negative, counts from the end.
// ctx also bounds the reading. The error matches [io/fs.ErrNotExist] if the container has logs but not
// this one, [ErrGone] if it has none, and [io/fs.ErrPermission] if the caller may not read them.
func (l *Logs) Open(ctx context.Context, c Container, name string, offset int64) (*File, error) {
	if err := cmp.Or(checkJob(c.Job), checkFileName(name)); err != nil {
		return nil, err
	}
	if _, _, lodged := api.SplitLodgerID(c.ID); lodged {
		return l.openLodger(ctx, c, name, offset)
	}
	if err := checkContainer(c.Job, c.ID); err != nil {
		return nil, err
	}
	return l.source.open(ctx, c, name, offset)
}

// Containers lists those of a job that can be named without its history, in the order of their
// ids, so that the master's is first. The error matches [ErrGone] if there is none.
func (l *Logs) Containers(ctx context.Context, job, owner string) ([]Container, error) {
	if err := checkJob(job); err != nil {
		return nil, err
	}
	return l.source.containers(ctx, job, owner)
}

// Close drops the connection to the ResourceManager.
func (l *Logs) Close() { l.source.close() }

// newFile wraps a stream that is at offset. It may go on past size.
func newFile(stream io.Reader, closer io.Closer, offset, size int64) *File {
	return &File{struct {
		io.Reader
		io.Closer
	}{&exactReader{stream: stream, left: size - offset}, closer}, offset, size}
}

// exactReader is an [io.LimitedReader] for which an early end is an error.
type exactReader struct {
	stream io.Reader
	left   int64
	err    error
}

func (r *exactReader) Read(data []byte) (int, error) {
	if r.left == 0 || r.err != nil {
		return 0, cmp.Or(r.err, io.EOF)
	}
	n, err := r.stream.Read(data[:min(int64(len(data)), r.left)])
	if r.left -= int64(n); r.left == 0 {
		return n, nil
	}
	if err != nil {
		r.err = fmt.Errorf("the log breaks off %d bytes short: %w", r.left, unexpected(err))
	}
	return n, r.err
}

// kindError matches its kind without adding that to its text.
type kindError struct {
	text string
	kind error
}

func (e kindError) Error() string { return e.text }
func (e kindError) Unwrap() error { return e.kind }

func failure(kind error, format string, args ...any) error {
	return kindError{fmt.Sprintf(format, args...), kind}
}
