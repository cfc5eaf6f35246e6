package main

import (
	"cmp"
	"io"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/rivo/uniseg"
)

// printTable aligns rows on stdout. Cells may hold other users' text, which must not drive the
// terminal, so only a palette's colours get through.
func printTable(rows [][]string) error {
	_, err := io.WriteString(os.Stdout, paletteOf(os.Stdout).table(rows))
	return err
}

// table aligns each column over the consecutive rows that go on beyond it, so a nil row starts afresh.
func (p palette) table(rows [][]string) string {
	cells, widths, columns := make([][]string, len(rows)), make([][]int, len(rows)), 0
	for i, row := range rows {
		for _, cell := range row {
			text, width := p.fit(cmp.Or(cell, "-"))
			cells[i], widths[i] = append(cells[i], text), append(widths[i], width)
		}
		columns = max(columns, len(row))
	}
	for column := range columns - 1 {
		for first := 0; first < len(rows); first++ {
			end, widest := first, 0
			for ; end < len(rows) && column < len(rows[end])-1; end++ {
				widest = max(widest, widths[end][column])
			}
			for ; first < end; first++ {
				cells[first][column] += strings.Repeat(" ", widest+2-widths[first][column])
			}
		}
	}
	var out strings.Builder
	for _, row := range cells {
		out.WriteString(strings.Join(row, "") + "\n")
	}
	return out.String()
}

// fit makes a cell safe to print, and measures it.
func (p palette) fit(cell string) (text string, width int) {
	var out strings.Builder
	for current := plain; ; {
		end := len(cell)
		if at := strings.IndexByte(cell[min(1, end):], '\x1b'); at >= 0 {
			end = at + 1
		}
		piece := cell[:end]
		if at := slices.IndexFunc(styles, func(s style) bool { return strings.HasPrefix(piece, string(s)) }); at >= 0 && p {
			current, piece = styles[at], piece[len(styles[at]):]
			out.WriteString(string(current))
		}
		piece = printable(piece)
		out.WriteString(piece)
		width += uniseg.StringWidth(piece)
		if cell = cell[end:]; cell == "" {
			if current != plain {
				out.WriteString(string(plain))
			}
			return out.String(), width
		}
	}
}

// heading makes a table's first row.
func (p palette) heading(names ...string) []string {
	row := make([]string, len(names))
	for i, name := range names {
		row[i] = p.paint(bold, name)
	}
	return row
}

func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}
