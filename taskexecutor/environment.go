package taskexecutor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"tony/conf"
	"tony/internal/api"
	"tony/internal/hadoopauth"
	"tony/internal/lazyregexp"
	"tony/internal/nvidia"
)

const (
	defaultPath  = "/usr/local/bin:/usr/bin:/bin"
	resolveLimit = 10 * time.Second
)

type environment map[string]string

// variableReference matches $NAME, ${NAME}, ${NAME:-default} and YARN's {{NAME}}.
var variableReference = lazyregexp.New(`\$[A-Za-z_]\w*|\$\{[A-Za-z_]\w*(:-[^${}]*)?\}|\{\{[A-Z_][A-Z0-9_]*\}\}`)

// baseEnvironment mends the container's variables, and adds those that depend on the node.
func (w *workdir) baseEnvironment(inherited []string) environment {
	dir, ticket := w.path, w.ticket
	env := environment{"PYTHONUNBUFFERED": "1"} // or output would reach the terminal in blocks, minutes late
	if ticket.WatchHangs {
		env["PYTHONFAULTHANDLER"] = "1"
	}
	env.set(inherited...)
	// Hadoop sets this for its JVMs, and it slows other programs.
	delete(env, "MALLOC_ARENA_MAX")
	env["PATH"] = cmp.Or(env["PATH"], defaultPath)
	// YARN's HOME is a placeholder.
	if home := env["HOME"]; filepath.Clean(home) == "/home" || unix.Access(home, unix.W_OK) != nil || ticket.Task.Role == conf.MasterRole {
		env["HOME"] = dir
	}
	env[resultsVariable], env[api.StorageVariable] = filepath.Join(dir, resultsName), filepath.Join(dir, storageName)
	env[progressVariable] = filepath.Join(dir, progressName)
	if delete(env, manifestVariable); !absent(api.ManifestsName) {
		env[manifestVariable] = filepath.Join(dir, manifestName)
	}
	if ticket.Storage.Hadoop != nil {
		env[hadoopauth.TokenFileVariable] = filepath.Join(dir, tokensName)
	}
	// The job's own variables may say where Hadoop is.
	located := maps.Clone(env)
	located.setExpanded(ticket.ContainerEnv, w.logDir)
	if classpath := hadoopClasspath(located, dir, ticket); classpath != "" {
		env["CLASSPATH"] = strings.TrimSuffix(classpath+":"+env["CLASSPATH"], ":")
	}
	return env
}

// environment returns one process's variables.
func (w *workdir) environment(p api.Process) environment {
	env := maps.Clone(w.base)
	if info, err := os.Stat(api.FinalConfName); err == nil && w.ticket.Task.Role == conf.MasterRole {
		env["TONY_CONF_PATH"] = filepath.Join(w.path, api.FinalConfName)
		env["TONY_CONF_LENGTH"], env["TONY_CONF_TIMESTAMP"] = fmt.Sprint(info.Size()), fmt.Sprint(info.ModTime().UnixMilli())
	}
	env.set(p.Defaults...)
	env.setExpanded(w.ticket.ContainerEnv, w.logDir)
	env.set(p.Env...)
	// A lodger may hide its host's devices. An index of its own would name someone else's.
	if own := env[nvidia.VisibleVariable]; w.hostsDevices != nil && own != "" && own != "-1" {
		env[nvidia.VisibleVariable] = *w.hostsDevices
	}
	for _, name := range p.Resolve {
		env[name] = addressOf(env[name])
	}
	if bin := pythonBin(w.path); bin != "" && len(p.Command.Words)+len(p.Wrapper) > 0 {
		env["PATH"] = bin + ":" + env["PATH"]
	}
	env["PATH"] += ":" + filepath.Join(w.path, filepath.Dir(api.BinaryName)) // for tony fs
	w.passShareToPython(env)
	return env
}

// addressOf leaves a name that it cannot resolve to the framework, which has the system's resolver.
func addressOf(host string) string {
	ctx, cancel := context.WithTimeout(context.Background(), resolveLimit)
	defer cancel()
	if addresses, err := net.DefaultResolver.LookupIP(ctx, "ip4", host); err == nil {
		return addresses[0].String()
	}
	return host
}

func (env environment) set(pairs ...string) {
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
}

// setExpanded does what YARN and its launch script would, short of running commands.
func (env environment) setExpanded(pairs []string, logDir string) {
	for _, pair := range pairs {
		pair = strings.NewReplacer("<LOG_DIR>", logDir, "<CPS>", ":").Replace(pair)
		env.set(variableReference.ReplaceAllStringFunc(pair, func(reference string) string {
			name, fallback, _ := strings.Cut(strings.Trim(reference, "${}"), ":-")
			return cmp.Or(env[name], fallback)
		}))
	}
}

func (env environment) lookUp(name string) (string, bool) {
	value, set := env[name]
	return value, set
}

func (env environment) pairs() (pairs []string) {
	for name, value := range env {
		pairs = append(pairs, name+"="+value)
	}
	slices.Sort(pairs)
	return pairs
}
