package stage

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"testing/fstest"
	"testing/synctest"
	"time"

	"tony/internal/store"
)

// world is a file system with HDFS's rules and a cluster, both in memory, for use within a synctest bubble.
type world struct {
	mu    sync.Mutex
	files fstest.MapFS
	// skew sets the file system's clock apart from the clients'. Each call adds to it, so no two times are alike.
	skew  time.Duration
	fates map[string]Fate
	plans map[string][]string
	// named has what each job's containers will ask for.
	named map[string][]Entry
	// away lists the jobs of another cluster.
	away []string
}

func newWorld(skew time.Duration) *world {
	return &world{files: fstest.MapFS{}, skew: skew, fates: map[string]Fate{}, plans: map[string][]string{}, named: map[string][]Entry{}}
}

// actor is one process's view of the world. If it is stepped, each of its calls waits to be let through.
type actor struct {
	*world
	stepped, killed bool
	waiting         []call
	err             error
}

type call struct {
	what string
	turn chan struct{}
}

var errKilled = errors.New("killed")

func (a *actor) do(what string, act func() error) error {
	a.mu.Lock()
	if a.stepped && !a.killed {
		turn := make(chan struct{})
		a.waiting = append(a.waiting, call{what, turn})
		a.mu.Unlock()
		<-turn
		a.mu.Lock()
	}
	defer a.mu.Unlock()
	if a.killed {
		return errKilled
	}
	a.skew += time.Millisecond
	return act()
}

func (w *world) spawn(program func(*actor) error) *actor {
	a := &actor{world: w, stepped: true}
	go func() { a.err = program(a) }()
	synctest.Wait()
	return a
}

// step lets through one of the calls that wait, and reports whether there was any.
func (a *actor) step(choice int) bool {
	if len(a.waiting) == 0 {
		return false
	}
	slices.SortFunc(a.waiting, func(x, y call) int { return strings.Compare(x.what, y.what) })
	at := choice % len(a.waiting)
	turn := a.waiting[at].turn
	a.waiting = slices.Delete(a.waiting, at, at+1)
	close(turn)
	synctest.Wait()
	return true
}

func (a *actor) finish() {
	for len(a.waiting) > 0 {
		a.step(0)
	}
}

func (a *actor) kill() {
	a.killed = true
	a.finish()
}

func (w *world) now() time.Time { return time.Now().Add(w.skew) }

// below lists a file or folder and all within it.
func (w *world) below(name string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(w.files)), func(other string) bool { return !strings.HasPrefix(other+"/", name+"/") })
}

func (a *actor) Stat(name string) (info fs.FileInfo, _ error) {
	err := a.do("stat "+name, func() (err error) {
		info, err = a.files.Stat(name)
		return err
	})
	return info, err
}

func (a *actor) ReadDir(name string) (entries []fs.DirEntry, _ error) {
	err := a.do("list "+name, func() (err error) {
		entries, err = a.files.ReadDir(name)
		return err
	})
	return entries, err
}

func (a *actor) Open(name string) (file fs.File, _ error) {
	err := a.do("open "+name, func() (err error) {
		file, err = a.files.Open(name)
		return err
	})
	return file, err
}

type memoryFile struct {
	*actor
	name string
	data []byte
}

func (a *actor) Create(name string, _ fs.FileMode) (store.File, error) {
	return &memoryFile{actor: a, name: name}, a.do("create "+name, func() error {
		if a.files[path.Dir(name)] == nil {
			return fs.ErrNotExist
		}
		a.files[name] = &fstest.MapFile{ModTime: a.now()}
		return nil
	})
}

func (f *memoryFile) Write(p []byte) (int, error) { f.data = append(f.data, p...); return len(p), nil }
func (f *memoryFile) Sync() error                 { return nil }

func (f *memoryFile) Close() error {
	return f.do("close "+f.name, func() error {
		if f.files[f.name] == nil {
			return fs.ErrNotExist
		}
		f.files[f.name] = &fstest.MapFile{Data: f.data, ModTime: f.now()}
		return nil
	})
}

func (a *actor) MkdirAll(name string, _ fs.FileMode) error {
	return a.do("mkdir "+name, func() error {
		for ; name != "." && a.files[name] == nil; name = path.Dir(name) {
			a.files[name] = &fstest.MapFile{Mode: fs.ModeDir, ModTime: a.now()}
		}
		return nil
	})
}

func (a *actor) Rename(from, to string) error {
	return a.do("rename "+from, func() error {
		if a.files[from] == nil || a.files[path.Dir(to)] == nil {
			return fs.ErrNotExist
		} else if len(a.below(to)) > 1 {
			return fs.ErrExist
		}
		for _, name := range a.below(from) {
			a.files[to+name[len(from):]] = a.files[name]
			delete(a.files, name)
		}
		return nil
	})
}

func (a *actor) RemoveAll(name string) error {
	return a.do("remove "+name, func() error {
		for _, name := range a.below(name) {
			delete(a.files, name)
		}
		return nil
	})
}

func (a *actor) Close() error { return nil }

func (a *actor) Fates(_ context.Context, ids []string) map[string]Fate {
	fates := map[string]Fate{}
	_ = a.do("ask", func() error {
		for _, id := range ids {
			fates[id] = Unheard
		}
		maps.Copy(fates, a.fates)
		return nil
	})
	return fates
}

func (a *actor) Planned(id string) (uris []string, known bool) {
	_ = a.do("read", func() error { uris, known = a.plans[id]; return nil })
	return uris, known
}

func (a *actor) Elsewhere(id string) bool { return slices.Contains(a.away, id) }
func (a *actor) Clear(id string) error    { return a.RemoveAll("jobs/" + id) }

func (a *actor) keeper() Keeper {
	return Keeper{Cache: Cache{Dir: store.Path{Store: a, Name: "cache"}}, JobsDir: store.Path{Store: a, Name: "jobs"}, Jobs: a}
}

func textItem(text string) Item {
	return Item{name: "file", write: func(w io.Writer) error { _, err := io.WriteString(w, text); return err }}
}

// submit takes a client's steps.
func (a *actor) submit(id string, items ...Item) (err error) {
	ctx, cache := context.Background(), a.keeper().Cache
	entries, uris := make([]Entry, len(items)), make([]string, len(items))
	for i, item := range items {
		if entries[i], err = cache.Find(ctx, item); err != nil {
			return err
		}
		uris[i] = entries[i].Path.URI()
	}
	cache, claim := cache.Claim(ctx, id, uris, func() error { return a.MkdirAll("jobs/"+id, 0o700) })
	defer claim.Stop()
	for i, item := range items {
		if entries[i], err = cache.Publish(ctx, item, entries[i], io.Discard); err != nil {
			return err
		}
	}
	if err := errors.Join(claim.Wait(), claim.Check()); err != nil {
		return err
	}
	return a.do("launch", func() error { a.fates[id], a.named[id] = Active, entries; return nil })
}

func (a *actor) prune(unused time.Duration) error {
	_, err := a.keeper().Prune(context.Background(), PruneOptions{Unused: unused})
	return err
}

// end ends a job as its master would, or as a kill through the cluster would.
func (w *world) end(id string, tidily bool) {
	if w.fates[id] = Ended; tidily {
		_ = (&actor{world: w}).Clear(id)
	}
	delete(w.named, id)
}

// startContainers fails as a node would.
func (w *world) startContainers() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for id, entries := range w.named {
		for _, entry := range entries {
			if file := w.files[entry.Path.Name]; file == nil || len(file.Data) == 0 || !file.ModTime.Equal(entry.Info.ModTime()) {
				return errors.New(id + " has lost " + entry.Path.Name)
			}
		}
	}
	return nil
}

// count tells how many names match a pattern.
func (w *world) count(pattern string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	names, _ := w.files.Glob(pattern)
	return len(names)
}
