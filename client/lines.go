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

// splitter cuts one stream into lines. Text that ends in a carriage return is a bar, which the next
// text replaces, as on a terminal.
type splitter struct {
	line func([]byte)
	// everyBar makes each bar a line too, although it may be replaced.
	everyBar bool

	partial, bar []byte
	// afterReturn says that a line feed now belongs to the bar, and is no line of its own.
	afterReturn bool
	// redrawing says that partial began after a carriage return.
	redrawing bool
}

func (s *splitter) add(data []byte) {
	for len(data) > 0 {
		room := maxLine - len(s.partial)
		end := lineEnd(data[:min(len(data), room+1)])
		switch {
		case end < 0 && len(data) <= room:
			s.partial = append(s.partial, data...)
			return
		case end < 0:
			s.partial, data = append(s.partial, data[:room]...), data[room:]
			s.flush()
			continue
		}
		s.partial = append(s.partial, data[:end]...)
		hadText := len(s.partial) > 0 || s.afterReturn
		switch {
		case data[end] == '\n' && !hadText:
			s.line(nil)
		case data[end] == '\n' || (len(s.partial) > 0 && s.everyBar):
			s.flush()
		case len(s.partial) > 0:
			s.bar, s.partial = s.partial, s.bar[:0]
		}
		s.redrawing = data[end] == '\r'
		s.afterReturn, data = s.redrawing && hadText, data[end+1:]
	}
}

// lineEnd is bytes.IndexAny, which is several times slower on ordinary lines.
func lineEnd(data []byte) int {
	for start := 0; start < len(data); start += 256 {
		window := data[start:min(len(data), start+256)]
		feed := bytes.IndexByte(window, '\n')
		if feed >= 0 {
			window = window[:feed]
		}
		if end := bytes.IndexByte(window, '\r'); end >= 0 {
			return start + end
		} else if feed >= 0 {
			return start + feed
		}
	}
	return -1
}

// currentBar returns what a terminal would show of a bar that no line feed has ended yet.
func (s *splitter) currentBar() []byte {
	if s.redrawing && len(s.partial) > 0 {
		return s.partial
	}
	return s.bar
}

// flush ends the line, if one has begun.
func (s *splitter) flush() {
	if len(s.partial) > 0 {
		s.line(s.partial)
	} else if len(s.bar) > 0 {
		s.line(s.bar)
	}
	s.partial, s.bar = s.partial[:0], s.bar[:0]
}

// labeller turns pieces of many tasks' output into whole lines, each with its task's name.
type labeller struct {
	out     io.Writer
	ready   []byte
	streams map[streamID]*splitter
	// writers has the container that each stream last came from.
	writers map[streamID]string
	// err is the first failure to write, which does not end the watch.
	err error
}

type streamID struct {
	task   string
	stream api.Stream
}

func newLabeller(out io.Writer) *labeller {
	return &labeller{out: out, streams: map[streamID]*splitter{}, writers: map[streamID]string{}}
}

// add shows a progress bar as it moves.
func (l *labeller) add(item api.FeedItem) {
	id := streamID{item.Task, item.Stream}
	if l.streams[id] == nil {
		label := "[" + id.task + "] "
		l.streams[id] = &splitter{
			line:     func(text []byte) { l.ready = append(append(append(l.ready, label...), text...), '\n') },
			everyBar: true,
		}
	}
	if item.Container != "" && item.Container != l.writers[id] {
		l.streams[id].flush() // or the line that a lost container left open would run into the next one's
		l.writers[id] = item.Container
	}
	l.streams[id].add(item.Data)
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
		l.streams[id].flush()
	}
	l.emit()
}
