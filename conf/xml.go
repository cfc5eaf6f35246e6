package conf

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tony/internal/lazyregexp"
)

// Limits on one file together with everything that it includes.
const (
	MaxXMLBytes = 16 << 20
	maxIncludes = 100
	maxNesting  = 32
	maxElements = 10 * maxKeys
)

// AddFile merges a Hadoop XML file into the configuration. A file with an error changes nothing.
func (c *Config) AddFile(path string) error {
	return c.addParsed(func(p *xmlParser) error { return p.parseFile(path, 0) })
}

func (c *Config) addText(data []byte, source string) error {
	return c.addParsed(func(p *xmlParser) error { return p.parse(data, source, 0) })
}

func (c *Config) addParsed(parse func(*xmlParser) error) error {
	var p xmlParser
	if err := parse(&p); err != nil {
		return err
	}
	c.merge(p.properties)
	c.warnings = append(c.warnings, p.warnings...)
	return nil
}

func (c *Config) addFileIfPresent(path string) error {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return c.AddFile(path)
}

type xmlParser struct {
	properties []Property
	warnings   []string
	bytesRead  int
	includes   int
	keys       int
	elements   int
}

type element struct {
	name       string
	attributes map[string]string
	text       []byte
	children   []*element
}

func (p *xmlParser) parseFile(path string, depth int) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(MaxXMLBytes-p.bytesRead)+1))
	if err != nil {
		return err
	}
	return p.parse(data, path, depth)
}

func (p *xmlParser) parse(data []byte, source string, depth int) error {
	if p.bytesRead += len(data); p.bytesRead > MaxXMLBytes {
		return fmt.Errorf("%s: a configuration file and its includes may hold at most %d MiB; ship large values as files of their own", source, MaxXMLBytes>>20)
	}
	document, err := parseDocument(data, p.count)
	if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
		return fmt.Errorf("%s, line %d: malformed XML: %s; check the tags there, and write & as &amp; and < as &lt; in values", source, syntax.Line, syntax.Msg)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", source, err)
	}
	// An included file may be a bare list of properties.
	if depth == 0 && (len(document.children) != 1 || document.children[0].name != "configuration") {
		return fmt.Errorf("%s is not a Hadoop configuration file: it must hold one <configuration> element, with <property> elements inside", source)
	}
	return p.collect(document, source, depth)
}

// count ends the parse of a file that is too long at the first element too many.
func (p *xmlParser) count(e *element) error {
	if p.elements++; e.name == "property" {
		p.keys++
	}
	if p.keys > maxKeys || p.elements > maxElements {
		return fmt.Errorf("a configuration file and its includes may hold at most %d properties and %d elements; put what only your program reads in a file of its own", maxKeys, maxElements)
	}
	return nil
}

func (p *xmlParser) collect(parent *element, source string, depth int) error {
	for _, e := range parent.children {
		p.noteMisspeltTags(e, source)
		var err error
		switch e.name {
		case "property":
			if name := strings.TrimSpace(e.field("name")); name != "" {
				final := strings.EqualFold(strings.TrimSpace(e.field("final")), "true")
				p.properties = append(p.properties, Property{name, e.field("value"), final, source})
			}
			err = p.collect(e, source, depth)
		case "include":
			err = p.include(e, source, depth)
		default:
			err = p.collect(e, source, depth)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// noteMisspeltTags only warns, since Hadoop passes over what it does not know.
func (p *xmlParser) noteMisspeltTags(e *element, source string) {
	name := strings.TrimSpace(e.field("name"))
	misspelt := e.name
	if e.name == "property" {
		misspelt = ""
		for _, child := range e.children {
			if (name == "" || e.field("value") == "") && !slices.Contains([]string{"name", "value", "description", "final", "source", "tag"}, child.name) {
				misspelt = child.name
			}
		}
	}
	if misspelt != "" && (name != "" || e.name == "property") {
		p.warnings = append(p.warnings, fmt.Sprintf("%s: %s is not set, because of the unknown tag <%s>", source, cmp.Or(name, "a key"), misspelt))
	}
}

func (p *xmlParser) include(e *element, source string, depth int) error {
	href := e.attributes["href"]
	if p.includes++; p.includes > maxIncludes {
		return fmt.Errorf("%s: more than %d includes; look for a file that includes itself", source, maxIncludes)
	}
	path := href
	if u, err := url.Parse(href); err == nil && u.Scheme == "file" {
		path = u.Path
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(source), path)
	}
	if _, err := os.Stat(path); err != nil {
		if fallback := e.child("fallback"); fallback != nil {
			return p.collect(fallback, source, depth)
		}
		return fmt.Errorf("%s includes %q, which is not a readable local file; correct the href or add an <xi:fallback>", source, href)
	}
	return p.parseFile(path, depth+1)
}

func (e *element) child(name string) (last *element) {
	for _, child := range e.children {
		if child.name == name {
			last = child
		}
	}
	return last
}

// field reads a part of a property, which Hadoop takes from an element or an attribute.
func (e *element) field(name string) string {
	if child := e.child(name); child != nil {
		return string(child.text)
	}
	return e.attributes[name]
}

// Entities are plain text of bounded size, so that they cannot multiply a file.
var entityDeclaration = lazyregexp.New(`<!ENTITY\s+([\w.-]+)\s+["']([^"'&<]{0,256})["']\s*>`)

// parseDocument returns a nameless element that holds the file's top-level elements. admit may refuse each.
func parseDocument(data []byte, admit func(*element) error) (*element, error) {
	text, err := DecodeText(data)
	if err != nil {
		return nil, err
	}
	decoder := xml.NewDecoder(bytes.NewReader(text))
	decoder.Entity = map[string]string{}
	open := []*element{{}}
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return open[0], nil
		}
		if err != nil {
			return nil, err
		}
		current := open[len(open)-1]
		switch t := token.(type) {
		case xml.StartElement:
			if len(open) > maxNesting {
				return nil, fmt.Errorf("elements are nested more than %d deep; look for tags that are not closed", maxNesting)
			}
			e := &element{name: strings.ToLower(t.Name.Local), attributes: map[string]string{}}
			for _, a := range t.Attr {
				e.attributes[strings.ToLower(a.Name.Local)] = a.Value
			}
			if err := admit(e); err != nil {
				return nil, err
			}
			current.children = append(current.children, e)
			open = append(open, e)
		case xml.EndElement:
			open = open[:len(open)-1]
		case xml.CharData:
			current.text = append(current.text, t...)
		case xml.Directive:
			for _, match := range entityDeclaration.FindAllSubmatch(t, -1) {
				decoder.Entity[string(match[1])] = string(match[2])
			}
		}
	}
}

// MarshalXML writes properties as a Hadoop XML file.
func MarshalXML(properties []Property) []byte {
	out := bytes.NewBufferString(xml.Header + "<configuration>\n")
	escape := func(text string) string {
		var escaped strings.Builder
		_ = xml.EscapeText(&escaped, []byte(text)) // a Builder cannot fail
		return escaped.String()
	}
	for _, p := range properties {
		fmt.Fprintf(out, "<property><name>%s</name><value>%s</value><final>%t</final><source>%s</source></property>\n",
			escape(p.Name), escape(p.Value), p.Final, escape(p.Source))
	}
	out.WriteString("</configuration>\n")
	return out.Bytes()
}
