package dataset

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"tony/internal/store"
)

func TestSharesHoldEveryFileOnceAndAreBalanced(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var d Dataset
		var largest int64
		for i, size := range rapid.SliceOfN(rapid.Int64Range(0, 1<<40), 1, 200).Draw(t, "sizes") {
			d.Files, largest = append(d.Files, File{URI: fmt.Sprintf("file:///%03d <&é>", i), Size: size}), max(largest, size)
		}
		tasks, processes := rapid.IntRange(1, 12).Draw(t, "tasks"), rapid.IntRange(1, 4).Draw(t, "processes")
		packed, _ := d.Manifests("worker", Split(d.Files, tasks, processes))
		if again, _ := d.Manifests("worker", Split(d.Files, tasks, processes)); !bytes.Equal(packed, again) {
			t.Fatal("a second split differs")
		}
		archive, err := zip.NewReader(bytes.NewReader(packed), int64(len(packed)))
		if err != nil {
			t.Fatal(err)
		}
		var all []File
		var loads []int64
		for index := range tasks {
			var m manifest
			data, _ := fs.ReadFile(archive, fmt.Sprintf("%d.json", index))
			if err := json.Unmarshal(data, &m); err != nil || m.Index != index || m.Bytes != Bytes(m.Files) || m.Files == nil {
				t.Fatalf("%v: %s", err, data)
			}
			if len(m.Files) == 0 && len(d.Files) >= tasks {
				t.Fatalf("task %d gets nothing", index)
			}
			ranks := make([]int64, processes)
			for _, file := range m.Files {
				ranks[file.LocalRank] += file.Size
				all = append(all, File{URI: file.URI, Size: file.Size})
			}
			if loads = append(loads, m.Bytes); slices.Max(ranks)-slices.Min(ranks) > largest {
				t.Fatalf("ranks hold %v", ranks)
			}
		}
		slices.SortFunc(all, func(a, b File) int { return strings.Compare(a.URI, b.URI) })
		if !slices.Equal(all, d.Files) || slices.Max(loads)-slices.Min(loads) > largest {
			t.Fatalf("tasks hold %v of %v", loads, all)
		}
	})
}

func TestAnElasticRoleGetsTheSharesOfAFixedOneAtEachSize(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		d := Dataset{Table: "ml.clicks", Layout: Layout{Format: "text"}, PartitionKeys: []Column{{"ds", "string"}}}
		origins := []*Origin{nil, {Partition: map[string]*string{"ds": nil}}, {Partition: map[string]*string{"ds": new("<1>")}, Layout: &Layout{Format: "orc"}}}
		for i, size := range rapid.SliceOfN(rapid.Int64Range(0, 1<<60/50), 1, 50).Draw(t, "sizes") {
			d.Files = append(d.Files, File{URI: fmt.Sprintf("file:///%03d <&é>", i), Size: size, Origin: origins[i%len(origins)]})
		}
		tasks, processes := rapid.IntRange(1, 6).Draw(t, "tasks"), rapid.IntRange(1, 4).Draw(t, "processes")
		fixed, fixedErr := d.Manifests("worker", Split(d.Files, tasks, processes))
		elastic, elasticErr := d.Undivided("worker", processes)
		if err := errors.Join(fixedErr, elasticErr, os.WriteFile(dir+"/fixed", fixed, 0o600), os.WriteFile(dir+"/elastic", elastic, 0o600)); err != nil {
			t.Fatal(err)
		}
		for index := range tasks {
			var want, got strings.Builder
			if err := errors.Join(WriteManifest(&want, dir+"/fixed", index, 0), WriteManifest(&got, dir+"/elastic", index, tasks)); err != nil || got.String() != want.String() {
				t.Fatalf("task %d gets %s, want %s: %v", index, &got, &want, err)
			}
		}
	})
}

// tree makes files that hold their own names.
func tree(t *testing.T, names ...string) string {
	dir := t.TempDir()
	for _, name := range names {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(name), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestPathsStandForTheFilesThatHadoopWouldRead(t *testing.T) {
	t.Chdir(tree(t, "d/a.csv", "d/.a.csv.crc", "d/_SUCCESS", "d/_temporary/0/x", "d/b.csv._COPYING_", "d/_k=1/c.CSV.gz", "d/x y/[1].csv", "e/1.orc", "e/_2.orc", "e/3.txt"))
	here, _ := os.Getwd()
	for _, c := range []struct{ paths, want, format string }{
		{"d", "d/_k=1/c.CSV.gz,d/a.csv,d/x y/[1].csv", "csv"},
		{"d/*", "d/_k=1/c.CSV.gz,d/a.csv,d/x y/[1].csv", "csv"},
		{"d/x y,d/a.csv,./d/,d", "d/_k=1/c.CSV.gz,d/a.csv,d/x y/[1].csv", "csv"},
		{"d/x y/[1].csv", "d/x y/[1].csv", "csv"},
		{"*/*.orc", "e/1.orc", "orc"},
		{"d/*/*.csv", "d/x y/[1].csv", "csv"},
		{"*/x y/*", "d/x y/[1].csv", "csv"},
		{"e/[!3]*", "e/1.orc", "orc"},
		{"d/_*/0/x", "d/_temporary/0/x", ""},
		{"e/_*", "e/_2.orc", "orc"},
		{"e", "e/1.orc,e/3.txt", ""},
	} {
		d, err := OfPaths(t.Context(), store.OnThisMachine(), strings.Split(c.paths, ","))
		var got []string
		for _, file := range d.Files {
			if got = append(got, strings.TrimPrefix(file.URI, "file://"+here+"/")); file.Size != int64(len(got[len(got)-1])) {
				t.Errorf("%s has the size %d", file.URI, file.Size)
			}
		}
		if diff := cmp.Diff(strings.Split(c.want, ","), got); err != nil || diff != "" || d.Format != c.format {
			t.Errorf("%s: %v, format %q\n%s", c.paths, err, d.Format, diff)
		}
	}
}

func TestPathsThatHoldNoDataAreRefused(t *testing.T) {
	t.Chdir(tree(t, "done/_SUCCESS", "loop/a", "broken/a", "latin/caf\xe9"))
	if os.Symlink(".", "loop/again") != nil || os.Symlink("nowhere", "broken/b") != nil {
		t.Fatal("cannot make links")
	}
	for path, want := range map[string]string{
		"done": "holds no file", "done/*": "matches nothing", "./absent": "does not exist; check the path with tony fs ls", "*.csv": "matches nothing",
		"*/a/*": "matches nothing", "*/*/a/b": "matches nothing", "/dev/null": "a pipe or a device", "latin": `caf\xe9" is not UTF-8`,
		"sales.orders": "or write hive:sales.orders for a table", "loop": "more than 32 folders deep", "broken": "broken/b: no such file",
	} {
		if _, err := OfPaths(t.Context(), store.OnThisMachine(), []string{path}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestTheWorkingFolderIsNoPattern(t *testing.T) {
	t.Chdir(tree(t, "run[1]/a.csv", "run1/b.csv") + "/run[1]")
	d, err := OfPaths(t.Context(), store.OnThisMachine(), []string{"*.csv"})
	if err != nil || len(d.Files) != 1 || !strings.HasSuffix(d.Files[0].URI, "/run[1]/a.csv") {
		t.Error(d.Files, err)
	}
}

func TestLinksGiveNoFileTwice(t *testing.T) {
	dir, _ := filepath.EvalSymlinks(tree(t, "d/v2/a", "d/v2/b", "blobs/c"))
	t.Chdir(dir)
	for link, target := range map[string]string{"d/latest": "v2", "d/first": "v2/a", "d/c": "../blobs/c"} {
		if err := os.Symlink(target, link); err != nil {
			t.Fatal(err)
		}
	}
	for path, want := range map[string]string{"d": "d/c d/v2/a d/v2/b, 1", "d/*": "d/c d/v2/a d/v2/b, 1", "d/*/a": "d/v2/a, 1", "d/latest": "d/latest/a d/latest/b, 0"} {
		d, err := OfPaths(t.Context(), store.OnThisMachine(), []string{path})
		var names []string
		for _, file := range d.Files {
			names = append(names, strings.TrimPrefix(file.URI, "file://"+dir+"/"))
		}
		if got := fmt.Sprintf("%s, %d", strings.Join(names, " "), len(d.Warnings)); err != nil || got != want {
			t.Errorf("%s gives %s, %v", path, got, err)
		}
	}
}
