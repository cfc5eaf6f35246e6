package taskexecutor

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"tony/conf"
)

func resolveCommand(command conf.Command, env environment) (program string, words []string, err error) {
	first := command.Program()
	if len(command.Words) > 0 && !strings.Contains(first, "/") {
		first = filepath.Join(pythonBin("."), first)
	}
	if strings.HasPrefix(filepath.Clean(first), conf.PythonEnvDir+"/") {
		if err := checkLinks(first); err != nil {
			return "", nil, err
		}
	}
	makeExecutable(first)
	if len(command.Words) > 0 {
		program, err = lookPath(command.Words[0], env["PATH"])
		return program, command.Words, err
	}
	shell, err := findShell()
	return shell, []string{"bash", "-c", conf.ExpandVariables(command.Shell, env.lookUp)}, err
}

// findShell does without the user's PATH, which is for what the shell runs.
func findShell() (string, error) { return lookPath("bash", os.Getenv("PATH")+":"+defaultPath) }

// checkLinks explains an environment whose interpreter stayed behind where it was built. Otherwise
// the node's own would be found in its place, and fail to import anything.
func checkLinks(name string) error {
	if _, err := os.Stat(name); err == nil {
		return nil
	}
	target := name
	for range 40 {
		next, err := os.Readlink(target)
		if err != nil {
			break
		}
		if !filepath.IsAbs(next) {
			next = filepath.Join(filepath.Dir(target), next)
		}
		target = next
	}
	if target == name {
		return nil // it is simply not there, which the shell or the search reports
	}
	return fmt.Errorf("%s is a link to %s, which this node lacks; pack an environment that holds its interpreter, as conda-pack does", name, target)
}

// makeExecutable forgives a script whose mode was lost, as TonY does.
func makeExecutable(name string) {
	if info, err := os.Stat(name); err == nil && filepath.IsLocal(name) && info.Mode().IsRegular() && info.Mode()&0o100 == 0 {
		_ = os.Chmod(name, info.Mode()|0o100) // if this fails, so does the command, and it says why
	}
}

// lookPath searches the task's PATH, where exec.LookPath would search the executor's.
func lookPath(name, searchPath string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	for _, dir := range filepath.SplitList(searchPath) {
		candidate := filepath.Join(dir, name)
		if info, err := os.Stat(candidate); err == nil && !info.IsDir() && unix.Access(candidate, unix.X_OK) == nil {
			return candidate, nil
		}
	}
	return "", fmt.Errorf("%q is not on the task's PATH (%s)", name, searchPath)
}
