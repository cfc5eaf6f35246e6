// Package plaintext turns a program's output into text that is safe to show anywhere.
package plaintext

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	escape = '\x1b'
	// height is how far the cursor can go back up. Nested progress bars need a row each.
	height = 24
	// maxCode keeps a stray escape in binary output from hiding what follows.
	maxCode = 512
)

// Render returns the lines that output would leave on a terminal of unlimited width, as valid UTF-8
// with no control character but tab. A line of more than width characters loses its middle.
func Render(output string, width int) string {
	s := screen{rows: make([][]rune, 1), width: width}
	for output != "" {
		r, size := utf8.DecodeRuneInString(output)
		switch {
		case r == '\n':
			s.lineFeed()
		case r == '\r':
			s.column = 0
		case r == '\b':
			s.column = max(0, s.column-1)
		case r == escape:
			size = codeLength(output)
			s.obey(output[:size])
		case r == '\t' || !unicode.IsControl(r) && !unicode.Is(unicode.Bidi_Control, r):
			s.put(r)
		}
		output = output[size:]
	}
	for _, row := range s.rows {
		s.scrollOff(row)
	}
	return strings.TrimRight(s.done.String(), "\n")
}

// Tail returns the last n lines of text, in memory of their own.
func Tail(text string, n int) string {
	start := len(text)
	for ; n > 0 && start >= 0; n-- {
		start = strings.LastIndexByte(text[:start], '\n')
	}
	return strings.Clone(text[min(start+1, len(text)):])
}

type screen struct {
	done               strings.Builder
	rows               [][]rune
	row, column, width int
}

// put never pads a row, or a few bytes could claim a great many.
func (s *screen) put(r rune) {
	row := s.rows[s.row]
	if s.column < len(row) {
		row[s.column] = r
		s.column++
		return
	}
	s.rows[s.row], s.column = append(row, r), len(row)+1
}

func (s *screen) lineFeed() {
	s.column = 0
	switch {
	case s.row < len(s.rows)-1:
		s.row++
	case len(s.rows) < height:
		s.rows, s.row = append(s.rows, nil), s.row+1
	default:
		top := s.rows[0]
		s.scrollOff(top)
		copy(s.rows, s.rows[1:])
		s.rows[s.row] = top[:0]
	}
}

func (s *screen) scrollOff(row []rune) {
	if len(row) > s.width {
		s.done.WriteString(string(row[:s.width/2]) + " [...] ")
		row = row[len(row)-s.width/2:]
	}
	s.done.WriteString(string(row))
	s.done.WriteByte('\n')
}

// obey carries out the few codes with which progress bars redraw themselves.
func (s *screen) obey(code string) {
	if len(code) < 3 || code[1] != '[' {
		return
	}
	n, _ := strconv.Atoi(code[2 : len(code)-1]) // a missing number is zero
	switch row := s.rows[s.row]; code[len(code)-1] {
	case 'A':
		s.row = max(0, s.row-max(1, n))
	case 'G':
		s.column = max(1, n) - 1
	case 'K':
		switch n {
		case 0:
			s.rows[s.row] = row[:min(s.column, len(row))]
		case 2:
			s.rows[s.row] = row[:0]
		}
	}
}

// codeLength measures the escape sequence at the start of text. One that never ends is just its first byte.
func codeLength(text string) int {
	rest := text[1:min(len(text), maxCode)]
	if strings.HasPrefix(rest, "]") { // a window title or a link
		switch end := strings.IndexAny(rest, "\a\x1b\n"); {
		case end >= 0 && rest[end] == '\a':
			return end + 2
		case end >= 0 && rest[end] == escape:
			return end + 1
		}
		return 1
	}
	start, leastFinal := 0, byte('0')
	if strings.HasPrefix(rest, "[") {
		start, leastFinal = 1, '@'
	}
	for i := start; i < len(rest) && rest[i] >= ' ' && rest[i] <= '~'; i++ {
		if rest[i] >= leastFinal {
			return i + 2
		}
	}
	return 1
}
