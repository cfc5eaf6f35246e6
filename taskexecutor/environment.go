package taskexecutor

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"tony/conf"
	"tony/internal/api"
)

const defaultPath = "/usr/local/bin:/usr/bin:/bin"

type environment map[string]string

var variableReference = regexp.MustCompile(`\$(?:[A-Za-z_]\w*|\{[A-Za-z_]\w*\})`)

// buildEnvironment layers the container's variables, the job's container variables, and the order's.
func buildEnvironment(inherited []string, dir string, ticket api.Ticket, ordered []string) environment {
	env := environment{"PYTHONUNBUFFERED": "1"} // or output would reach the terminal in blocks, minutes late
	env.set(inherited...)
	// Hadoop sets this for its JVMs, and it slows other programs.
	delete(env, "MALLOC_ARENA_MAX")
	env["PATH"] = cmp.Or(env["PATH"], defaultPath)
	if home := env["HOME"]; filepath.Clean(home) == "/home" || unix.Access(home, unix.W_OK) != nil {
		env["HOME"] = dir // YARN's is a placeholder
	}
	for _, pair := range ticket.ContainerEnv {
		env.set(variableReference.ReplaceAllStringFunc(pair, func(name string) string { return env[strings.Trim(name, "${}")] }))
	}
	env.set(ordered...)
	if bin := pythonBin(dir); bin != "" && len(ticket.Command.Words) > 0 {
		env["PATH"] = bin + ":" + env["PATH"]
	}
	return env
}

// pythonBin finds the Python environment's bin, at its top or inside its one enclosing folder.
func pythonBin(dir string) string {
	for _, pattern := range []string{"bin", "*/bin"} {
		if found, _ := fs.Glob(os.DirFS(dir), conf.PythonEnvDir+"/"+pattern); len(found) == 1 {
			return filepath.Join(dir, found[0])
		}
	}
	return ""
}

func (env environment) set(pairs ...string) {
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
}

func (env environment) pairs() (pairs []string) {
	for name, value := range env {
		pairs = append(pairs, name+"="+value)
	}
	slices.Sort(pairs)
	return pairs
}
