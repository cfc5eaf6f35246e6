package conf

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tony"
)

const defaultSiteDir = "/export/apps/tony/conf"

// appendingKeys are the lists that a flag adds to, where any other key is replaced.
var appendingKeys = []string{"tony.containers.envs", "tony.execution.envs", "tony.containers.resources"}

// Request is what a user asks for, in the terms of the submit command's flags.
type Request struct {
	// ConfFile replaces the search for tony.xml.
	ConfFile string
	// Settings beat every file. Source names the flag, for messages.
	Settings []Property

	// Command is run as it is, word for word. It excludes Executes.
	Command []string
	// Executes is shell text. PythonBinary goes before it and TaskParams after it.
	Executes     string
	PythonBinary string
	TaskParams   string

	// SourceDir is a local folder or archive, whose contents fill each task's working directory.
	SourceDir string
	// PythonEnv is a folder, archive or URI that each task finds unpacked as ./venv.
	PythonEnv string

	// ShellEnv and ContainerEnv are NAME=VALUE pairs that follow tony.execution.envs and tony.containers.envs.
	ShellEnv     []string
	ContainerEnv []string
}

// Layer merges, from weakest to strongest: the cluster's files (if hadoop is not nil), the
// defaults, the job's file, the site's file and the request's settings.
func Layer(hadoop *Hadoop, r Request) (*Config, error) {
	c := &Config{}
	if hadoop != nil {
		c.properties = maps.Clone(hadoop.config.properties)
	}
	for _, p := range documentedKeys() {
		if !strings.HasPrefix(p.Name, anyRole) {
			c.merge([]Property{p})
		}
	}
	if err := c.addJobFile(r.ConfFile); err != nil {
		return nil, err
	}
	// As in TonY, a flag adds to the job file's list, and the result hides the site's.
	lists := map[string]string{}
	for _, key := range appendingKeys {
		lists[key] = c.properties[key].Value
	}
	siteDir := os.Getenv("TONY_CONF_DIR")
	if siteDir == "" {
		siteDir = defaultSiteDir
	}
	if err := c.addFileIfPresent(filepath.Join(siteDir, "tony-site.xml")); err != nil {
		return nil, err
	}
	for _, p := range r.Settings {
		if p.Name = strings.TrimSpace(p.Name); p.Name == "" {
			return nil, fmt.Errorf("%s has no key; write KEY=VALUE", p.Source)
		}
		if slices.Contains(appendingKeys, p.Name) {
			p.Value = strings.TrimPrefix(lists[p.Name]+","+p.Value, ",")
			lists[p.Name] = p.Value
		}
		c.Set(p)
	}
	return c, nil
}

func (c *Config) addJobFile(path string) error {
	if path != "" {
		err := c.AddFile(strings.TrimPrefix(path, "file://"))
		if errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("the job file %s does not exist on this machine; check --conf_file", path)
		}
		if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
			return fmt.Errorf("%w; give --conf_file an XML file that you can read", err)
		}
		return err
	}
	for _, dir := range append([]string{"."}, filepath.SplitList(os.Getenv("CLASSPATH"))...) {
		if _, err := os.Stat(filepath.Join(dir, "tony.xml")); err == nil {
			return c.AddFile(filepath.Join(dir, "tony.xml"))
		}
	}
	return nil
}

// documentedKeys returns the entries of tony-default.xml, those without a default too.
func documentedKeys() []Property {
	var p xmlParser
	if err := p.parse([]byte(tony.DefaultXML), "tony-default.xml", 0); err != nil {
		panic(err) // the file is part of the binary
	}
	return p.properties
}
