package dataset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"

	"tony/conf"
	"tony/internal/store"
)

const (
	maxFiles   = 1_000_000
	maxFolders = 1_000_000
	maxDepth   = 32
	// A connection to a NameNode carries one call at a time, so a long list gets several.
	maxConnections       = 8
	foldersPerConnection = 32
)

var errTooMany = fmt.Errorf("it has more than %d files or folders; narrow it down, or merge small files", maxFiles)

// folder holds files of one origin, at any depth.
type folder struct {
	path   store.Path
	origin *Origin
}

// listing is what lies below some folders.
type listing struct {
	files []File
	// missing has the URIs of folders that do not exist, and repeated of those that were named again.
	missing, repeated []string
	// aliases has the URIs that were left out, since they lead to a file that has another.
	aliases []string
	// logs has the URIs of what marks a table whose own log says which files count.
	logs []string
}

func (l listing) warnings() (warnings []string) {
	if len(l.aliases) > 0 {
		warnings = append(warnings, fmt.Sprintf("links lead to the same files again, and each is given once: left out %s, such as %s", conf.Plural(len(l.aliases), "name"), l.aliases[0]))
	}
	if len(l.logs) > 0 {
		warnings = append(warnings, fmt.Sprintf("%s marks a transactional table, and tasks get its deleted and replaced rows too; copy the rows to plain files", slices.Min(l.logs)))
	}
	return warnings
}

// lister visits each folder once, a level at a time.
type lister struct {
	connections []*store.Stores

	mu sync.Mutex
	listing
	// seen has every folder that is or will be listed. One that was named keeps its own origin, though another holds it.
	seen map[string]bool
	next []folder
}

// list adds the files below folders to those given.
func list(ctx context.Context, stores *store.Stores, folders []folder, files []File) (listing, error) {
	l := &lister{connections: []*store.Stores{stores}, listing: listing{files: files}, seen: map[string]bool{}}
	for range maxConnections - 1 {
		twin := stores.Twin()
		defer twin.Close()
		defer context.AfterFunc(ctx, func() { _ = twin.Close() })() // only that ends a call that is under way
		l.connections = append(l.connections, twin)
	}
	for _, f := range folders {
		if !l.add(f) {
			l.repeated = append(l.repeated, f.path.URI())
		}
	}
	for depth := 0; len(l.next) > 0; depth++ {
		if depth > maxDepth {
			return listing{}, fmt.Errorf("%s lies more than %d folders deep; look for a link that leads back up", l.next[0].path.URI(), maxDepth)
		}
		if err := l.listLevel(ctx); err != nil {
			return listing{}, err
		}
	}
	slices.SortFunc(l.files, func(a, b File) int { return cmp.Compare(a.URI, b.URI) })
	l.files = slices.CompactFunc(l.files, func(a, b File) bool { return a.URI == b.URI })
	l.dropAliases()
	// JSON would change such a name, and the task would not find its file.
	if i := slices.IndexFunc(l.files, func(f File) bool { return !utf8.ValidString(f.URI) }); i >= 0 {
		return listing{}, fmt.Errorf("the name %q is not UTF-8, so a manifest cannot hold it; rename the file", l.files[i].URI)
	}
	slices.Sort(l.missing)
	return l.listing, nil
}

// dropAliases keeps one name for each file: its own if that is there, or else the first.
func (l *listing) dropAliases() {
	kept := map[string]string{}
	for _, file := range l.files {
		if file.target != "" && (kept[file.target] == "" || file.target == file.URI) {
			kept[file.target] = file.URI
		}
	}
	files := l.files[:0]
	for _, file := range l.files {
		if file.target != "" && kept[file.target] != file.URI {
			l.aliases = append(l.aliases, file.URI)
			continue
		}
		file.target = ""
		files = append(files, file)
	}
	l.files = files
}

// targetOf is empty on other file systems than this machine's, which alone has links.
func targetOf(p store.Path) string {
	if !p.IsLocal() {
		return ""
	}
	name, err := filepath.EvalSymlinks(p.Name)
	if err != nil {
		return ""
	}
	return store.Local(name).URI()
}

func (l *lister) add(f folder) (isNew bool) {
	uri := f.path.URI()
	if isNew = !l.seen[uri]; isNew {
		l.seen[uri], l.next = true, append(l.next, f)
	}
	return isNew
}

func (l *lister) listLevel(ctx context.Context) error {
	level := l.next
	l.next = nil
	var taken atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for _, stores := range l.connections[:min(maxConnections, 1+len(level)/foldersPerConnection)] {
		group.Go(func() error {
			for at := taken.Add(1); at <= int64(len(level)); at = taken.Add(1) {
				if ctx.Err() != nil {
					return ctx.Err()
				}
				if err := l.listFolder(stores, level[at-1]); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

func (l *lister) listFolder(stores *store.Stores, f folder) error {
	dir, err := stores.Resolve(f.path.URI())
	if err != nil {
		return err
	}
	files, below, log, err := readFolder(dir)
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case errors.Is(err, errNoFolder):
		l.missing = append(l.missing, dir.URI())
	case err != nil:
		return err
	}
	if log != "" {
		l.logs = append(l.logs, log)
	}
	for _, file := range files {
		file.Origin = f.origin
		l.files = append(l.files, file)
	}
	for _, path := range below {
		l.add(folder{path, f.origin})
	}
	if len(l.files) > maxFiles || len(l.seen) > maxFolders {
		return errTooMany
	}
	return nil
}

var errNoFolder = errors.New("no such folder")

// readFolder follows links. It takes a file for a folder that holds just that, as Hive does.
func readFolder(dir store.Path) (files []File, folders []store.Path, log string, err error) {
	entries, err := dir.ReadDir(".")
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, "", errNoFolder
	}
	if err != nil {
		if info, statErr := dir.Stat(); statErr == nil && info.Mode().IsRegular() {
			return []File{{URI: dir.URI(), Size: info.Size(), target: targetOf(dir)}}, nil, "", nil
		}
		return nil, nil, "", unreadable(dir, err)
	}
	dirTarget := targetOf(dir)
	for _, entry := range entries {
		if marksLog(entry.Name()) {
			log = dir.Join(entry.Name()).URI()
		}
		if isHidden(entry.Name()) {
			continue
		}
		child, target := dir.Join(entry.Name()), ""
		if dirTarget != "" {
			target = dirTarget + "/" + entry.Name()
		}
		info, err := entry.Info()
		if err == nil && info.Mode()&fs.ModeSymlink != 0 {
			target = targetOf(child)
			info, err = child.Stat()
		}
		switch {
		case err != nil:
			return nil, nil, "", unreadable(child, err)
		case info.IsDir():
			folders = append(folders, child)
		case info.Mode().IsRegular():
			files = append(files, File{URI: child.URI(), Size: info.Size(), target: target})
		}
	}
	return files, folders, log, nil
}

// isHidden holds for what Hadoop's writers leave beside the data: markers, checksums and unfinished
// copies. A name with = is a partition's, whatever its key.
func isHidden(name string) bool {
	return strings.HasPrefix(name, ".") || (strings.HasPrefix(name, "_") && !strings.Contains(name, "=")) ||
		strings.HasSuffix(name, "._COPYING_") || strings.HasSuffix(name, "_$folder$")
}

// marksLog knows Delta, Hudi, Hive's ACID tables and Iceberg.
func marksLog(name string) bool {
	return name == "_delta_log" || name == ".hoodie" || name == "_orc_acid_version" || strings.HasSuffix(name, ".metadata.json")
}

func unreadable(p store.Path, err error) error {
	if errors.Is(err, fs.ErrPermission) && !p.InBucket() { // a bucket's refusal says whose login it was
		return fmt.Errorf("you may not list %s; ask its owner for read access, or leave it out", p.URI())
	}
	return fmt.Errorf("cannot list %s: %w", p.URI(), store.Cause(err))
}
