// Package azkaban turns the properties of an Azkaban job into a request, as TonY's job type did.
package azkaban

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"tony/conf"
	"tony/internal/bounded"
)

const (
	maxFileBytes = 16 << 20
	// blanks are Java's, within a line.
	blanks = " \t\f"
)

// Properties are those of a job, its flow and its type, with Azkaban's ${...} references resolved.
// Any of them may be a password.
type Properties map[string]string

// ReadProperties reads a file in the syntax of java.util.Properties.
func ReadProperties(path string) (Properties, error) {
	data, err := bounded.ReadFile(path, maxFileBytes)
	if err != nil {
		return nil, err
	}
	properties, err := parseProperties(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return properties, nil
}

// parseProperties stands in for Go's usual library, which loses every character that Java writes as a surrogate pair.
func parseProperties(data []byte) (Properties, error) {
	text, err := conf.DecodeText(data)
	if err != nil {
		return nil, err
	}
	properties := Properties{}
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), "\n")
	for at := 0; at < len(lines); at++ {
		first, line := at+1, strings.TrimLeft(lines[at], blanks)
		if line == "" || line[0] == '#' || line[0] == '!' {
			continue
		}
		var entry strings.Builder
		for ; continues(line) && at+1 < len(lines); line = strings.TrimLeft(lines[at], blanks) {
			entry.WriteString(line[:len(line)-1])
			at++
		}
		if entry.WriteString(line); strings.Contains(entry.String(), "\x00") {
			return nil, fmt.Errorf("line %d is not text; give a Java properties file", first)
		}
		rawName, rawValue := cutEntry(entry.String())
		name, err := unescape(rawName)
		if err != nil {
			return nil, fmt.Errorf("line %d: a name %w", first, err)
		}
		value, err := unescape(rawValue)
		if err != nil {
			return nil, fmt.Errorf("line %d: %.100q %w", first, name, err)
		}
		properties[name] = value
	}
	return properties, nil
}

// continues reports whether a line ends in a backslash that is not itself escaped.
func continues(line string) bool { return (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1 }

func cutEntry(entry string) (name, value string) {
	for at := 0; at < len(entry); at++ {
		if entry[at] == '\\' {
			at++
		} else if strings.IndexByte(blanks+"=:", entry[at]) >= 0 {
			if value = strings.TrimLeft(entry[at:], blanks); strings.HasPrefix(value, "=") || strings.HasPrefix(value, ":") {
				value = strings.TrimLeft(value[1:], blanks)
			}
			return entry[:at], value
		}
	}
	return entry, ""
}

var errBadEscape = errors.New(`has \u without four hexadecimal digits; write \\ for a backslash`)

func unescape(text string) (string, error) {
	var units []uint16
	for runes, at := []rune(text), 0; at < len(runes); at++ {
		r := runes[at]
		if r == '\\' {
			if at++; at == len(runes) {
				break
			}
			switch r = runes[at]; r {
			case 't', 'n', 'r', 'f':
				r = rune("\t\n\r\f"[strings.IndexRune("tnrf", r)])
			case 'u':
				digits := runes[at+1 : min(at+5, len(runes))]
				unit, err := strconv.ParseUint(string(digits), 16, 16)
				if err != nil || len(digits) < 4 {
					return "", errBadEscape
				}
				units, at = append(units, uint16(unit)), at+4
				continue
			}
		}
		units = utf16.AppendRune(units, r)
	}
	return string(utf16.Decode(units)), nil
}

// asTyped undoes Azkaban's reading of a .job file as Latin-1, if the file was in UTF-8.
func asTyped(text string) string {
	var raw []byte
	for _, r := range text {
		if r > 0xff {
			return text
		}
		raw = append(raw, byte(r))
	}
	if !utf8.Valid(raw) {
		return text
	}
	return strings.TrimPrefix(string(raw), "\ufeff")
}
