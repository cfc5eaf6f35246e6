package stage

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tony/internal/store"
)

func TestTonyIgnore(t *testing.T) {
	const patterns = "# data is on HDFS\ndata/\n*.ckpt\n!keep.ckpt\n./top.txt\ncafé\n"
	for name, text := range map[string]string{
		"plain":           patterns,
		"BOM and CRLF":    "\ufeff" + strings.ReplaceAll(patterns, "\n", "\r\n"),
		"Latin-1":         strings.ReplaceAll(patterns, "é", "\xe9"),
		"blanks and tabs": strings.ReplaceAll(patterns, "\n", " \t\n  "),
	} {
		t.Run(name, func(t *testing.T) {
			dir := tree{
				".tonyignore": text, "a.py": "", "data/x": "", "a.ckpt": "", "keep.ckpt": "", "top.txt": "", "café": "",
				"sub/top.txt": "", "sub/b.ckpt": "", "sub/.tonyignore": "/a.py", "sub/a.py": "",
			}.create(t)
			out := roundTrip(t, dir, PackOptions{Ignore: true})
			must(t, os.Remove(out+"/.tonyignore"))
			tree{"a.py": "", "keep.ckpt": "", "sub/top.txt": "", "sub/.tonyignore": "/a.py"}.check(t, out)
		})
	}
}

func TestAnOversizedArchiveIsRefusedByItsHeaders(t *testing.T) {
	var tarred, zipped bytes.Buffer
	must(t, tar.NewWriter(&tarred).WriteHeader(&tar.Header{Name: "bomb", Size: maxUnpacked + 1}))
	archive := zip.NewWriter(&zipped)
	_, err := archive.CreateRaw(&zip.FileHeader{Name: "bomb", UncompressedSize64: maxUnpacked + 1})
	must(t, err, archive.Close())
	for _, data := range []string{tarred.String(), zipped.String()} {
		item, err := Tree(tree{"a": data}.create(t)+"/a", PackOptions{})
		must(t, err)
		if _, err := newCache(t).Find(t.Context(), item); err == nil || !strings.Contains(err.Error(), "more than 100 GiB") {
			t.Errorf("got %v", err)
		}
	}
}

func TestADamagedZipIsRefusedByName(t *testing.T) {
	for where, damage := range map[string]func(data []byte){
		"in its content":          func(data []byte) { data[35] ^= 1 },
		"in its offset, past all": func(data []byte) { data[bytes.Index(data, []byte("PK\x01\x02"))+44] = 1 },
	} {
		for _, mode := range []fs.FileMode{0o644, fs.ModeSymlink | 0o777} {
			path := writeZip(t, "f", mode, "the content")
			data, err := os.ReadFile(path)
			must(t, err)
			damage(data)
			must(t, os.WriteFile(path, data, 0o644))
			item, err := Tree(path, PackOptions{})
			must(t, err)
			if _, err := newCache(t).Find(t.Context(), item); err == nil || !strings.Contains(err.Error(), "a.zip is cut off or damaged (entry f") {
				t.Errorf("an entry of mode %s with damage %s gives %v", mode, where, err)
			}
		}
	}
}

func TestAZipsDirectoryAloneHasTheChecksumThatCounts(t *testing.T) {
	for _, size := range []int{1, minSpliced} {
		data, err := os.ReadFile(writeZip(t, "f", 0o644, strings.Repeat("x", size)))
		must(t, err)
		data[bytes.Index(data, []byte("PK\x07\x08"))+4] ^= 1
		item, err := Tree(tree{"a.zip": string(data)}.create(t)+"/a.zip", PackOptions{})
		must(t, err)
		_, err = item.inspected(t.Context())
		must(t, err, item.write(io.Discard))
	}
}

func TestAManifestFollowsLinksAndIsKeptInTheCache(t *testing.T) {
	elf := "\x7fELF" + strings.Repeat("\x00", 14) + "\xb7\x00"
	item, err := Tree(tree{
		"e/bin/python": "-> python3", "e/bin/python3": "-> ../../real/python3.11", "real/python3.11": elf, "alias": "-> e",
		"e/bin/pypy": "-> /opt/pypy", "e/bin/python2": "-> python2", "e/pyvenv.cfg": "home = /base/bin\r\n",
	}.create(t), PackOptions{Environment: true})
	must(t, err)
	cache := newCache(t)
	_, err = publish(t.Context(), cache, item)
	must(t, err)
	item.inspect = nil
	entry, err := cache.Find(t.Context(), item)
	must(t, err)
	for name, want := range map[string]Program{
		"alias/bin/python": {Platform: "linux/arm64"}, "e/bin/pypy": {Outside: "/opt/pypy"}, "e/bin/python2": {Missing: true},
		"bin/python": {Missing: true}, "e/lib/unlisted": {}, "../python": {Outside: "../python"},
	} {
		if got := entry.Manifest.Follow(name); got != want {
			t.Errorf("%s leads to %+v", name, got)
		}
	}
	if diff := cmp.Diff(map[string]string{"e": "/base/bin"}, entry.Manifest.Homes); diff != "" {
		t.Error(diff)
	}
}

func TestARemoteArchiveIsCopiedOnlyIfANodeWouldSpoilIt(t *testing.T) {
	renamed := filepath.Join(t.TempDir(), "env.bin")
	must(t, os.Rename(writeZip(t, "f", 0o644, ""), renamed))
	for path, copied := range map[string]bool{
		writeZip(t, "f", 0o644, ""): false, writeZip(t, "link", fs.ModeSymlink|0o777, "f"): true, writeZip(t, `a\b`, 0o644, ""): true, renamed: true,
	} {
		info, err := os.Stat(path)
		must(t, err)
		item, _, err := Remote(t.Context(), store.Local(path), info, true)
		if must(t, err); (item != nil) != copied {
			t.Errorf("%s gives %v", path, item)
		}
	}
}

func TestAnArchiveThatChangesDuringItsUploadIsNotPublished(t *testing.T) {
	path, cache := writeZip(t, "f", 0o644, "one"), newCache(t)
	item, _ := Tree(path, PackOptions{})
	entry, err := cache.Find(t.Context(), item)
	must(t, err, os.Rename(writeZip(t, "../escaped", 0o644, ""), path))
	if _, err := cache.Publish(t.Context(), item, entry, io.Discard); err == nil {
		t.Error("published")
	}
	tree{}.check(t, cache.Dir.Name)
}

func TestSourcesAreCountedWithoutWhatTheyIgnore(t *testing.T) {
	dir := tree{".tonyignore": "data\n*.log", "a": "", "b.log": "", "data/x": "", "data/y": "", "sub/c": "", "sub/d": ""}.create(t)
	walk := func(room int) error {
		p := newPacker(PackOptions{Ignore: true}, func(*tar.Header, string) error { return nil })
		*p.room = room
		return p.walk(dir)
	}
	must(t, walk(5))
	if err := walk(4); err == nil || !strings.Contains(err.Error(), "more than 200000 files and folders, the last in "+dir+"/sub;") {
		t.Errorf("got %v", err)
	}
}
