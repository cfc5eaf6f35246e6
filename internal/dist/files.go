package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// release builds the files of one version.
type release struct {
	version, stamp, tags string
	date                 time.Time
	// scratch keeps each program, which several archives hold.
	scratch string
}

// file is one of a release's, with its name below the prefix.
type file struct {
	name string
	mode fs.FileMode
	data []byte
}

// shared is what goes below share/tony as it is, so that the links between pages hold.
var shared = []string{"LICENSE", "README.md", "CONTRIBUTING.md", "tony-default.xml", "docs", "examples", "deploy"}

var completions = map[string]string{
	"cmd/tony/completion/tony.bash": "share/bash-completion/completions/tony",
	"cmd/tony/completion/tony.zsh":  "share/zsh/site-functions/_tony",
	"cmd/tony/completion/tony.fish": "share/fish/vendor_completions.d/tony.fish",
}

// files returns a platform's files, by name.
func (r release) files(platform string) (files []file, err error) {
	programs := map[string]string{"linux/amd64": "libexec/tony/tony-linux-amd64", "linux/arm64": "libexec/tony/tony-linux-arm64"}
	programs[platform] = "bin/tony" // on Linux it serves the nodes too
	notices := notices{}
	for target, name := range programs {
		data, err := r.build(target)
		if err == nil {
			err = notices.add(r.goCommand(target, "list", "-deps", "-f", noticesFormat, "./cmd/tony"))
		}
		if err != nil {
			return nil, err
		}
		files = append(files, file{name, 0o755, data})
	}
	files = append(files, file{"share/tony/NOTICES", 0o644, notices.text()})

	sources, err := sharedFiles()
	if err != nil {
		return nil, err
	}
	names := maps.Clone(completions)
	for _, source := range sources {
		names[source] = "share/tony/" + source
	}
	for source, name := range names {
		f, err := readFile(source, name)
		if err != nil {
			return nil, err
		}
		files = append(files, f)
	}
	slices.SortFunc(files, func(a, b file) int { return strings.Compare(a.name, b.name) })
	return files, nil
}

func (r release) build(platform string) ([]byte, error) {
	path := filepath.Join(r.scratch, strings.ReplaceAll(platform, "/", "-"))
	if data, err := os.ReadFile(path); err == nil {
		return data, nil
	}
	overlay, err := r.hideArchive()
	if err != nil {
		return nil, err
	}
	linking := fmt.Sprintf("-s -w -X tony.Version=%s -X 'tony.stamp=%s'", r.version, r.stamp)
	if err := r.goCommand(platform, "build", "-trimpath", "-overlay", overlay, "-ldflags", linking, "-o", path, "./cmd/tony").Run(); err != nil {
		return nil, fmt.Errorf("build for %s: %w", platform, err)
	}
	return os.ReadFile(path)
}

// hideArchive returns an overlay in which the embedded archived.txt is as in a clone, so that a source
// archive builds the same program. For that reason too, the commit comes from the stamp and not from Go.
func (r release) hideArchive() (string, error) {
	const unfilled = "$Format:%H %ct %(describe:tags,abbrev=12)$\n"
	text, overlay := filepath.Join(r.scratch, "archived.txt"), filepath.Join(r.scratch, "overlay.json")
	data, err := json.Marshal(map[string]map[string]string{"Replace": {"archived.txt": text}})
	return overlay, errors.Join(err, os.WriteFile(text, []byte(unfilled), 0o644), os.WriteFile(overlay, data, 0o644))
}

// goCommand overrides each of the builder's own settings that would change the program.
func (r release) goCommand(platform, verb string, args ...string) *exec.Cmd {
	system, architecture, _ := strings.Cut(platform, "/")
	cmd := exec.Command("go", append([]string{verb, "-tags", r.tags}, args...)...)
	cmd.Env = append(os.Environ(), "GOOS="+system, "GOARCH="+architecture, "CGO_ENABLED=0",
		"GOFLAGS=-buildvcs=false", "GOWORK=off", "GOAMD64=v1", "GOARM64=v8.0", "GOEXPERIMENT=", "GOFIPS140=off")
	cmd.Stderr = os.Stderr
	return cmd
}

// sharedFiles leaves out what running the examples in a checkout leaves behind.
func sharedFiles() (names []string, err error) {
	if _, err := os.Stat(".git"); err == nil {
		out, err := exec.Command("git", append([]string{"ls-files", "-z", "--"}, shared...)...).Output()
		if err != nil {
			return nil, fmt.Errorf("git ls-files: %w", err)
		}
		return strings.FieldsFunc(string(out), func(r rune) bool { return r == 0 }), nil
	}
	for _, root := range shared {
		err := fs.WalkDir(os.DirFS("."), root, func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && !strings.Contains(name, "/__pycache__/") && entry.Name() != ".DS_Store" {
				names = append(names, name)
			}
			return err
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return names, nil
}

// readFile keeps of a mode only what git does, which no umask changes.
func readFile(source, name string) (file, error) {
	info, err := os.Stat(source)
	if err != nil {
		return file{}, err
	}
	f := file{name: name, mode: 0o644}
	if info.Mode()&0o100 != 0 {
		f.mode = 0o755
	}
	f.data, err = os.ReadFile(source)
	return f, err
}
