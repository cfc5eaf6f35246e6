package main

import (
	"hash/fnv"
	"io"
	"os"
	"strconv"
	"strings"

	"golang.org/x/term"

	"tony/client"
	"tony/internal/api"
)

// style is the escape code that starts a colour.
type style string

// These are among the terminal's own colours, which suit its background.
const (
	plain   style = "\x1b[0m"
	bold    style = "\x1b[1m"
	faint   style = "\x1b[2m"
	red     style = "\x1b[31m"
	green   style = "\x1b[32m"
	yellow  style = "\x1b[33m"
	blue    style = "\x1b[34m"
	magenta style = "\x1b[35m"
	cyan    style = "\x1b[36m"
)

var styles = []style{plain, bold, faint, red, green, yellow, blue, magenta, cyan}

// taskStyles leaves red to failures.
var taskStyles = []style{cyan, magenta, green, yellow, blue}

// isTerminal reports whether a file is a terminal that understands escape codes.
func isTerminal(file *os.File) bool {
	return os.Getenv("TERM") != "dumb" && term.IsTerminal(int(file.Fd()))
}

// palette colours text for one stream or, if false, leaves it as it is.
type palette bool

// paletteOf gives the colours of os.Stdout or os.Stderr.
func paletteOf(file *os.File) palette {
	return palette(os.Getenv("NO_COLOR") == "" && isTerminal(file))
}

func (p palette) paint(s style, text string) string {
	if !p || text == "" {
		return text
	}
	return string(s) + text + string(plain)
}

// task colours a name such as worker:0, the same way in every command.
func (p palette) task(name string) string { return p.paint(taskStyle(name), name) }

// taskStyle gives neighbours in a role different colours.
func taskStyle(name string) style {
	role, index, _ := strings.Cut(name, ":")
	hash := fnv.New32a()
	_, _ = io.WriteString(hash, role)
	n, _ := strconv.ParseUint(index, 10, 32)
	return taskStyles[(uint64(hash.Sum32())+n)%uint64(len(taskStyles))]
}

// state colours a job's state or a task's status.
func (p palette) state(state string) string {
	switch state {
	case client.Succeeded:
		return p.paint(green, state)
	case client.Failed:
		return p.paint(red, state)
	case client.Killed:
		return p.paint(magenta, state)
	case client.Running:
		return p.paint(cyan, state)
	case api.StateFinished:
		return p.paint(faint, state)
	}
	return p.paint(yellow, state)
}
