package conf

import (
	"cmp"
	"path"
	"strings"

	"tony/internal/lazyregexp"
)

// MountTable is one viewfs name space.
type MountTable struct {
	// Links gives the URI behind each mount point. The fallback, if there is one, is at "/".
	Links map[string]string
	// HomePrefix is the folder that holds users' homes.
	HomePrefix string
}

var mountKey = lazyregexp.New(`^fs\.viewfs\.mounttable\.([^/]+?)\.(?:link\.(/.*)|linkFallback|linkMergeSlash)$`)

func mountTables(v *values) map[string]MountTable {
	tables := map[string]MountTable{}
	for _, p := range v.config.Properties() {
		match := mountKey.FindStringSubmatch(p.Name)
		if match == nil {
			continue
		}
		name := match[1]
		if _, known := tables[name]; !known {
			tables[name] = MountTable{map[string]string{}, cmp.Or(v.text("fs.viewfs.mounttable."+name+".homedir"), "/user")}
		}
		tables[name].Links[path.Join("/", match[2])] = v.text(p.Name)
	}
	// viewfs:/// names no table.
	if table, ok := tables[cmp.Or(v.text("fs.viewfs.mounttable.default.name.key"), "default")]; ok {
		tables[""] = table
	}
	return tables
}

// Target returns the URI behind an absolute path, by the longest mount point that holds it.
func (t MountTable) Target(name string) (uri string, mounted bool) {
	name = path.Join("/", name)
	for point := name; ; point = path.Dir(point) {
		if target, ok := t.Links[point]; ok {
			return strings.TrimSuffix(target, "/") + "/" + strings.TrimPrefix(name[len(point):], "/"), true
		}
		if point == "/" {
			return "", false
		}
	}
}
