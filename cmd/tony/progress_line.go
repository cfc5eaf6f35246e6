package main

import (
	"io"
	"io/fs"
	"os"
	"sync"

	"github.com/rivo/uniseg"
	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

const eraseLine = "\r\x1b[K"

// statusLine is the last line of the terminal, which is redrawn in place. Whole lines that are
// written through it appear above it.
type statusLine struct {
	mu    sync.Mutex
	shown bool
	// retired says that output has gone down a pipe, whose reader may be writing to the same terminal.
	retired bool
}

// bottom is the status line of stderr.
var bottom statusLine

// show replaces the line's text, or removes the line for "". A job in the background draws nothing.
func (l *statusLine) show(text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if text == "" || l.retired || inBackground() {
		l.erase()
		return
	}
	width, _, err := term.GetSize(int(os.Stderr.Fd()))
	if err != nil || width == 0 {
		width = 80
	}
	// A line that wrapped could not be erased. The margin is for the echo of a Ctrl-C.
	_, _ = io.WriteString(os.Stderr, "\r"+paletteOf(os.Stderr).paint(faint, truncate(printable(text), width-3))+"\x1b[K")
	l.shown = true
}

func (l *statusLine) erase() {
	if l.shown {
		_, _ = io.WriteString(os.Stderr, eraseLine)
		l.shown = false
	}
}

func inBackground() bool {
	foreground, err := unix.IoctlGetInt(int(os.Stderr.Fd()), unix.TIOCGPGRP)
	return err == nil && foreground != unix.Getpgrp()
}

func truncate(text string, width int) string {
	if uniseg.StringWidth(text) <= width {
		return text
	}
	end := 0
	for graphemes := uniseg.NewGraphemes(text); graphemes.Next(); {
		if width -= graphemes.Width(); width < 1 {
			break
		}
		_, end = graphemes.Positions()
	}
	return text[:end] + "…"
}

// above returns a writer of whole lines that keeps them clear of the status line.
func (l *statusLine) above(file *os.File) io.Writer {
	if !isTerminal(os.Stderr) {
		return file
	}
	if info, err := file.Stat(); err == nil && info.Mode()&fs.ModeCharDevice == 0 && !info.Mode().IsRegular() {
		return writerFunc(func(p []byte) (int, error) {
			l.mu.Lock()
			l.erase()
			l.retired = true
			l.mu.Unlock() // the reader may stall, and that must not silence stderr
			return file.Write(p)
		})
	}
	if !isTerminal(file) {
		return file
	}
	return writerFunc(func(p []byte) (int, error) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.erase()
		return file.Write(p)
	})
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
