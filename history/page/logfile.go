package page

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"

	"tony/history"
	"tony/internal/api"
)

const stdout, stderr = "stdout", "stderr"

// logOwner is a container that the job's history names. No other is ever asked for.
type logOwner struct {
	history.Task
	master bool
}

// stream is one of a container's logs, and the files that may hold it.
type stream struct {
	name, label string
	files       []string
}

// Label names the owner for a viewer.
func (o logOwner) Label() string {
	if o.master {
		return "application master"
	}
	return o.Name()
}

// streams allows for TonY before 0.5.0, which left a command's output in its executor's own files.
func (o logOwner) streams() []stream {
	if o.master {
		return []stream{{stderr, "stderr", []string{api.MasterLog}}, {stdout, "stdout", []string{"amstdout.log"}}}
	}
	return []stream{{stdout, "stdout", []string{api.StdoutLog, stdout}}, {stderr, "stderr", []string{api.StderrLog, stderr}}, {"executor", "executor's log", []string{api.ExecutorLog}}}
}

// stream gives the owner's first for a name that it does not have, since the form keeps the name from another owner.
func (o logOwner) stream(name string) stream {
	all := o.streams()
	return all[max(0, slices.IndexFunc(all, func(s stream) bool { return s.name == name }))]
}

func (v jobView) findOwner(container string) (logOwner, bool) {
	if container == "" {
		return logOwner{}, false
	}
	for _, run := range slices.Backward(v.Job.Runs) {
		if run.Container == container {
			return logOwner{Task: run.Task}, true
		}
	}
	for _, run := range v.Job.FormerMasters() {
		if run.Container == container {
			return logOwner{run.Task, true}, true
		}
	}
	return logOwner{v.Job.Master.Task, true}, container == v.Job.Master.Container
}

type logFile struct {
	owner  logOwner
	stream stream
}

func (f logFile) open(ctx context.Context, source Source, offset int64) (log *Log, err error) {
	var first error
	for _, name := range f.stream.files {
		if log, err = source.Log(ctx, f.owner.Container, f.owner.Host, name, offset); !errors.Is(err, fs.ErrNotExist) {
			return log, err
		}
		if first == nil {
			first = err
		}
	}
	return nil, first
}

// window is the part of a log from From to To.
type window struct {
	data           []byte
	From, To, Size int64
}

// read takes at most limit bytes at offset. A log that breaks off gives what came before, and an error.
func (f logFile) read(ctx context.Context, source Source, offset, limit int64) (window, error) {
	log, err := f.open(ctx, source, offset)
	if err != nil {
		return window{}, err
	}
	defer log.Close()
	data := make([]byte, max(0, min(limit, log.Size-log.Offset)))
	n, err := io.ReadFull(log, data)
	return window{data[:n], log.Offset, log.Offset + int64(n), log.Size}, err
}

// trimStart leaves a line that began before the window to the earlier part, unless it is most of this one.
func (w window) trimStart() window {
	if cut := bytes.IndexByte(w.data[:len(w.data)/2], '\n') + 1; w.From > 0 {
		w.data, w.From = w.data[cut:], w.From+int64(cut)
	}
	return w
}

// trimEnd does the same for the later part.
func (w window) trimEnd() window {
	if keep := bytes.LastIndexByte(w.data, '\n') + 1; w.To < w.Size && keep > len(w.data)/2 {
		w.data, w.To = w.data[:keep], w.From+int64(keep)
	}
	return w
}
