package stage

import (
	"archive/tar"
	"bytes"
	"io"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"tony/conf"
	"tony/internal/lazyregexp"
)

// PEXMarker is at the top of every PEX file.
const PEXMarker = "PEX-INFO"

// Manifest is what it takes to judge an archive's interpreters without reading it again.
type Manifest struct {
	// Links gives each symbolic link's target.
	Links map[string]string
	// Programs holds the interpreters and the files in bin folders. Of an interpreter it gives
	// the platform, such as linux/amd64 or macOS, or "" for a script.
	Programs map[string]string
	// Homes gives, for the folder of each venv, where its base installation was.
	Homes map[string]string
	PEX   bool
}

var venvHome = lazyregexp.New(`(?m)^home\s*=\s*(.*\S)`)

func isInterpreter(name string) bool { return conf.IsPython(strings.TrimSuffix(name, ".exe")) }

func isProgram(name string) bool { return isInterpreter(name) || path.Base(path.Dir(name)) == "bin" }

func (m *Manifest) add(name string, header *tar.Header, content io.Reader) (err error) {
	if m.Links == nil {
		m.Links, m.Programs, m.Homes = map[string]string{}, map[string]string{}, map[string]string{}
	}
	var head []byte
	switch {
	case header.Typeflag == tar.TypeSymlink:
		m.Links[name] = header.Linkname
	case header.Typeflag == tar.TypeDir:
	case name == PEXMarker:
		m.PEX = true
	case header.Typeflag == tar.TypeLink && isProgram(name):
		m.Programs[name] = m.Programs[path.Clean(header.Linkname)]
	case isInterpreter(name):
		head, err = io.ReadAll(io.LimitReader(content, 20))
		m.Programs[name] = platform(head)
	case isProgram(name):
		m.Programs[name] = ""
	case path.Base(name) == "pyvenv.cfg":
		head, err = io.ReadAll(io.LimitReader(content, 4096))
		if match := venvHome.FindSubmatch(head); match != nil {
			m.Homes[path.Dir(name)] = string(match[1])
		}
	}
	return err
}

func platform(head []byte) string {
	const machineOffset = 18
	switch begins := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }; {
	case begins("\x7fELF") && len(head) > machineOffset:
		if architecture := map[byte]string{0x3e: "amd64", 0xb7: "arm64"}[head[machineOffset]]; architecture != "" {
			return "linux/" + architecture
		}
		return "another processor"
	case begins("\xcf\xfa\xed\xfe") || begins("\xca\xfe\xba\xbe"):
		return "macOS"
	case begins("MZ"):
		return "Windows"
	}
	return ""
}

// Program is what a path within an archive leads to.
type Program struct {
	// Missing is set only if the manifest is sure of it.
	Missing bool
	// Outside is the link target, if the path leaves the archive.
	Outside string
	// Platform is as in Manifest.Programs.
	Platform string
}

// Follow resolves a path as a node would.
func (m *Manifest) Follow(name string) Program {
	const maxLinks = 40
	if m.PEX {
		return Program{} // its bin is made on the node
	}
	done, rest := ".", strings.Split(name, "/")
	for links := 0; len(rest) > 0; {
		done, rest = path.Join(done, rest[0]), rest[1:]
		target, isLink := m.Links[done]
		switch {
		case !filepath.IsLocal(done):
			return Program{Outside: path.Join(done, path.Join(rest...))}
		case !isLink:
		case path.IsAbs(target):
			return Program{Outside: path.Join(target, path.Join(rest...))}
		case links == maxLinks:
			return Program{Missing: true}
		default:
			done, rest, links = path.Dir(done), append(strings.Split(target, "/"), rest...), links+1
		}
	}
	platform, found := m.Programs[done]
	return Program{Missing: !found && isProgram(done), Platform: platform}
}

// Interpreters lists the paths that look like one, shortest first.
func (m *Manifest) Interpreters() []string {
	names := slices.Concat(slices.Sorted(maps.Keys(m.Links)), slices.Sorted(maps.Keys(m.Programs)))
	names = slices.DeleteFunc(names, func(name string) bool {
		folder := path.Base(path.Dir(name))
		return !isInterpreter(name) || (folder != "bin" && folder != "Scripts" && folder != ".")
	})
	slices.SortStableFunc(names, func(a, b string) int { return len(a) - len(b) })
	return names
}
