package main

import (
	"bytes"
	"io"
	"os"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"

	"tony/internal/lazyregexp"
)

// escapeCode matches, at the start of a text, a control sequence, a command to the terminal's window, or any shorter code.
var escapeCode = lazyregexp.New(`^\x1b(?:\[[0-?]{0,64}[ -/]?[@-~]|\][^\x07\x1b\n]{0,1000}(?:\x07|\x1b\\)|[ -/]?[0-~]?)`)

// taskOutput keeps tasks' lines from driving the terminal, if file is one: they could clear the screen,
// retitle the window or garble all that follows. Colours pass. Each write must be of whole lines.
func taskOutput(file *os.File, labelled bool) io.Writer {
	out := bottom.above(file)
	if labelled {
		out = paletteOf(file).labels(out)
	}
	if !term.IsTerminal(int(file.Fd())) {
		return out
	}
	return tamer{out, bool(paletteOf(file))}
}

type tamer struct {
	out     io.Writer
	colours bool
}

func (t tamer) Write(text []byte) (int, error) {
	safe, coloured := make([]byte, 0, len(text)), false
	for rest := text; len(rest) > 0; {
		r, size := utf8.DecodeRune(rest)
		switch {
		case r == '\x1b':
			code := escapeCode.Find(rest)
			if size = len(code); t.colours && isColour(code) {
				safe, coloured = append(safe, code...), true
			}
		case r == '\n' && coloured:
			safe, coloured = append(append(safe, plain...), '\n'), false
		case r == '\n' || r == '\t' || !unicode.IsControl(r):
			safe = utf8.AppendRune(safe, r) // a byte that is not UTF-8 becomes the replacement character
		case r != '\b' && r != '\a': // those two are noise from progress bars
			safe = utf8.AppendRune(safe, utf8.RuneError)
		}
		rest = rest[size:]
	}
	if _, err := t.out.Write(safe); err != nil {
		return 0, err
	}
	return len(text), nil
}

func isColour(code []byte) bool {
	if len(code) < 3 || code[1] != '[' || code[len(code)-1] != 'm' {
		return false
	}
	for _, b := range code[2 : len(code)-1] {
		if b < '0' || b > ';' {
			return false
		}
	}
	return true
}

// maxLabel bounds the search for a label's end.
const maxLabel = 256

// labelPainter colours the label of each line such as "[worker:0] step 10". A write must not end inside a label.
type labelPainter struct {
	out     io.Writer
	midLine bool
	painted []byte
}

// labels returns a writer for tasks' labelled lines.
func (p palette) labels(out io.Writer) io.Writer {
	if !p {
		return out
	}
	return &labelPainter{out: out}
}

func (l *labelPainter) Write(text []byte) (int, error) {
	l.painted = l.painted[:0]
	for line := range bytes.Lines(text) {
		if end := bytes.Index(line[:min(len(line), maxLabel)], []byte("] ")); !l.midLine && line[0] == '[' && end > 0 {
			l.painted = append(l.painted, palette(true).paint(taskStyle(string(line[1:end])), string(line[:end+1]))...)
			line = line[end+1:]
		}
		l.painted, l.midLine = append(l.painted, line...), line[len(line)-1] != '\n'
	}
	if _, err := l.out.Write(l.painted); err != nil {
		return 0, err
	}
	return len(text), nil
}
