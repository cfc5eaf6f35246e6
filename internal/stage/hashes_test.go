package stage

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"
)

// machine is where a client runs again and again.
type machine struct {
	home string
	// ahead is how far its clock is ahead of the one that times files.
	ahead time.Duration
	kept  timekeeping
	least int64
}

func newMachine(t *testing.T) *machine { return &machine{home: t.TempDir(), ahead: time.Hour} }

func (m *machine) hashes() *Hashes {
	h := NewHashes(m.home)
	h.least = m.least
	h.now = func() time.Time { return time.Now().Add(m.ahead) }
	h.classify = func(string) timekeeping { return m.kept }
	return h
}

// run checks the digest that one client finds, and reports whether it had to read the content.
func (m *machine) run(t *testing.T, item Item) (read bool) {
	t.Helper()
	want, wantLength, wantErr := item.hash(t.Context())
	hashes, write := m.hashes(), item.write
	item.write = func(w io.Writer) error { read = true; return write(w) }
	got, length, err := hashes.Attach(item).digest(t.Context())
	if (err != nil) != (wantErr != nil) || (err == nil && (got != want || length != wantLength)) {
		t.Errorf("got %s of %d bytes, %v; want %s of %d, %v", got, length, err, want, wantLength, wantErr)
	}
	hashes.Save()
	return read
}

func (m *machine) expectReads(t *testing.T, item Item, want ...bool) {
	t.Helper()
	for i, read := range want {
		if m.run(t, item) != read {
			t.Errorf("run %d: that it read the content should be %t", i+1, read)
		}
	}
}

func (m *machine) memoryOf(item Item) string {
	return filepath.Join(m.home, hashesDir, memoryName(item))
}

// awaitTick waits for the clock that times files to move on, which a machine's clock only pretends to.
func awaitTick(t *testing.T, probe string) {
	var first, now unix.Stat_t
	must(t, os.WriteFile(probe, []byte("x"), 0o644), unix.Stat(probe, &first))
	for now = first; now.Ctim == first.Ctim; {
		must(t, os.WriteFile(probe, []byte("x"), 0o644), unix.Stat(probe, &now))
	}
}

// overwrite changes a file and leaves its size, inode and modification time, as cp -p and rsync --inplace can.
func overwrite(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	data, err := os.ReadFile(path)
	if len(data) > 0 {
		data[0]++
	}
	return errors.Join(err, os.WriteFile(path, data, 0), os.Chtimes(path, info.ModTime(), info.ModTime()))
}

func TestDigestsAreThoseOfTheFirstRelease(t *testing.T) {
	dir := tree{"bin/run": "#!/bin/sh\n", "data": "data", "link": "-> data"}.create(t)
	for _, name := range []string{"bin", "bin/run", "data", "link"} {
		must(t, unix.Lutimes(filepath.Join(dir, name), []unix.Timeval{{Sec: 1e9}, {Sec: 1e9}}))
	}
	sources, err := Tree(dir, PackOptions{Ignore: true})
	environment, envErr := Tree(dir, PackOptions{Environment: true})
	must(t, err, envErr)
	for want, item := range map[string]Item{
		"1810a641955c1a4a476a4e13c27ccd9867babc3129a6987fbd381adb07829eb1": File(tree{"plain.txt": "one file"}.create(t) + "/plain.txt"),
		"ab51f5253105da25d73ffab726e1461f79b68c3b13f4a60ede9d5d65b2ade87a": sources,
		"af5e2eb40a003e50bc2fa134b89e91f2a857c40f2bf949d1fc6ae0b3bd0e8376": environment,
	} {
		if got, _, err := item.digest(t.Context()); got != want {
			t.Errorf("got %s, %v; caches hold %s, and so may %s", got, err, want, hashesDir)
		}
	}
}

func TestARememberedDigestIsNeverStale(t *testing.T) {
	scratch := t.TempDir()
	rapid.Check(t, func(r *rapid.T) {
		m := newMachine(t)
		m.kept = rapid.SampledFrom([]timekeeping{ownClock, serversClock}).Draw(r, "kept")
		top := tree{"in/a": "1", "in/b": "2", "in/d/a": "3", "in/d/e/a": "4", "in/out": "-> ../other", "in/l": "-> a", "other/a": "5"}.create(t)
		sources, err := Tree(top+"/in", PackOptions{Ignore: true})
		environment, envErr := Tree(top+"/in", PackOptions{Environment: true})
		must(t, err, envErr)
		names := rapid.SampledFrom([]string{"in/a", "in/b", "in/d", "in/d/a", "in/d/e", "in/d/e/a", "in/d/new", "in/l", "in/.tonyignore", "other", "other/a"})
		changes := []func(a, b string) error{
			func(a, _ string) error { return overwrite(a) },
			func(a, b string) error { return os.WriteFile(a, []byte(filepath.Base(b)), 0o644) },
			func(a, _ string) error { return os.Chmod(a, 0o755) },
			func(a, _ string) error { return os.Chtimes(a, time.Unix(5, 0), time.Unix(5, 0)) },
			func(a, _ string) error { return os.RemoveAll(a) },
			func(a, _ string) error { return os.Mkdir(a, 0o755) },
			func(a, b string) error { return errors.Join(os.Remove(a), os.Symlink(b, a)) },
			os.Rename, os.Link,
		}
		for range 3 {
			awaitTick(t, scratch+"/probe")
			for _, item := range []Item{sources, environment, File(top + "/in/a")} {
				m.run(t, item)
				m.ahead += time.Minute
				m.run(t, item)
			}
			change := changes[rapid.IntRange(0, len(changes)-1).Draw(r, "change")]
			_ = change(filepath.Join(top, names.Draw(r, "a")), filepath.Join(top, names.Draw(r, "b"))) // many are impossible
			if t.Failed() {
				r.FailNow()
			}
		}
	})
}

func TestUnchangedFilesAreNotReadAgain(t *testing.T) {
	dir := tree{"a": "1", "d/b": "2", "l": "-> a", "skipped": "3", ".tonyignore": "skipped"}.create(t)
	sources, err := Tree(dir, PackOptions{Ignore: true})
	environment, envErr := Tree(dir, PackOptions{Environment: true})
	must(t, err, envErr)
	m, probe := newMachine(t), t.TempDir()+"/probe"
	for _, item := range []Item{sources, environment, File(dir + "/d/b")} {
		m.expectReads(t, item, true, false)
		awaitTick(t, probe)
		must(t, overwrite(dir+"/d/b"))
		m.expectReads(t, item, true, false)
	}
	m.run(t, sources)
	must(t, overwrite(dir+"/skipped"))
	m.expectReads(t, sources, false)
}

func TestSmallInputsAreAlwaysRead(t *testing.T) {
	m := newMachine(t)
	m.least = 4
	for content, read := range map[string]bool{"1": true, "12": false} {
		item, err := Tree(tree{"a": "12", "d/b": content}.create(t), PackOptions{})
		must(t, err)
		m.expectReads(t, item, true, read)
	}
}

func TestAFileIsRememberedOnlyOnceItsTimesMustChangeWithIt(t *testing.T) {
	// Each list is of runs: two at the start, and two more after each of two pauses.
	for name, c := range map[string]struct {
		machine
		reads [3][]bool
	}{
		"just changed":               {machine{}, [3][]bool{{true, true}, {true, false}, {false}}},
		"changed in the future":      {machine{ahead: -time.Hour}, [3][]bool{{true, true}, {true, false}, {false}}},
		"on a server that is behind": {machine{ahead: time.Hour, kept: serversClock}, [3][]bool{{true, true}, {true, false}, {false}}},
		"without change times":       {machine{ahead: time.Hour, kept: noChangeTimes}, [3][]bool{{true, true}, {true, true}, {true}}},
	} {
		t.Run(name, func(t *testing.T) {
			m, item := &c.machine, File(tree{"f": "1"}.create(t)+"/f")
			m.home = t.TempDir()
			start := time.Now()
			for _, reads := range c.reads {
				for _, read := range reads {
					m.ahead -= time.Since(start) // so that a slow test makes no pause of its own
					start = time.Now()
					m.expectReads(t, item, read)
				}
				m.ahead += time.Minute
			}
		})
	}
}

func TestAFileThatChangesWhileItIsReadIsNotRemembered(t *testing.T) {
	dir := tree{"one/f": "1", "two/f": "2", "current": "-> one"}.create(t)
	point := func(to string) error { return errors.Join(os.Remove(dir+"/current"), os.Symlink(to, dir+"/current")) }
	m, item := newMachine(t), File(dir+"/current/f")
	hashes, disturbed := m.hashes(), item
	disturbed.write = func(w io.Writer) error { return errors.Join(point("two"), item.write(w)) }
	_, _, err := hashes.Attach(disturbed).digest(t.Context())
	hashes.Save()
	must(t, err, point("one"))
	m.expectReads(t, item, true, false)
}

func TestSpoiltMemoriesOnlyCostTime(t *testing.T) {
	m, item := newMachine(t), File(tree{"f": "1"}.create(t)+"/f")
	m.expectReads(t, item, true, false)
	path := m.memoryOf(item)
	whole, err := os.ReadFile(path)
	must(t, err)
	for i := range whole {
		flipped := []byte(string(whole))
		flipped[i] ^= 1
		for _, data := range [][]byte{whole[:i], flipped} {
			must(t, os.WriteFile(path, data, 0o600))
			m.run(t, item)
		}
	}
	must(t, os.Chmod(path, 0o666))
	m.expectReads(t, item, true, false)
	must(t, os.Remove(path), unix.Mkfifo(path, 0o600))
	m.expectReads(t, item, true, false)
	must(t, os.RemoveAll(m.home), os.WriteFile(m.home, nil, 0o600))
	m.expectReads(t, item, true, true)
}

func TestAnUploadCorrectsAWrongMemory(t *testing.T) {
	zipped, err := Tree(writeZip(t, "f", 0o644, "one"), PackOptions{})
	must(t, err)
	for _, item := range []Item{zipped, File(tree{"f": "1"}.create(t) + "/f")} {
		m, cache := newMachine(t), newCache(t)
		m.run(t, item)
		hashes := m.hashes()
		wrong := hashes.recall(memoryName(item))
		wrong.Digest = strings.Repeat("0", 64)
		hashes.write(memoryName(item), wrong)
		if entry, _ := publish(t.Context(), cache, hashes.Attach(item)); strings.Contains(entry.Path.Name, wrong.Digest) {
			t.Errorf("published %s", entry.Path.Name)
		}
		m.run(t, item)
	}
}

func TestMemoriesArePrivateBoundedAndSafeFromRaces(t *testing.T) {
	m, item := newMachine(t), File(tree{"f": "1"}.create(t)+"/f")
	_, _, err := m.hashes().Attach(item).digest(t.Context())
	must(t, err)
	tree{}.check(t, m.home) // it was not told to save

	dir := filepath.Join(m.home, hashesDir)
	m.run(t, File(tree{"g": "2"}.create(t)+"/g"))
	for i := range maxHashes {
		name := fmt.Sprint(dir, "/tmp-", i)
		must(t, os.WriteFile(name, nil, 0o600), os.Chtimes(name, time.Unix(5, 0), time.Unix(5, 0)))
	}
	var clients sync.WaitGroup
	for range 8 {
		clients.Go(func() { m.run(t, item) })
	}
	clients.Wait()
	m.expectReads(t, item, false)
	if entries, _ := os.ReadDir(dir); len(entries) > maxHashes {
		t.Errorf("%d are left", len(entries))
	}
	for _, path := range []string{dir, m.memoryOf(item)} {
		if info, err := os.Stat(path); err != nil || info.Mode()&0o077 != 0 {
			t.Errorf("%s: %v, %v", path, info, err)
		}
	}
}
