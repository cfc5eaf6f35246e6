package client

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tony/conf"
	"tony/internal/api"
	"tony/internal/localjob"
	"tony/internal/stage"
	"tony/internal/store"
)

// input is one thing that containers need, on its way from where the user named it to the nodes.
type input struct {
	// label says, for messages, how the user asked for it.
	label       string
	resource    conf.Resource
	environment bool
	// item is nil for what the nodes fetch from where it already is.
	item     *stage.Item
	entry    stage.Entry
	manifest *stage.Manifest
	// files is what containers download, once that is known. A remote folder gives several.
	files    []api.File
	isFolder bool
	// envInside is the URI of a venv.zip among those files.
	envInside string
	// warning says why the input is left out, and doubts what may be wrong with one that is sent.
	warning string
	doubts  []string
}

// inputs lists a job's inputs once each, and by role.
type inputs struct {
	all             []*input
	binary, sources *input
	byRole          map[string][]*input
	// hashes is nil for a user without a home folder.
	hashes *stage.Hashes
}

// gatherInputs checks everything on this machine, before the cluster is troubled.
func (c *Cluster) gatherInputs(job conf.Job) (ins *inputs, err error) {
	ins = &inputs{byRole: map[string][]*input{}}
	if home, err := localjob.Home(); err == nil {
		ins.hashes = stage.NewHashes(home)
	}
	if ins.binary, err = c.binaryInput(job); err != nil {
		return nil, err
	}
	common := []*input{ins.binary}
	if job.SourceDir != "" {
		if ins.sources, err = sourcesInput(job); err != nil {
			return nil, err
		}
		common = append(common, ins.sources)
	}
	for _, in := range common {
		ins.add(in)
	}
	for _, role := range job.Roles {
		ins.byRole[role.Name] = slices.Clone(common)
		if role.PythonEnv != "" {
			if err := c.addInput(ins, role.Name, environmentInput(role.PythonEnv)); err != nil {
				return nil, err
			}
		}
		for _, resource := range role.Resources {
			if err := c.addInput(ins, role.Name, input{label: "the resource", resource: resource}); err != nil {
				return nil, err
			}
		}
	}
	return ins, nil
}

func (ins *inputs) add(in *input) {
	if in.item != nil {
		in.item = new(ins.hashes.Attach(*in.item))
	}
	ins.all = append(ins.all, in)
}

func environmentInput(source string) input {
	return input{label: "--python_venv", resource: conf.Resource{Source: source, Name: conf.PythonEnvDir, Archive: true}, environment: true}
}

// addInput gives a role an input, which it shares with any other role that has the same.
func (c *Cluster) addInput(ins *inputs, role string, in input) error {
	if err := c.examine(&in); err != nil {
		return err
	}
	at := slices.IndexFunc(ins.all, func(other *input) bool { return other.resource == in.resource && other.environment == in.environment })
	if at < 0 {
		at = len(ins.all)
		ins.add(&in)
	}
	if !slices.Contains(ins.byRole[role], ins.all[at]) {
		ins.byRole[role] = append(ins.byRole[role], ins.all[at])
	}
	return nil
}

func (c *Cluster) binaryInput(job conf.Job) (*input, error) {
	in := &input{label: "the tony binary", resource: conf.Resource{Name: api.BinaryName}}
	var err error
	if c.hadoop != nil {
		in.resource.Source, err = nodeBinary(job)
		in.item = new(stage.File(in.resource.Source))
		return in, err
	}
	path, err := localBinary(job)
	in.resource.Source = store.Local(path).URI()
	return in, err
}

func sourcesInput(job conf.Job) (*input, error) {
	in := &input{label: "--src_dir", resource: conf.Resource{Source: job.SourceDir, Name: api.SourcesName}}
	scheme, _, path := conf.SplitURI(job.SourceDir)
	if scheme != "" && scheme != "file" {
		return in, nil // it is left to locate
	}
	// The environment often lies among the sources, and local jobs' folders may too.
	home, _ := localjob.Home()
	options := stage.PackOptions{Exclude: []string{home}, ExcludePatterns: job.SourceExcludes, Ignore: true}
	for _, role := range job.Roles {
		options.Exclude = append(options.Exclude, role.PythonEnv)
	}
	item, err := stage.Tree(path, options)
	if err != nil {
		return nil, in.unreadable(err)
	}
	in.item = &item
	// The folder from which an environment was packed is often still there, and is as large.
	if slices.ContainsFunc(job.Roles, func(role conf.Role) bool { return role.PythonEnv != "" }) {
		for _, name := range stage.Environments(path, options) {
			in.doubts = append(in.doubts, fmt.Sprintf("--src_dir holds a second Python environment, which every task copies; to leave it out, add the line /%s to %s",
				name, filepath.Join(path, ".tonyignore")))
		}
	}
	return in, nil
}

// examine makes an item of what is on this machine. Anything else is left to locate.
func (c *Cluster) examine(in *input) error {
	scheme, _, path := conf.SplitURI(in.resource.Source)
	remote := in.resource.IsRemote()
	if remote && (c.hadoop != nil || (scheme != "" && scheme != "file")) {
		return nil
	}
	info, err := os.Stat(path)
	switch {
	case remote && (info == nil || (info.IsDir() && !in.environment)):
		return nil // a local job treats it as a cluster would
	case err != nil:
		return in.unreadable(err)
	}
	if err := conf.CheckResourceName(in.resource.Name); err != nil {
		return fmt.Errorf("%s %s %w", in.label, in.resource.Source, err)
	}
	if in.resource.Optional && in.resource.Name == conf.PythonEnvZip {
		in.envInside = in.resource.Source
	}
	item := stage.File(path)
	if in.resource.Archive = in.resource.Archive || info.IsDir(); !info.IsDir() && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a regular file; copy it to one", path)
	} else if in.resource.Archive {
		item, err = stage.Tree(path, stage.PackOptions{Environment: in.environment})
	}
	if err != nil {
		return in.unreadable(err)
	}
	in.item = &item
	return nil
}

func (in *input) unreadable(err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist) && !strings.Contains(in.resource.Source, ":"):
		return fmt.Errorf("%s %s does not exist on this machine; check the path, or write a URI for a file on the cluster", in.label, in.resource.Source)
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s %s does not exist; check the path", in.label, in.resource.Source)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%s %s: %w; make it readable, or leave it out", in.label, in.resource.Source, err)
	}
	return fmt.Errorf("%s: %w", in.label, err)
}

// setFile is for an input that is one file, wherever that has come to lie.
func (in *input) setFile(path store.Path, info fs.FileInfo) {
	name := in.resource.Name
	if in.environment {
		name = api.PythonEnvName
	}
	in.files = []api.File{describe(name, path, info, in.resource.Archive)}
}

func describe(name string, path store.Path, info fs.FileInfo, archive bool) api.File {
	return api.File{Name: name, URI: path.URI(), Size: info.Size(), Modified: info.ModTime(), Archive: archive, Cached: true}
}

func (ins *inputs) environmentOf(role string) *input {
	if at := slices.IndexFunc(ins.byRole[role], func(in *input) bool { return in.environment }); at >= 0 {
		return ins.byRole[role][at]
	}
	return nil
}
