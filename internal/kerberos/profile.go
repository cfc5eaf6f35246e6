package kerberos

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"tony/conf"
	"tony/internal/bounded"
	"tony/internal/lazyregexp"
)

const (
	// maxFileBytes holds for a configuration, a keytab and a ticket cache.
	maxFileBytes    = 16 << 20
	maxProfileFiles = 256
)

// profile is the content of krb5.conf files. A key is the section, the groups within it and the
// relation's name, joined by newlines. Its values are in the order of reading, and the first one wins.
type profile struct {
	values map[string][]string
	files  int
}

func (p *profile) first(key ...string) string {
	if values := p.values[strings.Join(key, "\n")]; len(values) > 0 {
		return values[0]
	}
	return ""
}

var (
	includeLine = lazyregexp.New(`^(include|includedir)\s+([^=\s].*)$`)
	// includedName passes over what editors and package managers leave behind, as MIT's library does.
	includedName = lazyregexp.New(`^([\w-]+|[^.].*\.conf)$`)
)

func (p *profile) addFile(path string) error {
	if p.files++; p.files > maxProfileFiles {
		return fmt.Errorf("%s: more than %d files are included; check for one that includes itself", path, maxProfileFiles)
	}
	data, err := bounded.ReadFile(path, maxFileBytes)
	if err == nil {
		data, err = conf.DecodeText(data)
	}
	if err != nil {
		return err
	}
	return p.addText(string(data), path)
}

func (p *profile) addText(text, path string) error {
	var scope []string
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		line = strings.TrimSpace(line)
		name, value, assigns := strings.Cut(line, "=")
		name, value = strings.TrimSuffix(strings.TrimSpace(name), "*"), strings.TrimSpace(value)
		switch include := includeLine.FindStringSubmatch(line); {
		case include != nil:
			if err := p.include(include[2], include[1] == "includedir"); err != nil {
				return err
			}
		case line == "" || line[0] == '#' || line[0] == ';' || line == "{":
		case line[0] == '[' && strings.Contains(line, "]"):
			scope = []string{strings.ToLower(strings.TrimSpace(line[1:strings.Index(line, "]")]))}
		case scope == nil: // anything may come before the first section
		case line[0] == '}' && len(scope) > 1:
			scope = scope[:len(scope)-1]
		case !assigns:
			return fmt.Errorf("%s, line %d: expected [section] or name = value", path, i+1)
		case strings.HasPrefix(value, "{") || (value == "" && len(scope) == 1 && scope[0] == "realms"):
			scope = append(scope, name)
		default:
			key := strings.Join(scope, "\n") + "\n" + strings.ToLower(name)
			p.values[key] = append(p.values[key], plainValue(value))
		}
	}
	return nil
}

var trailingComment = lazyregexp.New(`\s[#;].*`)

func plainValue(value string) string {
	return strings.Trim(strings.TrimSpace(trailingComment.ReplaceAllString(value, "")), `"`)
}

// include passes over what is missing or unreadable, since a file copied from another machine
// still names that machine's folders.
func (p *profile) include(path string, isDir bool) error {
	paths := []string{path}
	if isDir {
		entries, _ := os.ReadDir(path)
		paths = nil
		for _, entry := range entries {
			if includedName.MatchString(entry.Name()) && !entry.IsDir() {
				paths = append(paths, filepath.Join(path, entry.Name()))
			}
		}
	}
	for _, path := range paths {
		if err := p.addFile(path); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
			return err
		}
	}
	return nil
}
