package client

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"tony/conf"
	"tony/internal/api"
	"tony/internal/stage"
	"tony/internal/store"
)

// input is one thing that containers need, on its way from where the user named it to the nodes.
type input struct {
	// label says, for messages, how the user asked for it.
	label    string
	resource conf.Resource
	// item is nil for what the nodes fetch from where it already is.
	item  *stage.Item
	entry stage.Entry
	// files is what containers download, once that is known. A remote folder gives several.
	files []api.File
}

// inputs lists a job's inputs once each, and by role.
type inputs struct {
	all    []*input
	binary *input
	byRole map[string][]*input
}

// gatherInputs checks everything on this machine, before the cluster is troubled.
func (c *Cluster) gatherInputs(job conf.Job) (*inputs, error) {
	binary, err := c.binaryInput(job)
	if err != nil {
		return nil, err
	}
	common := []*input{binary}
	if job.SourceDir != "" {
		// The environment often lies among the sources, and local jobs' folders may too.
		home, _ := localHome()
		in := &input{label: "--src_dir", resource: conf.Resource{Source: job.SourceDir, Name: api.SourcesName}}
		item, err := stage.Tree(job.SourceDir, stage.PackOptions{Exclude: []string{job.PythonEnv, home}})
		if err != nil {
			return nil, in.unreadable(err)
		}
		in.item = &item
		common = append(common, in)
	}
	if job.PythonEnv != "" {
		in, err := c.newInput("--python_venv", conf.Resource{Source: job.PythonEnv, Name: conf.PythonEnvDir, Archive: true}, stage.PackOptions{Environment: true})
		if err != nil {
			return nil, err
		}
		common = append(common, in)
	}
	ins := &inputs{all: slices.Clone(common), binary: binary, byRole: map[string][]*input{}}
	shared := map[conf.Resource]*input{}
	for _, role := range job.Roles {
		ins.byRole[role.Name] = slices.Clone(common)
		for _, resource := range role.Resources {
			if shared[resource] == nil {
				if shared[resource], err = c.newInput("the resource", resource, stage.PackOptions{}); err != nil {
					return nil, err
				}
				ins.all = append(ins.all, shared[resource])
			}
			ins.byRole[role.Name] = append(ins.byRole[role.Name], shared[resource])
		}
	}
	return ins, nil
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

func (c *Cluster) newInput(label string, resource conf.Resource, options stage.PackOptions) (*input, error) {
	in := &input{label: label, resource: resource}
	scheme, _, path := conf.SplitURI(resource.Source)
	if scheme != "" && (scheme != "file" || c.hadoop != nil) {
		return in, nil
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, in.unreadable(err)
	}
	item := stage.File(path)
	if in.resource.Archive = resource.Archive || info.IsDir(); in.resource.Archive {
		item, err = stage.Tree(path, options)
	} else if !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a regular file; copy it to one", path)
	}
	if err != nil {
		return nil, in.unreadable(err)
	}
	in.item = &item
	return in, nil
}

func (in *input) unreadable(err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s %s does not exist; check the path", in.label, in.resource.Source)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%s %s: %w; make it readable, or leave it out", in.label, in.resource.Source, err)
	}
	return fmt.Errorf("%s: %w", in.label, err)
}

// unpackable matches the names that YARN unpacks. It would copy any other as a plain file.
var unpackable = regexp.MustCompile(`(?i)\.(zip|jar|tar|tar\.gz|tgz)$`)

// locate describes a remote input. As in TonY, a folder stands for the files directly inside it.
func (in *input) locate(stores *store.Stores) error {
	path, err := stores.Resolve(in.resource.Source)
	if err != nil {
		return err
	}
	info, err := path.Stat()
	switch {
	case err != nil:
		return in.unreadable(err)
	case in.resource.Archive && !unpackable.MatchString(path.Name) && (!info.IsDir() || in.resource.Name == conf.PythonEnvDir):
		return fmt.Errorf("%s %s must be a zip, jar, tar, tar.gz or tgz file for the nodes to unpack it", in.label, in.resource.Source)
	case !info.IsDir():
		in.files = []api.File{describe(in.resource.Name, path, info, in.resource.Archive)}
		return nil
	}
	entries, err := path.ReadDir(".")
	if err != nil {
		return in.unreadable(err)
	}
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			return in.unreadable(err)
		}
		if info.IsDir() {
			continue
		}
		if err := conf.CheckResourceName(info.Name()); err != nil {
			return fmt.Errorf("a file in %s %w, listing the folder's files one by one", in.resource.Source, err)
		}
		in.files = append(in.files, describe(info.Name(), path.Join(info.Name()), info, false))
	}
	return nil
}

func describe(name string, path store.Path, info fs.FileInfo, archive bool) api.File {
	return api.File{Name: name, URI: path.URI(), Size: info.Size(), Modified: info.ModTime(), Archive: archive, Cached: true}
}

// checkNames refuses two inputs of one role that would have the same name in its containers.
func (ins *inputs) checkNames(job conf.Job) error {
	for _, role := range job.Roles {
		owners := map[string]*input{}
		for _, in := range ins.byRole[role.Name] {
			names := []string{in.resource.Name}
			if in.item == nil {
				names = nil
				for _, file := range in.files {
					names = append(names, file.Name)
				}
			}
			for _, name := range names {
				if other := owners[name]; other != nil {
					return fmt.Errorf("%s %s and %s %s would both be named %s; rename one with ::NAME",
						other.label, other.resource.Source, in.label, in.resource.Source, name)
				}
				owners[name] = in
			}
		}
	}
	return nil
}

// hiddenSources warns of each entry in a source folder whose name another input takes.
func (ins *inputs) hiddenSources(sourceDir string) (warnings []string) {
	if sourceDir == "" {
		return nil
	}
	for _, in := range ins.all {
		path := filepath.Join(sourceDir, in.resource.Name)
		hidden, err := os.Stat(path)
		if winner, _ := os.Stat(in.resource.Source); err == nil && !os.SameFile(hidden, winner) {
			warnings = append(warnings, fmt.Sprintf("tasks will not see %s, because %s %s takes its name", path, in.label, in.resource.Source))
		}
	}
	return warnings
}

// filesByRole is valid once every input is staged.
func (ins *inputs) filesByRole() map[string][]api.File {
	files := map[string][]api.File{}
	for role, list := range ins.byRole {
		for _, in := range list {
			files[role] = append(files[role], in.files...)
		}
	}
	return files
}
