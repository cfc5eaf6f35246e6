package client

import (
	"bytes"
	"cmp"
	"io"
	"maps"
	"slices"

	"tony/internal/api"
)

// maxLine is where a line is broken, so that output without line ends cannot fill memory.
const maxLine = 64 << 10

// labeller turns pieces of many tasks' output into whole lines, each with its task's name.
type labeller struct {
	out     io.Writer
	ready   []byte
	streams map[streamID]*stream
	// err is the first failure to write, which does not end the watch.
	err error
}

type streamID struct {
	task   string
	stream api.Stream
}

type stream struct {
	partial []byte
	// afterReturn says that a carriage return ended the last line, so a line feed now belongs to it.
	afterReturn bool
}

func newLabeller(out io.Writer) *labeller {
	return &labeller{out: out, streams: map[streamID]*stream{}}
}

// add takes a carriage return as a line's end, so that a progress bar shows as it moves.
func (l *labeller) add(item api.FeedItem) {
	id := streamID{item.Task, item.Stream}
	s := l.streams[id]
	if s == nil {
		s = &stream{}
		l.streams[id] = s
	}
	for data := item.Data; len(data) > 0; {
		room := maxLine - len(s.partial)
		end := bytes.IndexAny(data[:min(len(data), room+1)], "\r\n")
		switch {
		case end >= 0:
			s.partial = append(s.partial, data[:end]...)
			if len(s.partial) > 0 || (data[end] == '\n' && !s.afterReturn) {
				l.endLine(id)
			}
			s.afterReturn, data = data[end] == '\r', data[end+1:]
		case len(data) > room:
			s.partial, data = append(s.partial, data[:room]...), data[room:]
			l.endLine(id)
		default:
			s.partial, data = append(s.partial, data...), nil
		}
	}
}

func (l *labeller) endLine(id streamID) {
	s := l.streams[id]
	l.ready = append(append(append(l.ready, "["+id.task+"] "...), s.partial...), '\n')
	s.partial = s.partial[:0]
}

// emit writes the whole lines.
func (l *labeller) emit() {
	if len(l.ready) > 0 {
		_, err := l.out.Write(l.ready)
		l.ready, l.err = l.ready[:0], cmp.Or(l.err, err)
	}
}

// flush writes the lines that never ended.
func (l *labeller) flush() {
	for _, id := range slices.SortedFunc(maps.Keys(l.streams), func(a, b streamID) int {
		return cmp.Or(cmp.Compare(a.task, b.task), cmp.Compare(a.stream, b.stream))
	}) {
		if len(l.streams[id].partial) > 0 {
			l.endLine(id)
		}
	}
	l.emit()
}
