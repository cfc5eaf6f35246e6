package azkaban

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"tony/conf"
)

const (
	// source is what messages and history give as a key's origin.
	source = "the Azkaban job"
	// ResultPrefix starts the output properties, which come back among those of the flow's later jobs.
	ResultPrefix   = "tony.result."
	variablePrefix = "worker_env."
	defaultSources = "src"
)

// ownFiles are what Azkaban and tony write beside each job of the execution. They hold every property, and they
// appear, grow and vanish during an upload. A project's _job.py is not among them.
var ownFiles = []string{
	"*_props_*[0-9]_tmp", "*_output_*[0-9]_tmp", "_job.[0-9]*.*", "_job.*.tony", "_flow.[0-9]*.*", "**/_resources_*/hadoop-inject.xml",
}

// AsTyped repairs the text that Azkaban has read in the wrong encoding. A name loses the no-break
// spaces around it, which come with text copied from a web page.
func (p Properties) AsTyped() Properties {
	typed := Properties{}
	for _, name := range p.names() {
		typed[strings.TrimSpace(asTyped(name))] = asTyped(p[name])
	}
	return typed
}

func (p Properties) names() []string { return slices.Sorted(maps.Keys(p)) }

// Arguments returns the words of main.args, which are flags of the submit command.
func (p Properties) Arguments() ([]string, error) {
	line := split(strings.TrimSpace(p["main.args"]))
	if line.open {
		return nil, errors.New("main.args has a quote that is not closed; close it, or put it within quotes of the other kind")
	}
	return line.words, nil
}

// Request adds the properties to the request that main.args makes. That came first in TonY's command line, and so wins.
func (p Properties) Request(r conf.Request) (_ conf.Request, warnings []string, err error) {
	if err := p.check(); err != nil {
		return r, nil, err
	}
	for name, field := range map[string]*string{
		"src_dir": &r.SourceDir, "hdfs_classpath": &r.HDFSClasspath, "python_binary_path": &r.PythonBinary, "python_venv": &r.PythonEnv, "executes": &r.Executes,
	} {
		*field = cmp.Or(*field, conf.Unquote(plainValue(p[name])))
	}
	r.TaskParams = cmp.Or(r.TaskParams, conf.Unquote(wrappedValue(p["task_params"])))
	if _, named := p["src_dir"]; !named && r.SourceDir == "" {
		if _, err := os.Stat(defaultSources); errors.Is(err, fs.ErrNotExist) {
			warnings = append(warnings, "src_dir is not set and the project has no folder src, so the tasks get none of its files")
		} else {
			r.SourceDir = defaultSources
		}
	}
	r.SourceExcludes = slices.Concat(r.SourceExcludes, ownFiles)
	r.ShellEnv = slices.Concat(p.metadataVariables(), r.ShellEnv, p.variables())

	// The keys made up TonY's job file, and so gave way to any other.
	r.SkipJobFile, r.ConfFile, r.Properties = true, cmp.Or(r.ConfFile, p.jobFileOnClasspath()), p.metadata()
	if keys := p.keys(); r.ConfFile == "" {
		r.Properties = append(r.Properties, keys...)
	} else if len(keys) > 0 {
		warnings = append(warnings, fmt.Sprintf("%s takes the place of the job's tony.* properties, such as %s, as it did in TonY", r.ConfFile, keys[0].Name))
	}
	tags, leftOut := p.tags(ownTags(r))
	r.Settings = append(slices.Clone(r.Settings), conf.Property{Name: tagsKey, Value: strings.Join(tags, ","), Source: source})
	if len(leftOut) > 0 {
		warnings = append(warnings, fmt.Sprintf("YARN takes %d tags, so these of %s are left out: %s", maxTags, tagsKey, strings.Join(leftOut, ", ")))
	}
	for _, name := range []string{"conf_file", "conf", "shell_env", "container_env"} {
		if p[name] != "" {
			warnings = append(warnings, fmt.Sprintf("the property %s has no effect, as in TonY; write -%[1]s in main.args", name))
		}
	}
	return r, warnings, nil
}

// check never quotes a value, which may be a secret.
func (p Properties) check() error {
	variableName := regexp.MustCompile(`^[A-Za-z_][\w.-]*$`)
	read := []string{"main.args", "src_dir", "hdfs_classpath", "python_binary_path", "python_venv", "executes", "task_params"}
	for _, name := range p.names() {
		variable, isVariable := strings.CutPrefix(name, variablePrefix)
		if isVariable && !variableName.MatchString(variable) {
			return fmt.Errorf("the property %.100q does not name a variable; after %s write letters, digits and _, and no digit first", name, variablePrefix)
		}
		ours := isVariable || slices.Contains(read, name) || strings.HasPrefix(name, "tony.") || strings.HasPrefix(name, "azkaban.")
		if ours && strings.Contains(p[name], "\x00") {
			return fmt.Errorf(`the property %.100q holds \u0000, which no command or variable can; remove it`, name)
		}
	}
	return nil
}

func (p Properties) variables() (pairs []string) {
	for _, name := range p.names() {
		if variable, ok := strings.CutPrefix(name, variablePrefix); ok {
			pairs = append(pairs, variable+"="+plainValue(p[name]))
		}
	}
	for _, name := range []string{"azkaban.input.dataset", "azkaban.output.dataset"} {
		if value, set := p[name]; set {
			pairs = append(pairs, variableFor(name)+"="+wrappedValue(strings.ReplaceAll(value, ",", ";")))
		}
	}
	return pairs
}

func (p Properties) keys() (keys []conf.Property) {
	for _, name := range p.names() {
		if strings.HasPrefix(name, "tony.") && !strings.HasPrefix(name, ResultPrefix) && name != "tony.default.jvm.opts" {
			keys = append(keys, conf.Property{Name: name, Value: p[name], Source: source})
		}
	}
	return keys
}

// jobFileOnClasspath finds the tony.xml that Java would have found before the one that TonY wrote.
func (p Properties) jobFileOnClasspath() string {
	entries := strings.FieldsFunc(p["global.classpaths"]+","+p["classpath"], func(r rune) bool { return r == ',' || r == ':' })
	for _, entry := range entries {
		path := filepath.Join(strings.TrimSpace(entry), "tony.xml")
		if _, err := os.Stat(path); err == nil && strings.TrimSpace(entry) != "" {
			return path
		}
	}
	return ""
}
