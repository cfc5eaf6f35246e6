package conf

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	defaultSiteDir = "/export/apps/tony/conf"
	siteFile       = "tony-site.xml"
	jobFile        = "tony.xml"
)

// appendingKeys are the lists that a flag adds to, where any other key is replaced.
var appendingKeys = []string{"tony.containers.envs", "tony.execution.envs", "tony.containers.resources"}

// Request is what a user asks for, in the terms of the submit command's flags.
type Request struct {
	// ConfFile replaces the search for tony.xml. If it is a remote URI, ConfText must hold its content.
	ConfFile string
	ConfText []byte
	// SkipJobFile leaves the search out.
	SkipJobFile bool
	// Properties rank as the job file's, and follow them.
	Properties []Property
	// Settings beat every file. Source names the flag, for messages.
	Settings []Property

	// Command is run as it is, word for word. It excludes Executes.
	Command []string
	// Executes is shell text. PythonBinary goes before it and TaskParams after it.
	Executes     string
	PythonBinary string
	TaskParams   string

	// SourceDir is a folder or archive, here or at a URI, whose contents fill each task's working directory.
	SourceDir string
	// SourceExcludes are patterns, as in a .tonyignore file, for what is left out of a SourceDir on this machine.
	SourceExcludes []string
	// PythonEnv is a folder, archive or URI that each task finds unpacked as ./venv.
	PythonEnv string
	// HDFSClasspath lists more resources, on the default file system. Those that are missing are left out.
	HDFSClasspath string

	// ShellEnv and ContainerEnv are NAME=VALUE pairs that follow tony.execution.envs and tony.containers.envs.
	ShellEnv     []string
	ContainerEnv []string

	// Notebook, if set, has the job serve JupyterLab, or whatever command the request names.
	Notebook *Notebook
}

// Layer merges, from weakest to strongest: the cluster's files (if hadoop is not nil), the
// defaults, the job's file, the site's file and the request's settings.
func Layer(hadoop *Hadoop, r Request) (*Config, error) {
	c := &Config{}
	if hadoop != nil {
		c.properties = maps.Clone(hadoop.config.properties)
	}
	c.setDefaults("")
	bySite := Config{properties: maps.Clone(c.properties)}
	if err := c.addJobFile(r); err != nil {
		return nil, err
	}
	c.merge(r.Properties)
	// As in TonY, a flag adds to the job file's list, and the result hides the site's.
	lists := map[string]string{}
	for _, key := range appendingKeys {
		lists[key] = c.properties[key].Value
	}
	var site Config
	if err := site.addFileIfPresent(filepath.Join(cmp.Or(os.Getenv("TONY_CONF_DIR"), defaultSiteDir), siteFile)); err != nil {
		return nil, err
	}
	c.site = site.Properties()
	c.merge(c.site)
	for _, p := range c.site {
		if p.Value != "" {
			bySite.Set(p)
		}
		if !slices.Contains(c.siteFiles, p.Source) {
			c.siteFiles = append(c.siteFiles, p.Source)
		}
	}
	c.bySite = bySite.properties
	for _, p := range r.Settings {
		if p.Name = strings.TrimSpace(p.Name); p.Name == "" {
			return nil, fmt.Errorf("%s has no key; write KEY=VALUE", p.Source)
		}
		if slices.Contains(appendingKeys, p.Name) {
			p.Value = strings.TrimPrefix(lists[p.Name]+","+p.Value, ",")
			lists[p.Name] = p.Value
		}
		if c.Set(p); p.Value == "" && p.Source == "--conf" {
			c.unset(p.Name)
		}
	}
	c.warnings = slices.Concat(c.warnings, site.warnings, c.renameOldKeys())
	return c, nil
}

// layerLocally gives the settings that lead to the cluster. A broken job file is for Load to
// report, and must not keep anyone from the cluster.
func (r Request) layerLocally() (*Config, bool) {
	if r.HasRemoteFile() {
		r.ConfText = []byte("<configuration/>") // only the cluster can lead to it
	}
	config, err := Layer(nil, r)
	return config, err == nil
}

// unset follows TonY, where an empty flag brings back the value in its code. That is the default,
// but for two lists.
func (c *Config) unset(key string) {
	if key != sidecarsKey && key != stopOnFailureKey && !instancesKey.MatchString(key) {
		delete(c.properties, key)
		var defaults Config
		if defaults.setDefaults(""); defaults.has(key) {
			c.Set(defaults.properties[key])
		}
	}
}

// HasRemoteFile reports whether ConfFile has to be fetched into ConfText.
func (r Request) HasRemoteFile() bool {
	scheme, _, _ := SplitURI(r.ConfFile)
	return scheme != "" && scheme != "file"
}

func (c *Config) addJobFile(r Request) error {
	if r.HasRemoteFile() {
		return c.addText(r.ConfText, r.ConfFile)
	}
	if path := r.ConfFile; path != "" {
		err := c.AddFile(localPath(path))
		if errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("the job file %s does not exist on this machine; check --conf_file", path)
		}
		if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
			return fmt.Errorf("%w; give --conf_file an XML file that you can read", err)
		}
		return err
	}
	if r.SkipJobFile {
		return nil
	}
	var found []string
	for _, dir := range append(filepath.SplitList(os.Getenv("CLASSPATH")), ".") {
		if _, err := os.Stat(filepath.Join(dir, jobFile)); err == nil {
			found = append(found, filepath.Join(dir, jobFile))
		}
	}
	if len(found) == 0 {
		return nil
	}
	first, _ := os.Stat(found[0])
	if here, err := os.Stat(jobFile); err == nil && !os.SameFile(first, here) {
		c.warnings = append(c.warnings, fmt.Sprintf("./%s is not read, because $CLASSPATH leads to %s", jobFile, found[0]))
	}
	return c.AddFile(found[0])
}
