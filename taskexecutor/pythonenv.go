package taskexecutor

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"tony/conf"
	"tony/internal/api"
	"tony/internal/lazyregexp"
	"tony/internal/stage"
)

// An environment's scripts name the folder where it was built, and the node's copy is shared and
// read-only. So ./venv mirrors that copy with links, and holds its own version of each such script.

// linkPythonEnv is all that an environment without scripts needs.
func linkPythonEnv(dir string) error {
	return os.Symlink(api.PythonEnvName, filepath.Join(dir, conf.PythonEnvDir))
}

// relocatePythonEnv turns the link into a mirror, if any script needs one.
func relocatePythonEnv(dir, searchPath string) error {
	shared, mirrored := filepath.Join(dir, api.PythonEnvName), filepath.Join(dir, conf.PythonEnvDir)
	scripts := map[string]string{}
	if !absent(filepath.Join(shared, stage.PEXMarker)) {
		scripts = pexScripts(shared, searchPath)
	}
	for _, bin := range binFolders(shared) {
		entries, _ := os.ReadDir(filepath.Join(shared, bin)) // a file named bin has no scripts
		for _, entry := range entries {
			name := path.Join(bin, entry.Name())
			if script := relocate(filepath.Join(shared, name), filepath.Join(mirrored, bin)); script != "" {
				scripts[name] = script
			}
		}
	}
	if len(scripts) == 0 {
		return nil
	}
	for name, script := range scripts {
		target := filepath.Join(mirrored, name)
		if err := unshare(shared, mirrored, path.Dir(name)); err != nil {
			return err
		}
		_ = os.Remove(target) // a PEX has no link here
		if err := os.WriteFile(target, []byte(script), 0o755); err != nil {
			return err
		}
	}
	return nil
}

// unshare makes a folder of the mirror, and those above it, real ones that hold a link for each entry.
func unshare(shared, mirrored, name string) error {
	dir := filepath.Join(mirrored, name)
	if name != "." {
		if err := unshare(shared, mirrored, path.Dir(name)); err != nil {
			return err
		}
	}
	if info, err := os.Lstat(dir); err == nil && info.IsDir() {
		return nil
	}
	_ = os.Remove(dir) // Mkdir reports any real fault
	err := os.Mkdir(dir, 0o755)
	entries, _ := os.ReadDir(filepath.Join(shared, name))
	for _, entry := range entries {
		target := filepath.Join(shared, name, entry.Name())
		if own, linkErr := os.Readlink(target); linkErr == nil && !strings.Contains(own, "..") {
			target = own // so that it leads to our version of a script, and reads as it did
		}
		err = errors.Join(err, os.Symlink(target, filepath.Join(dir, entry.Name())))
	}
	return err
}

// binFolders finds an environment's bin, at its top or inside an enclosing folder. Those that hold an interpreter come first.
func binFolders(env string) []string {
	top, _ := fs.Glob(os.DirFS(env), "bin")
	inner, _ := fs.Glob(os.DirFS(env), "*/bin")
	var with, without []string
	for _, bin := range append(top, inner...) {
		if pythons, _ := fs.Glob(os.DirFS(filepath.Join(env, bin)), "python*"); len(pythons) > 0 {
			with = append(with, bin)
		} else {
			without = append(without, bin)
		}
	}
	return append(with, without...)
}

// pythonBin returns the folder that comes first on the PATH of a command given as words, or "".
func pythonBin(dir string) string {
	env := filepath.Join(dir, conf.PythonEnvDir)
	if found := binFolders(env); len(found) > 0 {
		return filepath.Join(env, found[0])
	}
	return ""
}

var (
	// pythonScript matches a plain first line, and the two lines that pip writes for a long path.
	pythonScript = lazyregexp.New(`\A#!(?:/bin/sh\r?\n'''exec' .*?|.*?)[/ ]((?:python|pypy)[\d.]*)["']?((?: -\w+)*)(?: "\$0".*| *)\r?\n`)
	activation   = lazyregexp.New(`(?m)^(\s*(?:export )?VIRTUAL_ENV=)['"]?/.*$`)
)

func readHead(name string) string {
	const limit = 8 << 10
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(name)
	if err != nil {
		return ""
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, limit))
	return string(head)
}

// relocate returns what stands in for a file of the shared bin, or "" if a link will do.
func relocate(original, bin string) string {
	switch name := filepath.Base(original); {
	case conf.IsPython(name):
		return ""
	case name == "conda-unpack":
		return "#!/bin/sh\n# The environment is shared and read-only, and its scripts work as they are.\n"
	case name == "activate":
		if text, err := os.ReadFile(original); err == nil && activation.Match(text) {
			return activation.ReplaceAllString(string(text), "${1}"+strings.ReplaceAll(conf.Quote(filepath.Dir(bin)), "$", "$$"))
		}
		return ""
	}
	match := pythonScript.FindStringSubmatch(readHead(original))
	if match == nil {
		return ""
	}
	for _, python := range []string{match[1], "python3", "python"} {
		if !absent(filepath.Join(filepath.Dir(original), python)) {
			// Both the shell and Python can run this, as they could the original.
			return fmt.Sprintf("#!/bin/sh\n'''exec' %s%s %s \"$@\" # '''\nimport runpy\nrunpy.run_path(%q, run_name='__main__')\n",
				doubleQuote(filepath.Join(bin, python)), match[2], doubleQuote(original), original)
		}
	}
	return ""
}

func doubleQuote(word string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`").Replace(word) + `"`
}

// pexScripts gives an unpacked PEX file a bin. It has no interpreter, so it borrows the node's.
func pexScripts(shared, searchPath string) map[string]string {
	python := "python3"
	if match := pythonScript.FindStringSubmatch(readHead(filepath.Join(shared, "__main__.py"))); match != nil {
		python = match[1]
	}
	run := func(setting string) string {
		return fmt.Sprintf("#!/bin/sh\n%s exec \"$(PATH=%s; command -v %s || command -v python3 || echo /usr/bin/python3)\" %s \"$@\"\n",
			setting, conf.Quote(searchPath), python, conf.Quote(shared))
	}
	scripts := map[string]string{}
	found, _ := fs.Glob(os.DirFS(shared), ".deps/*/.prefix/bin/*")
	for _, script := range found {
		scripts["bin/"+path.Base(script)] = run("PEX_SCRIPT=" + conf.Quote(path.Base(script)))
	}
	scripts["bin/python"], scripts["bin/python3"] = run("PEX_INTERPRETER=1"), run("PEX_INTERPRETER=1")
	return scripts
}
