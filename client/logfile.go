package client

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"sync"
	"time"

	"tony/internal/api"
	"tony/internal/joblogs"
	"tony/internal/watch"
)

const (
	logChunk = 64 << 10
	// A tail is sought in ever larger windows, and begins at most maxTailBytes before the end.
	firstTailWindow = 64 << 10
	maxTailBytes    = 256 << 20
	// barInterval is how often a progress bar is shown while it is followed.
	barInterval = time.Second
)

// beforeTonY05 gives the files that held the command's output in TonY's older releases.
var beforeTonY05 = map[string]string{api.StdoutLog: "stdout", api.StderrLog: "stderr"}

// logFile is how far one file has been read. One goroutine at a time reads it.
type logFile struct {
	container joblogs.Container
	name      string
	// tail is the number of lines to start with, until offset has been found from it.
	tail             *int
	offset           int64
	opened, complete bool
	// served says that the present master has named its container, and so can reach the executor.
	served watch.Value[bool]

	// mu lets a timer show the bar while the reader waits.
	mu   sync.Mutex
	line LogLine
	// turn, unless nil, is closed once the files before this one are printed.
	turn  <-chan struct{}
	split splitter
	lines []LogLine
	// shownBar is the state last shown of a bar that has not ended, and barDue says that a timer is set for the next.
	shownBar string
	barDue   bool
}

func (r *logReader) newFile(task string, container joblogs.Container, name string) *logFile {
	f := &logFile{container: container, name: name, tail: r.Tail, line: LogLine{Task: task, Container: container.ID, Stream: "stderr"}}
	if name == api.StdoutLog {
		f.line.Stream = "stdout"
	}
	f.split.line = func(text []byte) {
		if f.shownBar == "" || f.shownBar != string(text) {
			f.keep(text)
		}
		f.shownBar = ""
	}
	return f
}

func (f *logFile) keep(text []byte) {
	f.line.Text = string(text)
	f.lines = append(f.lines, f.line)
}

// take prints what a piece of the file completes.
func (r *logReader) take(ctx context.Context, f *logFile, data []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !r.Raw {
		f.split.add(data)
	} else if len(data) > 0 {
		f.keep(data)
	}
	if r.emit(f); r.Follow && !f.barDue && len(f.split.currentBar()) > 0 {
		f.barDue = true
		time.AfterFunc(barInterval, func() {
			f.mu.Lock()
			defer f.mu.Unlock()
			if bar := f.split.currentBar(); len(bar) > 0 && string(bar) != f.shownBar && ctx.Err() == nil {
				f.keep(bar)
				f.shownBar = string(bar)
				r.emit(f)
			}
			f.barDue = false
		})
	}
}

// opener opens a file at an offset, which counts from the end if it is negative. It follows only if it can.
type opener func(ctx context.Context, f *logFile, offset int64, follow bool) (*joblogs.File, error)

func fromExecutor(access api.Access) opener {
	return func(ctx context.Context, f *logFile, offset int64, follow bool) (*joblogs.File, error) {
		var extent api.LogExtent
		s, err := openSession(ctx, access, api.Session{Container: f.container.ID, Log: &api.LogRequest{Name: f.name, Offset: offset, Follow: follow}}, &extent)
		if err != nil {
			return nil, err
		}
		return &joblogs.File{ReadCloser: s, Offset: extent.Offset, Size: extent.Size}, nil
	}
}

func (r *logReader) fromStore(ctx context.Context, f *logFile, offset int64, _ bool) (*joblogs.File, error) {
	file, err := r.stored.Open(ctx, f.container, f.name, offset)
	if old := beforeTonY05[f.name]; errors.Is(err, fs.ErrNotExist) && old != "" && !r.Follow {
		return r.stored.Open(ctx, f.container, old, offset)
	}
	return file, err
}

// catchUp reads to the file's present end, from its executor if live is set and that answers.
func (r *logReader) catchUp(ctx context.Context, f *logFile, live *api.Access) error {
	if live != nil && r.copy(ctx, f, fromExecutor(*live), false) == nil {
		return nil
	}
	return r.copy(ctx, f, r.fromStore, false)
}

// copy goes on from where the last one stopped, whichever source that had.
func (r *logReader) copy(ctx context.Context, f *logFile, open opener, follow bool) (err error) {
	if f.tail != nil {
		if f.offset, err = findTail(*f.tail, func(offset int64) (*joblogs.File, error) { return open(ctx, f, offset, false) }); err != nil {
			return err
		}
		f.tail = nil
	}
	file, err := open(ctx, f, f.offset, follow)
	if err != nil {
		return err
	}
	defer file.Close()
	f.opened = true
	for buffer := make([]byte, logChunk); ctx.Err() == nil; {
		n, err := file.Read(buffer)
		f.offset += int64(n)
		if r.take(ctx, f, buffer[:n]); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (r *logReader) emit(f *logFile) {
	if len(f.lines) == 0 {
		return
	}
	if f.turn != nil {
		<-f.turn
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.show == nil {
		return // Logs has returned
	}
	if err := r.show(f.lines); err != nil {
		r.abort(err)
	}
	f.lines = nil
}

// flush prints a line that never ended, and lets go of the buffers.
func (r *logReader) flush(f *logFile) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.split.flush()
	f.split.partial, f.split.bar = nil, nil
	r.emit(f)
}

// findTail returns the offset at which a file's last lines begin.
func findTail(lines int, open func(offset int64) (*joblogs.File, error)) (int64, error) {
	for window := int64(firstTailWindow); ; window *= 16 {
		file, err := open(-window)
		if err != nil {
			return 0, err
		}
		starts, err := lastLineStarts(file, lines)
		switch _ = file.Close(); {
		case err != nil:
			return 0, err
		case lines == 0:
			return file.Size, nil
		case len(starts) == lines:
			return starts[0], nil
		case file.Offset == 0 || window >= maxTailBytes:
			return file.Offset, nil
		}
	}
}

// lastLineStarts returns where at most n lines begin, each just after a line feed.
func lastLineStarts(file *joblogs.File, n int) (starts []int64, err error) {
	buffer := make([]byte, logChunk)
	for position := file.Offset; err == nil; {
		var size int
		size, err = file.Read(buffer)
		for line := range bytes.Lines(buffer[:size]) {
			if position += int64(len(line)); line[len(line)-1] == '\n' && position < file.Size {
				starts = append(starts, position)
				starts = starts[max(0, len(starts)-n):]
			}
		}
	}
	if errors.Is(err, io.EOF) {
		return starts, nil
	}
	return nil, err
}
