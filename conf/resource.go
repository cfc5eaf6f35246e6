package conf

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"tony/internal/lazyregexp"
)

// Resource is a file, folder or archive that tasks find in their working directory.
type Resource struct {
	// Source is a path on the client, or a URI.
	Source string
	// Name is what the task sees.
	Name string
	// Archive has it unpacked into a folder of that name.
	Archive bool
	// Remote puts a plain path on the default file system, and Optional forgives its absence.
	Remote, Optional bool
}

// isPythonEnv finds the resources that TonY's jobs use in place of the flag. One that may be
// missing is left to the client.
func (r Resource) isPythonEnv() bool {
	return !r.Remote && ((r.Name == PythonEnvZip && !r.Archive) || (r.Name == PythonEnvDir && r.Archive))
}

// sharedResources returns what every container gets, and records the class path's entries with it.
func (r Request) sharedResources(v *values) []Resource {
	const key = "tony.containers.resources"
	listed := readResources(v, key)
	var classpath []Resource
	for _, entry := range listResources(v, "--hdfs_classpath", r.HDFSClasspath) {
		resource, err := parseResource(entry, true)
		if err != nil {
			v.fail(fmt.Errorf("--hdfs_classpath: %q %w", entry, err))
		}
		resource.Optional = true
		classpath = append(classpath, resource)
		v.config.Set(Property{Name: key, Value: strings.TrimPrefix(v.config.properties[key].Value+","+entry, ","), Source: "--hdfs_classpath"})
	}
	return append(classpath, listed...)
}

// IsRemote reports whether the nodes fetch the resource from where it is.
func (r Resource) IsRemote() bool {
	scheme, _, _ := SplitURI(r.Source)
	return r.Remote || scheme != ""
}

var uriParts = lazyregexp.New(`(?s)^([A-Za-z][A-Za-z0-9+.-]*):(?://([^/]*)(/.*)?|(/.*))$`)

// SplitURI reads a location as Hadoop does, with no escapes: the path is everything after the
// authority. A plain path has no scheme.
func SplitURI(location string) (scheme, authority, path string) {
	match := uriParts.FindStringSubmatch(location)
	if match == nil {
		return "", "", location
	}
	return strings.ToLower(match[1]), match[2], cmp.Or(match[3], match[4], "/")
}

func readResources(v *values, key string) (resources []Resource) {
	for _, entry := range listResources(v, key, v.raw(key)) {
		r, err := parseResource(entry, false)
		clash := slices.IndexFunc(resources, func(other Resource) bool { return other.Name == r.Name })
		switch {
		case err != nil:
			v.reject(key, fmt.Sprintf("%q %v", entry, err))
		case clash < 0 || (resources[clash] != r && r.IsRemote() && resources[clash].IsRemote()):
			// Two remote folders may share a name, since only their files arrive. The client sees which they are.
			resources = append(resources, r)
		case resources[clash] != r:
			v.reject(key, fmt.Sprintf("two entries are named %s; rename one with ::NAME", r.Name))
		}
	}
	return resources
}

// parseResource reads SOURCE[::NAME][#archive].
func parseResource(entry string, remote bool) (Resource, error) {
	const suffix = "#archive"
	r := Resource{Remote: remote}
	if end := len(entry) - len(suffix); end >= 0 && strings.EqualFold(entry[end:], suffix) {
		entry, r.Archive = entry[:end], true
	}
	var named bool
	if r.Source, r.Name, named = strings.Cut(entry, "::"); !named {
		r.Name = path.Base(r.Source)
	}
	switch {
	case r.Source == "" || r.Name == "" || strings.Contains(r.Name, "::") || strings.HasSuffix(strings.ToLower(r.Source), suffix):
		return r, errors.New("is not of the form SOURCE[::NAME][#archive]")
	case r.Name == "." || r.Name == "..":
		return r, errors.New("has no name of its own; give it one with ::NAME, or use --src_dir for a folder's contents")
	case r.IsRemote() && !named:
		return r, nil // it may be a folder, whose name does not matter
	}
	return r, CheckResourceName(r.Name)
}

// takenNames are in every container's working directory already.
var takenNames = []string{"", ".", "..", ".tony", "tmp", "container_tokens", "launch_container.sh"}

// CheckResourceName refuses a name that YARN cannot give a file in a container. Its launch script
// does not escape names, and it reads a colon as the end of a URI's scheme.
func CheckResourceName(name string) error {
	if at := strings.IndexAny(name, "/:\"$`\\\n"); at >= 0 {
		return fmt.Errorf("would be named %q, and YARN cannot take the %q in it; choose another name with ::NAME", name, name[at:at+1])
	}
	if slices.Contains(takenNames, name) {
		return fmt.Errorf("would be named %q, which is taken; choose another name with ::NAME", name)
	}
	return nil
}

// overlay joins two lists. The second wins where names clash; between remote ones, the client decides that.
func overlay(weak, strong []Resource) []Resource {
	return append(slices.DeleteFunc(weak, func(w Resource) bool {
		return slices.ContainsFunc(strong, func(s Resource) bool {
			return s == w || (s.Name == w.Name && (!s.IsRemote() || !w.IsRemote()))
		})
	}), strong...)
}
