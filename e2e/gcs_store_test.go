//go:build integrations

package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"

	"tony/conf"
	"tony/history"
	"tony/internal/api"
	"tony/internal/store"
)

// checkStore holds what the rest of tony expects of any store. root is an empty folder.
func checkStore(t *testing.T, root store.Path) {
	is := func(what string, err, want error) {
		t.Helper()
		if !errors.Is(err, want) {
			t.Errorf("%s: %v, want %v", what, err, want)
		}
	}
	holds := func(dir store.Path, want map[string]string) {
		t.Helper()
		if diff := cmp.Diff(want, filesIn(t, dir)); diff != "" {
			t.Error(diff)
		}
	}
	put := func(name, content string) {
		t.Helper()
		check(t, root.Join(name).Receive(t.Context(), strings.NewReader(content), 0o644, false))
	}
	_, err := root.Join("absent").Stat()
	is("stat", err, fs.ErrNotExist)
	_, err = root.Open("absent")
	is("open", err, fs.ErrNotExist)
	_, err = root.ReadDir("absent")
	is("list", err, fs.ErrNotExist)
	is("rename", root.Join("absent").RenameTo(root.Join("b")), fs.ErrNotExist)
	is("remove", root.Join("absent").RemoveAll(), nil)

	const odd = "é 100%+?#&=.txt"
	put("a/"+odd, "odd")
	put("a/sub/empty", "")
	put("a.txt", "beside")
	put("ab/x", "x")
	check(t, root.Join("a/hollow").MkdirAll(0o755))
	check(t, root.Join("a/hollow").MkdirAll(0o755))
	is("create again", root.Join("a.txt").WriteFile([]byte("other"), 0o644), fs.ErrExist)
	if _, err := root.ReadDir("a.txt"); err == nil || root.Join("a.txt").MkdirAll(0o755) == nil {
		t.Error("a file served as a folder")
	}
	below := root.Join("a.txt/b/c")
	_, fileErr := store.Copy(t.Context(), root.Join("ab/x"), below, true)
	_, folderErr := store.Copy(t.Context(), root.Join("ab"), root.Join("a.txt"), true)
	if slices.Contains([]error{fileErr, folderErr, below.MkdirAll(0o755), below.Receive(t.Context(), strings.NewReader(""), 0o644, true)}, nil) {
		t.Error("something was written below a file")
	}
	entries, err := root.ReadDir("a")
	check(t, err)
	var listed []string
	for _, entry := range entries {
		listed = append(listed, fmt.Sprint(entry.Name(), " ", entry.IsDir()))
		brief, _ := entry.Info()
		if full, err := root.Join("a", entry.Name()).Stat(); err != nil || full.Size() != brief.Size() || !full.ModTime().Equal(brief.ModTime()) {
			t.Errorf("%s is listed as %v, and is %v: %v", entry.Name(), brief, full, err)
		}
	}
	if !slices.Equal(listed, []string{"hollow true", "sub true", odd + " false"}) {
		t.Errorf("listed %q", listed)
	}

	if root.Join("a").RenameTo(root.Join("ab")) == nil {
		t.Error("a folder replaced one that is not empty")
	}
	check(t, root.Join("a").RenameTo(root.Join("moved")))
	check(t, root.Join("a.txt").RenameTo(root.Join("ab/x")))
	holds(root, map[string]string{"moved/" + odd: "odd", "moved/sub/empty": "", "ab/x": "beside"})
	_, err = root.ReadDir("moved/hollow")
	is("list an empty folder", err, nil)
	put("moved2", "stays")
	check(t, errors.Join(root.Join("moved").RemoveAll(), root.Join("ab").RemoveAll()))

	// These sizes lie on and about the edges of an upload's chunks.
	large := make([]byte, 16<<20+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(large)
	for _, size := range []int{8 << 20, 16 << 20, len(large)} {
		check(t, root.Join("large").Receive(t.Context(), bytes.NewReader(large[:size]), 0o644, true))
		if data, err := fs.ReadFile(root, "large"); err != nil || !bytes.Equal(data, large[:size]) {
			t.Errorf("of %d bytes, %d came back: %v", size, len(data), err)
		}
	}
	broken := io.MultiReader(bytes.NewReader(large[1:]), iotest.ErrReader(io.ErrClosedPipe))
	is("a source that breaks", root.Join("large").Receive(t.Context(), broken, 0o644, true), io.ErrClosedPipe)
	file, err := root.Open("large")
	check(t, err)
	for _, offset := range []int{len(large) - 300, 0, 100, 5000, 9 << 20, 300 << 10} {
		part := make([]byte, 300)
		if n, _ := file.(io.ReaderAt).ReadAt(part, int64(offset)); !bytes.Equal(part[:n], large[offset:offset+300]) {
			t.Errorf("wrong bytes at %d", offset)
		}
	}
	check(t, errors.Join(file.Close(), root.Join("large").RemoveAll(), root.Join("unmade").CheckWritable()))

	log := root.Join("log").Log(0o644, root)
	for _, soFar := range []string{"1", "12", "123"} {
		_, err := log.Write([]byte(soFar[len(soFar)-1:]))
		check(t, errors.Join(err, log.Sync()))
		eventually(t, "readers see "+soFar, func() bool {
			data, _ := fs.ReadFile(root, "log")
			return string(data) == soFar
		})
	}
	_, err = log.Write([]byte("4"))
	check(t, errors.Join(err, log.Close()))
	holds(root, map[string]string{"moved2": "stays", "log": "1234"})
}

func TestIntegrationGCSStore(t *testing.T) {
	c := startCloud(t)
	gated := c.resolve("gs://ml-bucket/", conf.CloudStorage{RootURL: c.gate, KeyFile: c.keyFile})
	t.Run("local", func(t *testing.T) { checkStore(t, store.Local(t.TempDir())) })
	t.Run("gs", func(t *testing.T) { checkStore(t, gated.Join("contract")) })

	t.Run("a later master takes a history over", func(t *testing.T) {
		dir, plan, began := gated.Join("history"), api.Plan{ID: "application_1_0001", User: "u", Job: conf.Job{Name: "n"}}, time.UnixMilli(1000)
		former, _, err := history.Claim(dir, plan, 1, began)
		check(t, err)
		check(t, former.Append([]api.Record{{Time: began, Kind: api.JobStarted, Host: "first"}}))
		w, past, err := history.Claim(dir, plan, 2, time.Now())
		check(t, err)
		check(t, w.Append(append(past.Records, api.Record{Kind: api.MasterReplaced, Master: 2}, api.Record{Kind: api.JobEnded})))
		check(t, w.Close(api.StateSucceeded, time.Now()))
		late := errors.Join(former.Append([]api.Record{{Kind: api.JobEnded, Reason: "spoilt"}}), former.Close(api.StateFailed, time.Now()))
		job, err := history.Read(dir)
		entries, _ := dir.ReadDir(".")
		if !errors.Is(late, history.ErrReplaced) || err != nil || job.Reason != "" || job.Replacements[0].FormerHost != "first" || len(entries) != 3 {
			t.Errorf("%+v, %v; the former master is told %v; the folder holds %v", job, err, late, entries)
		}
	})
	t.Run("a listing has the sizes", func(t *testing.T) {
		const files = 1100
		direct := c.path("gs://ml-bucket/many")
		for i := range files {
			check(t, direct.Join(fmt.Sprint("part-", i)).WriteFile([]byte("abc"), 0o644))
		}
		before, total := c.calls.Load(), int64(0)
		entries, err := gated.ReadDir("many")
		for _, entry := range entries {
			info, _ := entry.Info()
			total += info.Size()
		}
		if calls := c.calls.Load() - before; err != nil || total != 3*files || calls > 2 {
			t.Errorf("%d bytes in %d calls: %v", total, calls, err)
		}
	})

	t.Run("a rename that was cut short is completed", func(t *testing.T) {
		for name, files := range map[string][]string{"copying": {"from/a", "from/b", "to/a"}, "deleting": {"from/b", "to/a", "to/b"}} {
			dir := gated.Join(name)
			for _, file := range files {
				check(t, dir.Join(file).WriteFile([]byte(file[len(file)-1:]), 0o644))
			}
			published, err := dir.Join("to/a").Stat()
			check(t, errors.Join(err, dir.Join("from").RenameTo(dir.Join("to"))))
			now, err := dir.Join("to/a").Stat()
			if diff := cmp.Diff(map[string]string{"to/a": "a", "to/b": "b"}, filesIn(t, dir)); diff != "" || err != nil || now != published {
				t.Error(name, diff, published, now, err)
			}
		}
	})
}
