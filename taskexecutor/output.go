package taskexecutor

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"
	"unicode"

	"tony/internal/api"
	"tony/internal/watch"
)

const (
	// tailBytes is how much of the end of stderr is kept in memory, where a full disk cannot lose it.
	tailBytes     = 16 << 10
	maxLineLength = 500
)

// byStream holds one value for stdout and one for stderr.
type byStream[T any] [2]T

var logNames = byStream[string]{api.Stdout: "execution.out", api.Stderr: "execution.err"}

// output is the command's log files. They are also the buffer between the command and whoever
// watches, so a slow watcher never holds up training.
type output struct {
	files         byStream[*os.File]
	written, sent watch.Value[byStream[int64]]
}

func openOutput(dir string) (*output, error) {
	o := &output{}
	for stream, name := range logNames {
		var err error
		if o.files[stream], err = os.OpenFile(filepath.Join(dir, name), os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o640); err != nil {
			return nil, err
		}
	}
	return o, nil
}

// capture copies one run's output from its pipes to the log files.
type capture struct {
	stdout, stderr *os.File
	readers        byStream[*os.File]
	copying        sync.WaitGroup
	tail           []byte
}

func (o *output) capture() (*capture, error) {
	c := &capture{}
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
	var warnOnce sync.Once
	buffer := make([]byte, 64<<10)
	for {
		n, err := c.readers[stream].Read(buffer)
		if err != nil {
			return
		}
		if stream == api.Stderr {
			c.tail = append(c.tail, buffer[max(0, n-tailBytes):n]...)
			c.tail = c.tail[max(0, len(c.tail)-tailBytes):]
		}
		if n, err = o.files[stream].Write(buffer[:n]); err != nil {
			warnOnce.Do(func() { slog.Warn("dropping output that cannot be logged", "error", err) })
		}
		o.written.Update(func(sizes *byStream[int64]) { sizes[stream] += int64(n) })
	}
}

// finish waits for the pipes to empty, and returns the end of stderr.
func (c *capture) finish() string {
	_, _ = c.stdout.Close(), c.stderr.Close()
	for _, reader := range c.readers {
		_ = reader.SetReadDeadline(time.Now().Add(killLimit)) // in case a process that survived holds the other end
	}
	c.copying.Wait()
	return string(c.tail)
}

// lastLines returns the last n lines as a terminal would have left them, in printable text.
func lastLines(text string, n int) string {
	lines := strings.Split(strings.TrimRight(terminalCodes.ReplaceAllString(text, ""), "\r\n"), "\n")
	lines = lines[max(0, len(lines)-n):]
	for i, line := range lines {
		line = strings.TrimRight(line, "\r")
		line = line[strings.LastIndexByte(line, '\r')+1:]
		if len(line) > maxLineLength {
			line = line[:maxLineLength/2] + " [...] " + line[len(line)-maxLineLength/2:]
		}
		lines[i] = strings.Map(func(r rune) rune {
			if unicode.IsControl(r) && r != '\t' {
				return -1
			}
			return r
		}, strings.ToValidUTF8(line, "?"))
	}
	return strings.Join(lines, "\n")
}

var terminalCodes = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`)
