package conf

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Resource is a file, folder or archive that tasks find in their working directory.
type Resource struct {
	// Source is a path on the client, or a URI.
	Source string
	// Name is what the task sees.
	Name string
	// Archive has it unpacked into a folder of that name.
	Archive bool
}

var uriParts = regexp.MustCompile(`(?s)^([A-Za-z][A-Za-z0-9+.-]*):(?://([^/]*)(/.*)?|(/.*))$`)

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
	for _, entry := range v.list(key) {
		r, err := parseResource(entry)
		clash := slices.IndexFunc(resources, func(other Resource) bool { return other.Name == r.Name })
		switch {
		case err != nil:
			v.reject(key, fmt.Sprintf("%q %v", entry, err))
		case clash < 0:
			resources = append(resources, r)
		case resources[clash] != r:
			v.reject(key, fmt.Sprintf("two entries are named %s; rename one with ::NAME", r.Name))
		}
	}
	return resources
}

// parseResource reads SOURCE[::NAME][#archive].
func parseResource(entry string) (Resource, error) {
	const suffix = "#archive"
	var r Resource
	if end := len(entry) - len(suffix); end >= 0 && strings.EqualFold(entry[end:], suffix) {
		entry, r.Archive = entry[:end], true
	}
	var named bool
	if r.Source, r.Name, named = strings.Cut(entry, "::"); !named {
		r.Name = path.Base(r.Source)
	}
	if r.Source == "" || strings.Contains(r.Name, "::") {
		return r, errors.New("is not of the form SOURCE[::NAME][#archive]")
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

// overlay joins two lists. The second wins where names clash.
func overlay(weak, strong []Resource) []Resource {
	return append(slices.DeleteFunc(weak, func(w Resource) bool {
		return slices.ContainsFunc(strong, func(s Resource) bool { return s.Name == w.Name })
	}), strong...)
}
