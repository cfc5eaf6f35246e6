package store

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"tony/conf"
)

// gcsStore is one bucket of Google Cloud Storage. As for Hadoop's connector, a folder is an empty
// object whose name ends in a slash, or is implied by the names below it.
type gcsStore struct {
	*gcsClient
	bucket string
}

var _ bucket = gcsStore{}

func (s *Stores) resolveGCS(location, bucket, name string) (_ Path, err error) {
	if bucket == "" || strings.Trim(bucket, "abcdefghijklmnopqrstuvwxyz0123456789._-") != "" || strings.Trim(bucket, ".") == "" {
		return Path{}, fmt.Errorf("%s names no bucket; write gs://BUCKET/PATH, with the bucket in lower case", location)
	}
	s.mu.Lock()
	if s.gcs == nil {
		var settings conf.CloudStorage
		if s.hadoop != nil {
			settings = s.hadoop.CloudStorage
		}
		s.gcs, err = newGCSClient(s.ctx, settings, s.identity.Credentials, s.patience)
	}
	g, known := gcsStore{s.gcs, bucket}, err == nil && s.gcs.reached[bucket]
	s.mu.Unlock()
	if err == nil && !known {
		// One who may not list the whole bucket may still use a part of it.
		if _, err = g.page(url.Values{"maxResults": {"1"}}); errors.Is(err, fs.ErrPermission) {
			err = nil
		}
	}
	if err != nil {
		return Path{}, fmt.Errorf("gs://%s: %w", bucket, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	g.reached[bucket] = true
	return g.path(path.Clean(name)), nil
}

func (g gcsStore) path(name string) Path { return Path{g, "gs://" + g.bucket, name} }

// objectFields are those of [object].
const objectFields = "name,size,updated,generation,crc32c,contentEncoding"

type object struct {
	Name            string    `json:"name"`
	Size            int64     `json:"size,string"`
	Updated         time.Time `json:"updated"`
	Generation      int64     `json:"generation,string"`
	CRC32C          string    `json:"crc32c"`
	ContentEncoding string    `json:"contentEncoding"`
}

type objectInfo struct{ object }

func (i objectInfo) Name() string { return path.Base("/" + i.object.Name) }
func (i objectInfo) Size() int64  { return i.object.Size }
func (i objectInfo) IsDir() bool  { return strings.HasSuffix(i.object.Name, "/") }
func (objectInfo) Sys() any       { return nil }
func (objectInfo) Owner() string  { return "" }

// ModTime is what the connector reports, which a node compares with ours before it downloads.
func (i objectInfo) ModTime() time.Time { return time.UnixMilli(max(0, i.Updated.UnixMilli())) }

func (i objectInfo) Mode() fs.FileMode {
	if i.IsDir() {
		return fs.ModeDir | 0o755
	}
	return 0o644
}

func keyOf(name string) string { return strings.TrimPrefix(name, "/") }

// prefixOf returns how the names within a folder begin.
func prefixOf(name string) string { return keyOf(strings.TrimSuffix(name, "/") + "/") }

// objectPath escapes every reserved character, as Google asks. PathEscape would leave + = : and others.
func (g gcsStore) objectPath(key string) string {
	return "/b/" + g.bucket + "/o/" + strings.ReplaceAll(url.QueryEscape(key), "+", "%20")
}

func (g gcsStore) apiURL(resource string, query url.Values) string {
	return g.root + "/storage/v1" + resource + "?" + query.Encode()
}

// failure gives an error the form that package os would.
func (g gcsStore) failure(op, name string, err error) error {
	if err == nil {
		return nil
	}
	for _, plain := range []error{fs.ErrNotExist, fs.ErrExist} {
		if errors.Is(err, plain) {
			err = plain
		}
	}
	return &fs.PathError{Op: op, Path: g.path(name).URI(), Err: Cause(err)}
}

func (g gcsStore) object(key string) (o object, err error) {
	_, err = g.call(&gcsRequest{method: http.MethodGet, url: g.apiURL(g.objectPath(key), url.Values{"fields": {objectFields}})}, &o)
	return o, err
}

type objectPage struct {
	Items         []object
	Prefixes      []string
	NextPageToken string
}

func (g gcsStore) page(query url.Values) (p objectPage, err error) {
	query.Set("fields", "nextPageToken,prefixes,items("+objectFields+")")
	query.Set("prettyPrint", "false")
	if _, err = g.call(&gcsRequest{method: http.MethodGet, url: g.apiURL("/b/"+g.bucket+"/o", query)}, &p); errors.Is(err, fs.ErrNotExist) {
		err = errors.New("there is no such bucket; check its name, or make it with gcloud storage buckets create")
	}
	return p, err
}

// list visits pages, any of which may be empty, while more says so.
func (g gcsStore) list(query url.Values, more func(objectPage) bool) error {
	for {
		p, err := g.page(query)
		if err != nil || !more(p) || p.NextPageToken == "" {
			return err
		}
		if p.NextPageToken == query.Get("pageToken") {
			return errors.New("the listing does not advance")
		}
		query.Set("pageToken", p.NextPageToken)
	}
}

func (g gcsStore) Stat(name string) (fs.FileInfo, error) {
	info, err := g.stat(name)
	if err != nil {
		return nil, g.failure("stat", name, err)
	}
	return info, nil
}

func (g gcsStore) stat(name string) (objectInfo, error) {
	if name == "/" {
		return objectInfo{object{Name: "/"}}, nil
	}
	if o, err := g.object(keyOf(name)); !errors.Is(err, fs.ErrNotExist) {
		return objectInfo{o}, err
	}
	folder, found := object{Name: prefixOf(name)}, false
	err := g.list(url.Values{"prefix": {folder.Name}, "maxResults": {"1"}}, func(p objectPage) bool {
		if found = len(p.Items) > 0; found && p.Items[0].Name == folder.Name {
			folder.Updated = p.Items[0].Updated
		}
		return !found
	})
	if err == nil && !found {
		err = fs.ErrNotExist
	}
	return objectInfo{folder}, err
}

// ReadDir makes one call for each thousand entries, and their Info makes none.
func (g gcsStore) ReadDir(name string) (entries []fs.DirEntry, err error) {
	prefix, children := prefixOf(name), map[string]object{}
	err = g.list(url.Values{"prefix": {prefix}, "delimiter": {"/"}, "includeTrailingDelimiter": {"true"}}, func(p objectPage) bool {
		for _, o := range p.Items {
			children[o.Name] = o
		}
		for _, folder := range p.Prefixes {
			children[folder] = object{Name: folder, Updated: children[folder].Updated}
		}
		return true
	})
	if err == nil && len(children) == 0 && name != "/" {
		if _, err = g.object(keyOf(name)); err == nil {
			err = syscall.ENOTDIR
		}
	}
	if err != nil {
		return nil, g.failure("readdir", name, err)
	}
	for key, o := range children {
		// No path leads to a name such as a//b or a/../b, here or in Hadoop.
		if base := strings.TrimSuffix(strings.TrimPrefix(key, prefix), "/"); base != "" && base != "." && base != ".." && !strings.Contains(base, "/") {
			entries = append(entries, fs.FileInfoToDirEntry(objectInfo{o}))
		}
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int {
		if order := strings.Compare(a.Name(), b.Name()); order != 0 {
			return order
		}
		return int(a.Type()>>31) - int(b.Type()>>31) // a file, then a folder of the same name
	})
	return entries, nil
}

// MkdirAll marks only the folder itself, which implies its parents.
func (g gcsStore) MkdirAll(name string, _ fs.FileMode) error {
	info, err := g.stat(name)
	if err == nil && !info.IsDir() {
		err = syscall.ENOTDIR
	} else if errors.Is(err, fs.ErrNotExist) {
		if err = g.path(path.Dir(name)).checkFolder(); err != nil {
			return err
		}
		if err = g.put(prefixOf(name), nil, false); errors.Is(err, fs.ErrExist) {
			err = nil
		}
	}
	return g.failure("mkdir", name, err)
}

func (g gcsStore) Close() error { return nil }

func (g gcsStore) isPublic(folder string) bool {
	if g.login.tokens == nil {
		return false // it is an emulator's, or is meant to be open
	}
	response, err := g.send(&gcsRequest{method: http.MethodGet, url: g.apiURL(g.objectPath(prefixOf(folder)), nil), anonymous: true})
	if err == nil {
		_ = response.Body.Close() // it was only read
	}
	return err == nil
}
