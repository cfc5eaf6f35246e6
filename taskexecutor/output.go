package taskexecutor

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"tony/internal/api"
	"tony/internal/watch"
)

// tailBytes is how much of the end of stderr is kept in memory, where a full disk cannot lose it.
const tailBytes = 16 << 10

// chunkBytes is the most that is read at once, and the longest line that is kept whole.
const chunkBytes = 64 << 10

// byStream holds one value for stdout and one for stderr.
type byStream[T any] [2]T

// output is the command's log files. They are also the buffer between the command and whoever
// watches, so a slow watcher never holds up training.
type output struct {
	files         byStream[*os.File]
	written, sent watch.Value[byStream[int64]]
	// dropped hears of the first output that could not be logged.
	dropped  func(error)
	dropOnce sync.Once
	// open ends when nothing more will be written.
	open  context.Context
	close context.CancelFunc
}

func openOutput(dir string, stay stay, dropped func(error)) (*output, error) {
	o := &output{dropped: dropped}
	o.open, o.close = context.WithCancel(context.Background())
	for stream := range o.files {
		var err error
		if o.files[stream], err = os.OpenFile(filepath.Join(dir, stay.logName(api.Stream(stream).LogName())), os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o640); err != nil {
			return nil, err
		}
	}
	return o, nil
}

func (o *output) write(stream api.Stream, data []byte) {
	n, err := o.files[stream].Write(data)
	if err != nil {
		o.dropOnce.Do(func() { o.dropped(err) })
	}
	o.written.Update(func(sizes *byStream[int64]) { sizes[stream] += int64(n) })
}

// say puts a line of our own in stderr.
func (o *output) say(format string, arguments ...any) {
	o.write(api.Stderr, fmt.Appendf(nil, "\n--- tony: "+format+" ---\n", arguments...))
}

// modelParams finds what a preprocessing command printed for the other tasks, from an offset in stdout on.
func (o *output) modelParams(offset int64) *string {
	lines := bufio.NewReaderSize(io.NewSectionReader(o.files[api.Stdout], offset, math.MaxInt64-offset), chunkBytes)
	for {
		line, _, err := lines.ReadLine() // a longer line comes in pieces
		if err != nil {
			return nil
		}
		if _, params, found := bytes.Cut(line, []byte("Model parameters: ")); found {
			return new(string(bytes.ReplaceAll(params, []byte{0}, nil)))
		}
	}
}

// capture copies one process's output from its pipes to the log files.
type capture struct {
	stdout, stderr *os.File
	readers        byStream[*os.File]
	copying        sync.WaitGroup
	tail           []byte
	wholeLines     bool
	// sealed keeps what comes from now on out of tail, since it is our doing.
	sealed atomic.Bool
}

// capture with wholeLines set keeps the process's lines from mingling with those of its siblings.
func (o *output) capture(wholeLines bool) (*capture, error) {
	c := &capture{wholeLines: wholeLines}
	var outErr, errErr error
	c.readers[api.Stdout], c.stdout, outErr = os.Pipe()
	c.readers[api.Stderr], c.stderr, errErr = os.Pipe()
	if err := errors.Join(outErr, errErr); err != nil {
		return nil, err
	}
	for stream := range c.readers {
		c.copying.Go(func() { c.copy(o, api.Stream(stream)) })
	}
	return c, nil
}

func (c *capture) copy(o *output, stream api.Stream) {
	defer c.readers[stream].Close()
	buffer, held := make([]byte, chunkBytes), 0
	for {
		n, err := c.readers[stream].Read(buffer[held:])
		if err != nil {
			if held > 0 {
				o.write(stream, append(buffer[:held], '\n'))
			}
			return
		}
		data := buffer[:held+n]
		if stream == api.Stderr && !c.sealed.Load() {
			c.tail = append(c.tail, data[max(held, len(data)-tailBytes):]...)
			c.tail = c.tail[max(0, len(c.tail)-tailBytes):]
		}
		end := bytes.LastIndexAny(data, "\r\n") + 1
		if !c.wholeLines || (end == 0 && len(data) == len(buffer)) {
			end = len(data)
		}
		if end > 0 {
			o.write(stream, data[:end])
		}
		held = copy(buffer, data[end:])
	}
}

// finish waits for the pipes to empty, and returns the end of stderr.
func (c *capture) finish() string {
	_, _ = c.stdout.Close(), c.stderr.Close()
	for _, reader := range c.readers {
		_ = reader.SetReadDeadline(time.Now().Add(killLimit)) // in case a process that survived holds the other end
	}
	c.copying.Wait()
	if _, whole, cut := bytes.Cut(bytes.TrimRight(c.tail, "\n"), []byte("\n")); cut && len(c.tail) == tailBytes {
		return string(whole) // half a line could hold half a secret, which the master would not recognise
	}
	return string(c.tail)
}
