// Package conf reads Hadoop's XML files as Hadoop does, and layers them with tony's own files and
// flags into one validated [Job].
package conf

import (
	"fmt"
	"maps"
	"os"
	"os/user"
	"slices"
	"strings"

	"tony/internal/lazyregexp"
)

// maxSubstitutions is Hadoop's limit on the steps that expand one value.
const maxSubstitutions = 20

// Property is one setting and where it came from. Its value is not yet expanded.
type Property struct {
	Name   string
	Value  string
	Final  bool
	Source string
}

// Config is a set of properties. The zero value is empty and ready to use.
type Config struct {
	properties map[string]Property
	// site is what the site's own file says, and siteFiles are that file and those that it includes.
	site      []Property
	siteFiles []string
	// bySite is what the properties would be without the job's file and flags.
	bySite map[string]Property
	// warnings tell of what the files and flags seem to say, and do not.
	warnings []string
}

// Set stores a property, even over a final one.
func (c *Config) Set(p Property) {
	if c.properties == nil {
		c.properties = map[string]Property{}
	}
	c.properties[p.Name] = p
}

// merge applies a file's properties. An empty value changes nothing, and a final one stays.
func (c *Config) merge(properties []Property) {
	for _, p := range properties {
		old := c.properties[p.Name]
		switch {
		case old.Final:
		case p.Value != "":
			c.Set(p)
		case p.Final:
			c.Set(Property{Name: p.Name, Value: old.Value, Final: true, Source: p.Source})
		}
	}
}

func (c *Config) has(key string) bool {
	_, ok := c.properties[key]
	return ok
}

// Properties lists the properties by name.
func (c *Config) Properties() []Property {
	return slices.SortedFunc(maps.Values(c.properties), func(a, b Property) int { return strings.Compare(a.Name, b.Name) })
}

// Get returns a key's value with its ${...} references expanded, or "" if it is not set.
func (c *Config) Get(key string) (string, error) { return c.get(key, false) }

// get leaves references to variables as they are if onNode is set, for ExpandVariables.
func (c *Config) get(key string, onNode bool) (string, error) {
	p := c.properties[key]
	value, err := c.expand(p.Value, onNode)
	if err != nil {
		return "", fmt.Errorf("%s (from %s): %w", key, p.Source, err)
	}
	return value, nil
}

var reference = lazyregexp.New(`\$\{([^}$ ]+)\}`)

// expand follows Hadoop: the first unknown name stays as it is and ends the expansion.
func (c *Config) expand(text string, onNode bool) (string, error) {
	for step := 0; ; step++ {
		at := firstReference(text, onNode)
		if len(at) == 0 {
			return text, nil
		}
		value, known := c.resolve(text[at[2]:at[3]])
		if !known || strings.Contains(value, text[at[0]:at[1]]) {
			return text, nil
		}
		if step == maxSubstitutions {
			return "", fmt.Errorf("expanding %s takes more than %d steps; look for keys that refer to each other", text[at[0]:at[1]], maxSubstitutions)
		}
		if len(text)+len(value)-(at[1]-at[0]) > maxConfigBytes {
			return "", fmt.Errorf("with %s expanded, the value passes the limit of %d MiB; ship it as a file", text[at[0]:at[1]], maxConfigBytes>>20)
		}
		text = text[:at[0]] + value + text[at[1]:]
	}
}

// firstReference returns the bounds of the first that is to be expanded and of its name, if there is one.
func firstReference(text string, onNode bool) []int {
	for from := 0; ; {
		at := slices.Concat(reference.FindAllStringSubmatchIndex(text[from:], 1)...)
		for i := range at {
			at[i] += from
		}
		if len(at) == 0 || !onNode || !strings.HasPrefix(text[at[2]:], "env.") {
			return at
		}
		from = at[1]
	}
}

func (c *Config) resolve(name string) (string, bool) {
	if variable, ok := strings.CutPrefix(name, "env."); ok {
		if value, ok := environmentReference(variable, os.LookupEnv); ok {
			return value, true
		}
	}
	if value, ok := javaProperty(name); ok {
		return value, true
	}
	p, ok := c.properties[name]
	return p.Value, ok
}

// ExpandVariables replaces each ${env.NAME} that lookUp knows, or that has a default.
func ExpandVariables(text string, lookUp func(string) (string, bool)) string {
	return reference.ReplaceAllStringFunc(text, func(whole string) string {
		if variable, ok := strings.CutPrefix(whole[:len(whole)-1], "${env."); ok {
			if value, known := environmentReference(variable, lookUp); known {
				return value
			}
		}
		return whole
	})
}

// environmentReference reads NAME, NAME-default and NAME:-default as a shell does.
func environmentReference(text string, lookUp func(string) (string, bool)) (string, bool) {
	name, fallback, hasFallback := strings.Cut(text, "-")
	name, emptyIsUnset := strings.CutSuffix(name, ":")
	value, set := lookUp(name)
	if hasFallback && (!set || (emptyIsUnset && value == "")) {
		return fallback, true
	}
	return value, set
}

// javaProperty stands in for the JVM's system properties that Hadoop files commonly use.
func javaProperty(name string) (string, bool) {
	switch name {
	case "user.name":
		account, err := user.Current()
		if err != nil {
			return "", false
		}
		return account.Username, true
	case "user.home":
		home, err := os.UserHomeDir()
		return home, err == nil
	case "user.dir":
		dir, err := os.Getwd()
		return dir, err == nil
	case "java.io.tmpdir":
		return "/tmp", true
	case "file.separator":
		return "/", true
	case "path.separator":
		return ":", true
	}
	return "", false
}
