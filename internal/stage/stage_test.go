package stage

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"tony/internal/store"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// tree describes a folder: "-> target" is a link, "dir" an empty folder, and "#!..." is executable.
type tree map[string]string

func (files tree) create(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		target, isLink := strings.CutPrefix(content, "-> ")
		switch {
		case isLink:
			must(t, os.Symlink(target, path))
		case content == "dir":
			must(t, os.Mkdir(path, 0o755))
		case strings.HasPrefix(content, "#!"):
			must(t, os.WriteFile(path, []byte(content), 0o755))
		default:
			must(t, os.WriteFile(path, []byte(content), 0o644))
		}
	}
	return dir
}

func (files tree) check(t *testing.T, dir string) {
	t.Helper()
	got := tree{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		path := filepath.Join(dir, name)
		if target, err := os.Readlink(path); err == nil {
			got[name] = "-> " + target
		} else if content, err := os.ReadFile(path); err == nil {
			got[name] = string(content)
			if info, _ := entry.Info(); (info.Mode()&0o100 != 0) != strings.HasPrefix(got[name], "#!") {
				t.Errorf("%s has mode %s", name, info.Mode())
			}
		} else if children, _ := os.ReadDir(path); len(children) == 0 && name != "." {
			got[name] = "dir"
		}
		return err
	}))
	if diff := cmp.Diff(files, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func newCache(t *testing.T) Cache { return Cache{Dir: store.Local(t.TempDir())} }

func publish(ctx context.Context, cache Cache, item Item) (Entry, error) {
	entry, err := cache.Find(ctx, item)
	if err != nil {
		return entry, err
	}
	return cache.Publish(ctx, item, entry, io.Discard)
}

func roundTrip(t *testing.T, path string, options PackOptions) string {
	t.Helper()
	item, err := Tree(path, options)
	must(t, err)
	entry, err := publish(t.Context(), newCache(t), item)
	must(t, err)
	dir := t.TempDir()
	must(t, Unpack(entry.Path.Name, dir))
	return dir
}

func TestModesLinksAndEmptyFoldersSurvive(t *testing.T) {
	files := tree{"run": "#!/bin/sh", "a b/é.txt": "x", "empty": "dir", "link": "-> a b/é.txt", "dangling": "-> /nowhere", strings.Repeat("long/", 40) + "f": "y"}
	files.check(t, roundTrip(t, files.create(t), PackOptions{}))
}

func TestSourcesFollowLinksThatLeadOutside(t *testing.T) {
	outside := tree{"lib/m.py": "code", "lib/alias": "-> m.py", "lib/up": "-> ../data", "data": "rows"}.create(t)
	files := tree{"lib": "-> " + outside + "/lib", "env.tar.gz": "large"}
	dir := files.create(t)
	options := PackOptions{Exclude: []string{dir + "/env.tar.gz"}}
	tree{"lib/m.py": "code", "lib/alias": "-> m.py", "lib/up": "rows"}.check(t, roundTrip(t, dir, options))
	files.check(t, roundTrip(t, dir, PackOptions{Environment: true}))

	must(t, os.Symlink(dir, dir+"/loop"))
	item, _ := Tree(dir, options)
	if _, err := newCache(t).Find(t.Context(), item); err == nil || !strings.Contains(err.Error(), "loop leads back") {
		t.Errorf("got %v", err)
	}
}

func writeZip(t *testing.T, name string, mode fs.FileMode, content string) string {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	header := &zip.FileHeader{Name: name, Method: zip.Deflate}
	header.SetMode(mode)
	w, _ := archive.CreateHeader(header)
	_, _ = io.WriteString(w, content)
	path := filepath.Join(t.TempDir(), "a.zip")
	must(t, archive.Close(), os.WriteFile(path, data.Bytes(), 0o644))
	return path
}

func TestAZipKeepsItsLinksAndModes(t *testing.T) {
	tree{"bin/python": "-> python3"}.check(t, roundTrip(t, writeZip(t, "bin/python", fs.ModeSymlink|0o777, "python3"), PackOptions{}))
	tree{"bin/tool": "#!"}.check(t, roundTrip(t, writeZip(t, `bin\tool`, 0o755, "#!"), PackOptions{}))
}

func TestArchivesCannotWriteOutside(t *testing.T) {
	outside := t.TempDir()
	for _, headers := range [][]tar.Header{
		{{Name: "../escaped"}},
		{{Name: outside + "/escaped"}},
		{{Name: "link", Typeflag: tar.TypeSymlink, Linkname: outside}, {Name: "link/escaped"}},
		{{Name: "hard", Typeflag: tar.TypeLink, Linkname: "../escaped"}},
		{{Name: "link", Typeflag: tar.TypeSymlink, Linkname: "/etc"}, {Name: "hard", Typeflag: tar.TypeLink, Linkname: "link/passwd"}},
	} {
		var data bytes.Buffer
		archive := tar.NewWriter(&data)
		for _, h := range headers {
			must(t, archive.WriteHeader(&h))
		}
		path := filepath.Join(t.TempDir(), "a.tar")
		must(t, archive.Close(), os.WriteFile(path, data.Bytes(), 0o644))
		if Unpack(path, t.TempDir()) == nil {
			t.Errorf("unpacked %s", headers[len(headers)-1].Name)
		}
		// A node's own tar unpacks resources, so the client must refuse these too.
		item, _ := Tree(path, PackOptions{})
		if _, err := newCache(t).Find(t.Context(), item); !errors.Is(err, errOutside) {
			t.Errorf("%s: got %v", headers[len(headers)-1].Name, err)
		}
	}
	tree{}.check(t, outside)

	item, _ := Tree(writeZip(t, "../escaped", 0o644, ""), PackOptions{})
	if _, err := newCache(t).Find(t.Context(), item); !errors.Is(err, errOutside) {
		t.Errorf("got %v", err)
	}
}

func TestACutOffArchiveIsNeverAccepted(t *testing.T) {
	var plain, zipped bytes.Buffer
	archive, compressor := tar.NewWriter(&plain), gzip.NewWriter(&zipped)
	must(t, archive.AddFS(os.DirFS(tree{"a": "1", "b/c": strings.Repeat("2", 512)}.create(t))), archive.Close())
	_, err := compressor.Write(plain.Bytes())
	must(t, err, compressor.Close())
	cache, path := newCache(t), filepath.Join(t.TempDir(), "env.tar.gz")
	accepts := func(data []byte) bool {
		must(t, os.WriteFile(path, data, 0o644))
		item, err := Tree(path, PackOptions{})
		if err == nil {
			_, err = cache.Find(t.Context(), item)
		}
		return err == nil
	}
	for n := 0; n <= plain.Len()-1024; n += 128 {
		if accepts(plain.Bytes()[:n]) {
			t.Errorf("accepted %d of a tar's %d bytes", n, plain.Len())
		}
	}
	for n := range zipped.Len() {
		if accepts(zipped.Bytes()[:n]) {
			t.Errorf("accepted %d of a tar.gz's %d bytes", n, zipped.Len())
		}
	}
	if !accepts(plain.Bytes()) || !accepts(zipped.Bytes()) {
		t.Error("a whole archive was refused")
	}
}

func TestAChangedByteIsNoticedWhenUnpacking(t *testing.T) {
	var zipped bytes.Buffer
	compressor, _ := gzip.NewWriterLevel(&zipped, gzip.NoCompression)
	archive := tar.NewWriter(compressor)
	must(t, archive.AddFS(os.DirFS(tree{"a": "rate = 0.1"}.create(t))), archive.Close(), compressor.Close())
	must(t, UnpackStream(io.MultiReader(bytes.NewReader(zipped.Bytes()), bytes.NewReader(make([]byte, 512))), t.TempDir()))
	changed := bytes.Replace(zipped.Bytes(), []byte("0.1"), []byte("0.9"), 1)
	if err := UnpackStream(bytes.NewReader(changed), t.TempDir()); !errors.Is(err, gzip.ErrChecksum) {
		t.Error(err)
	}
}

func TestAContainersResourcesWinOverItsSources(t *testing.T) {
	item, _ := Tree(tree{"venv/bin/python": "stale", "a.py": "x"}.create(t), PackOptions{})
	entry, err := publish(t.Context(), newCache(t), item)
	dir := tree{"venv": "-> /cache/venv"}.create(t)
	must(t, err, Unpack(entry.Path.Name, dir))
	tree{"venv": "-> /cache/venv", "a.py": "x"}.check(t, dir)
}

func TestOnlyContentDecidesAnEntry(t *testing.T) {
	cache := newCache(t)
	find := func(dir string) Entry {
		item, _ := Tree(dir, PackOptions{})
		entry, err := cache.Find(t.Context(), item)
		must(t, err)
		return entry
	}
	first, second := tree{"a": "1"}.create(t), tree{"a": "1"}.create(t)
	must(t, os.Chtimes(second+"/a", time.Unix(5, 0), time.Unix(5, 0)))
	if find(first).Info != nil {
		t.Fatal("found before it was published")
	}
	item, _ := Tree(first, PackOptions{})
	_, err := publish(t.Context(), cache, item)
	must(t, err)
	if find(second).Info == nil || find(tree{"a": "2"}.create(t)).Info != nil {
		t.Error("equal content must be found, and other content must not")
	}
}

func TestRacingClientsAgreeOnOneFile(t *testing.T) {
	cache, item := newCache(t), File(tree{"f": "content"}.create(t)+"/f")
	entries := make([]Entry, 8)
	var clients sync.WaitGroup
	for i := range entries {
		clients.Go(func() {
			var err error
			if entries[i], err = publish(t.Context(), cache, item); err != nil {
				t.Error(err)
			}
		})
	}
	clients.Wait()
	for _, entry := range entries {
		if !os.SameFile(entry.Info, entries[0].Info) {
			t.Error("a published file was replaced")
		}
	}
	if left, _ := cache.Dir.ReadDir("."); len(left) != 1 {
		t.Errorf("the cache holds %v", left)
	}
}

// neverCompletes is a store whose files fail to close.
type neverCompletes struct{ store.Store }

type unfinished struct{ store.File }

func (unfinished) Close() error { return errors.New("replication in progress") }

func (s neverCompletes) Create(name string, perm fs.FileMode) (store.File, error) {
	file, err := s.Store.Create(name, perm)
	return unfinished{file}, err
}

func TestAnUnfinishedFileIsNeverPublished(t *testing.T) {
	cache := newCache(t)
	cache.Dir.Store = neverCompletes{cache.Dir.Store}
	if _, err := publish(t.Context(), cache, File(tree{"f": "x"}.create(t)+"/f")); err == nil {
		t.Error("published")
	}
	tree{}.check(t, cache.Dir.Name)
}
