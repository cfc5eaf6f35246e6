package conf

import (
	"encoding/xml"
	"strings"
	"sync"

	"tony"
	"tony/internal/lazyregexp"
)

// Key is one entry of tony-default.xml. ROLE, GROUP and RESOURCE in its name stand for any such name.
type Key struct {
	Name        string `xml:"name"`
	Default     string `xml:"value"`
	Description string `xml:"description"`
}

// Section is a group of keys.
type Section struct {
	Title string `xml:"title,attr"`
	About string `xml:"description"`
	// Unread is set if jobs accept the keys without reading them. It is "silent", or the note that a user gets.
	Unread string `xml:"unread,attr"`
	// Portal marks the portal's keys, whose defaults stay out of jobs.
	Portal bool  `xml:"portal,attr"`
	Keys   []Key `xml:"property"`
}

// Sections returns every key that tony knows. Do not change the result.
func Sections() []Section { return sections() }

var sections = sync.OnceValue(func() []Section {
	var file struct {
		Sections []Section `xml:"configuration"`
	}
	if err := xml.Unmarshal([]byte(tony.DefaultXML), &file); err != nil {
		panic(err) // the file is part of the binary
	}
	return file.Sections
})

const defaultsSource = "tony-default.xml"

var placeholder = lazyregexp.New(`ROLE|GROUP|RESOURCE`)

// setDefaults fills in the keys that hold for the whole job or, if role is given, for that role.
func (c *Config) setDefaults(role string) {
	for _, section := range sections() {
		for _, key := range section.Keys {
			name := key.Name
			if role != "" {
				name = strings.Replace(name, "ROLE", role, 1)
			}
			switch p := (Property{Name: name, Value: key.Default, Source: defaultsSource}); {
			case section.Portal || placeholder.MatchString(name):
			case role == "":
				c.merge([]Property{p})
			case p.Value != "" && !c.has(name):
				c.Set(p)
			}
		}
	}
}

// isSet reports whether a file or a flag, and not just a default, gave the key.
func (c *Config) isSet(key string) bool {
	p, ok := c.properties[key]
	return ok && p.Source != defaultsSource
}
