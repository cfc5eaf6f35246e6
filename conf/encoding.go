package conf

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"

	"tony/internal/lazyregexp"
)

var (
	declaration      = lazyregexp.New(`^\s*<\?xml\s[^>]*\?>`)
	declaredEncoding = lazyregexp.New(`encoding\s*=\s*["']([^"']*)["']`)
)

// DecodeText converts a text file to UTF-8. It drops an XML declaration, which no longer holds.
func DecodeText(data []byte) ([]byte, error) {
	enc, err := detectEncoding(data)
	if err != nil {
		return nil, err
	}
	text, err := enc.NewDecoder().Bytes(data)
	if err != nil {
		return nil, err
	}
	head := declaration.Find(text)
	return append(bytes.Repeat([]byte("\n"), bytes.Count(head, []byte("\n"))), text[len(head):]...), nil
}

func detectEncoding(data []byte) (encoding.Encoding, error) {
	start := string(data[:min(len(data), 3)])
	switch {
	case start == "\xef\xbb\xbf":
		return unicode.UTF8BOM, nil
	case strings.HasPrefix(start, "\xff\xfe"), strings.HasPrefix(start, "<\x00"):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), nil
	case strings.HasPrefix(start, "\xfe\xff"), strings.HasPrefix(start, "\x00<"):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM), nil
	}
	name := "UTF-8"
	if match := declaredEncoding.FindSubmatch(declaration.Find(data)); match != nil {
		name = strings.ToUpper(string(match[1]))
	}
	// An editor that saves a file another way leaves the declaration as it was, so the bytes decide.
	if strings.HasPrefix(name, "UTF") || strings.HasSuffix(name, "ASCII") {
		if utf8.Valid(data) {
			return encoding.Nop, nil
		}
		return charmap.Windows1252, nil
	}
	enc, err := ianaindex.IANA.Encoding(name)
	if err != nil || enc == nil {
		return nil, fmt.Errorf("the declared encoding %q is unknown; save the file as UTF-8", name)
	}
	return enc, nil
}
