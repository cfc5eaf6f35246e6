package client

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"tony/conf"
	"tony/internal/lazyregexp"
)

var (
	macFolders = lazyregexp.New(`^/(Users|Library|System|Applications|opt/homebrew|usr/local/Cellar)/`)
	// systemFolders hold what administrators install on every node.
	systemFolders = lazyregexp.New(`^/(usr|bin|opt|export)/`)
)

const packRemedy = "pack an environment that holds its interpreter, as conda-pack does, on a machine like the nodes"

// interpreterCheck judges the interpreter that one role's command names.
type interpreterCheck struct {
	role conf.Role
	// env is nil without an environment.
	env *input
	// platform is the nodes', and local says that they are this machine.
	platform string
	local    bool
	sources  string
	setsPath bool
}

func (s *Submission) checkInterpreters() (warnings []string, err error) {
	check := interpreterCheck{platform: "linux/" + nodeArchitecture(s.Job), local: s.cluster.hadoop == nil, sources: s.Job.SourceDir}
	check.setsPath = slices.ContainsFunc(slices.Concat(s.Job.ContainerEnv, s.Job.ShellEnv), func(pair string) bool { return strings.HasPrefix(pair, "PATH=") })
	if check.local && runtime.GOOS == "darwin" {
		check.platform = "macOS"
	} else if check.local {
		check.platform = runtime.GOOS + "/" + runtime.GOARCH
	}
	for _, role := range s.Job.Roles {
		check.role, check.env = role, s.inputs.environmentOf(role.Name)
		warning, err := check.run()
		if err != nil {
			return nil, err
		}
		warnings = append(warnings, warning)
	}
	return warnings, nil
}

func (c interpreterCheck) run() (warning string, err error) {
	program := c.role.Command.Program()
	if strings.ContainsAny(program, "$`'\"*?;&|<>(){}\t\n") {
		return "", nil // only the node's shell knows what it means
	}
	if path.IsAbs(program) && conf.IsPython(program) {
		if _, err := os.Stat(program); (c.local && err != nil) || (!c.local && macFolders.MatchString(program)) {
			return "", fmt.Errorf("the nodes have no %s; name an interpreter that they have, or ship one with --python_venv", program)
		}
	}
	if c.env == nil || c.env.manifest == nil {
		return "", nil
	}
	if err := c.checkClientPath(path.Clean(program)); err != nil {
		return "", err
	}
	found := c.env.manifest.Interpreters()
	name, explicit := strings.CutPrefix(path.Clean(program), conf.PythonEnvDir+"/")
	switch {
	case explicit && c.env.manifest.Follow(name).Missing:
		return "", c.missing(name, found)
	case explicit && conf.IsPython(name):
		return c.judge(name)
	case len(found) == 0 || (!explicit && strings.Contains(program, "/")):
		return "", nil
	case !explicit && (len(c.role.Command.Words) == 0 || strings.Count(found[0], "/") > 2):
		// Shell text keeps the node's PATH, and so does a bin that lies too deep to be found.
		if conf.IsPython(program) && !c.setsPath {
			warning = fmt.Sprintf("%s is the nodes' own, and not that of %s; for that one, write %s/%s", program, c.env.resource.Source, conf.PythonEnvDir, found[0])
		}
		return warning, nil
	case !explicit:
		name = path.Join(path.Dir(found[0]), program) // the environment's bin comes first on the PATH
	}
	switch inside := slices.Contains(found, name) || (path.Base(path.Dir(name)) == "bin" && !c.env.manifest.Follow(name).Missing); {
	case inside && conf.IsPython(name):
		return c.judge(name)
	case inside:
		return c.judge(found[0]) // a script, which that one runs
	case conf.IsPython(program):
		_, err := c.judge(found[0])
		return fmt.Sprintf("%s has no %s, so the nodes' own is used; it has %s", c.env.resource.Source, program, found[0]), err
	}
	return "", nil
}

// checkClientPath catches an environment that is named as it lies among the sources, which leave it out.
func (c interpreterCheck) checkClientPath(program string) error {
	folder, err := filepath.Rel(c.sources, c.env.resource.Source)
	if inside, named := strings.CutPrefix(program, folder+"/"); named && err == nil && c.sources != "" && folder != conf.PythonEnvDir && filepath.IsLocal(folder) {
		return fmt.Errorf("tasks find %s as ./%s; write %[2]s/%s in place of %s", c.env.resource.Source, conf.PythonEnvDir, inside, program)
	}
	return nil
}

func (c interpreterCheck) missing(name string, found []string) error {
	remedy := "it has no interpreter at all, so name one that the nodes have by its absolute path"
	if len(found) > 0 {
		remedy = fmt.Sprintf("its interpreter is %s, so pass --python_binary_path %[1]s", found[0])
	}
	if !conf.IsPython(name) {
		remedy = "check the path, which is relative to the top of the archive"
	}
	return fmt.Errorf("%s has no %s; %s", c.env.resource.Source, name, remedy)
}

func (c interpreterCheck) judge(name string) (warning string, err error) {
	manifest, subject := c.env.manifest, fmt.Sprintf("%s in %s", name, c.env.resource.Source)
	program := manifest.Follow(name)
	// A venv's interpreter, even as a copy, takes its standard library from the base installation.
	needs := program.Outside
	if home := manifest.Homes[path.Dir(path.Dir(name))]; needs == "" && home != "" {
		needs = home + "/"
	}
	_, absent := os.Stat(needs)
	switch {
	case program.Missing:
		return "", fmt.Errorf("%s is a link to a file that the archive lacks; %s", subject, packRemedy)
	case program.Platform != "" && program.Platform != c.platform:
		return "", fmt.Errorf("%s is built for %s, and the nodes run %s; %s", subject, program.Platform, c.platform, packRemedy)
	case needs == "" || (c.local && absent == nil) || (!c.local && c.role.Runtime.Docker()):
		return "", nil
	case !path.IsAbs(needs) || (program.Outside != "" && (c.local || macFolders.MatchString(needs) || (absent != nil && !systemFolders.MatchString(needs)))):
		return "", fmt.Errorf("%s is only a link to %s, which the nodes do not have; %s", subject, needs, packRemedy)
	}
	return fmt.Sprintf("%s needs %s on every node; if they lack it, %s", subject, path.Clean(needs), packRemedy), nil
}
