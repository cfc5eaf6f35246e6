package appmaster

import (
	"regexp"
	"strings"
	"unicode"
)

const maxLineLength = 500

var terminalCodes = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`)

// excerpt returns the last n lines as a terminal would have left them, in printable text.
func excerpt(text string, n int) string {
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
	return strings.Clone(strings.Join(lines, "\n")) // or one short line would keep all of text alive
}
