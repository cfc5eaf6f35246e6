package stage

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"tony/internal/store"
)

const (
	// A prune is due a day after one was finished, or a minute after one was cut short.
	prunePause, retryPause = 24 * time.Hour, time.Minute
	// Batches grow, so that a prune that is soon cut short still removes something, and a long one makes few surveys.
	firstBatch, largestBatch = 4, 64
	begun, finished          = "begun.", "finished."
)

// PruneOptions says what a prune removes, apart from what dead clients and jobs have left.
type PruneOptions struct {
	// Unused is how long an entry must have lain unused. With zero, any will do.
	Unused time.Duration
	DryRun bool
	// Measure fills in the names and sizes of what is removed.
	Measure bool
}

// Pruned tells what a prune did, or would do.
type Pruned struct {
	// Needed entries were old enough to go.
	Removed, Needed []Stored
	// Written ones were too, but hold a local task's files. Only a prune of any age removes them.
	Written   []Stored
	Leftovers []store.Path
	// Opaque jobs do not say what they need, and so keep every entry.
	Opaque []string
}

// stamps holds an empty folder for each recent prune's start and end.
func (c Cache) stamps() store.Path { return c.records("prunes") }

// PruneDue takes one call. A wrong clock on this machine can only make it true too often.
func (c Cache) PruneDue() bool {
	stamps, err := list(c.stamps())
	return err == nil && !slices.ContainsFunc(stamps, func(stamp fs.FileInfo) bool {
		age := time.Since(stamp.ModTime()).Abs()
		return age < retryPause || (age < prunePause && strings.HasPrefix(stamp.Name(), finished))
	})
}

// Prune removes entries that no job needs. It measures ages by the store's clock, except in a dry run,
// since only a write tells that. With an error, it returns what it had done by then.
func (k Keeper) Prune(ctx context.Context, options PruneOptions) (Pruned, error) {
	p := &prune{Keeper: k, PruneOptions: options, now: time.Now()}
	if options.DryRun {
		err := p.run(ctx)
		return p.done, err
	}
	stamp := k.Cache.stamps().Join(begun + rand.Text())
	if err := stamp.MkdirAll(0o700); err != nil {
		return Pruned{}, err
	}
	info, err := stamp.Stat()
	if err != nil {
		return Pruned{}, err
	}
	p.now = info.ModTime()
	// One that failed counts as finished, as the next would most likely fail too.
	if err = p.run(ctx); ctx.Err() == nil {
		err = errors.Join(err, stamp.Join("..", finished+rand.Text()).MkdirAll(0o700))
	}
	return p.done, err
}

type prune struct {
	Keeper
	PruneOptions
	now  time.Time
	done Pruned
}

func (p *prune) older(at time.Time, than time.Duration) bool { return p.now.Sub(at) > than }

func (p *prune) run(ctx context.Context) error {
	listing, err := list(p.Cache.Dir)
	if err != nil {
		return err
	}
	s, err := p.survey(ctx, p.now)
	if err != nil {
		return err
	}
	if err := p.clearLeftovers(ctx, listing, s); err != nil {
		return err
	}
	entries := p.entries(listing, s)
	doomed := slices.DeleteFunc(slices.Clone(entries), func(entry Stored) bool { return !p.condemns(entry) })
	if p.done.Opaque = s.opaque; p.Measure {
		if err := measure(ctx, doomed); err != nil {
			return err
		}
	}
	if p.DryRun {
		p.done.Removed = slices.DeleteFunc(doomed, p.spares)
		return nil
	}
	for size := firstBatch; len(doomed) > 0; size = min(2*size, largestBatch) {
		count := min(size, len(doomed))
		if err := p.removeBatch(ctx, doomed[:count]); err != nil {
			return err
		}
		doomed = doomed[count:]
	}
	return p.dropRecords(ctx, entries, s)
}

// condemns also notes an entry that only a job's need saves.
func (p *prune) condemns(entry Stored) bool {
	expired := p.Unused == 0 || p.older(entry.LastUse, p.Unused)
	if expired && len(entry.NeededBy) > 0 {
		p.done.Needed = append(p.done.Needed, entry)
	}
	return expired && len(entry.NeededBy) == 0
}

// spares notes an entry in which a local task has left a file, since a resource's folder is a link into the cache.
// An environment is not spared: what Python leaves there can be made again.
func (p *prune) spares(entry Stored) (written bool) {
	if p.Unused == 0 || !entry.Dir.IsLocal() {
		return false
	}
	unpacked, err := entry.Dir.Stat() // the unpacked folder was the last thing moved into it
	if _, manifestErr := entry.Dir.Join(manifestFile).Stat(); err != nil || manifestErr == nil {
		return false
	}
	_ = fs.WalkDir(entry.Dir, ".", func(name string, file fs.DirEntry, err error) error {
		switch {
		case written || err != nil || file.Name() == "__pycache__":
			return fs.SkipDir
		case !file.IsDir() && strings.Contains(name, "/"):
			info, err := file.Info()
			written = err == nil && info.ModTime().After(unpacked.ModTime())
		}
		return nil
	})
	if written {
		p.done.Written = append(p.done.Written, entry)
	}
	return written
}

// clearLeftovers removes the folders of dead jobs, their uploads, and the marks of dead prunes.
func (p *prune) clearLeftovers(ctx context.Context, listing []fs.FileInfo, s *survey) error {
	var paths []store.Path
	for _, id := range s.dead {
		paths = append(paths, p.JobsDir.Join(id))
	}
	for _, info := range listing {
		job, isUpload := uploaderOf(info)
		if isUpload && !s.live[job] && (p.older(info.ModTime(), unclaimedLimit) || (job != "" && p.older(info.ModTime(), silenceLimit))) {
			paths = append(paths, p.Cache.Dir.Join(info.Name()))
		}
	}
	marks, err := list(p.Cache.marks())
	if err != nil {
		return err
	}
	for _, mark := range marks {
		if p.older(mark.ModTime(), markLife) {
			paths = append(paths, p.Cache.marks().Join(mark.Name()))
		}
	}
	for i, path := range paths {
		switch {
		case p.DryRun:
		case ctx.Err() != nil:
			err = context.Cause(ctx)
		case i < len(s.dead):
			err = p.Jobs.Clear(s.dead[i])
		default:
			err = path.RemoveAll()
		}
		if err != nil {
			return err
		}
		p.done.Leftovers = append(p.done.Leftovers, path)
	}
	return nil
}

// removeBatch is the prune's side of the protocol that claim.go describes.
func (p *prune) removeBatch(ctx context.Context, batch []Stored) (err error) {
	began, marks, removed := wallClock(), make([]store.Path, len(batch)), make([]bool, len(batch))
	defer func() {
		for i, entry := range batch {
			if removed[i] {
				p.done.Removed = append(p.done.Removed, entry)
			}
		}
		marks = slices.DeleteFunc(marks, func(mark store.Path) bool { return mark.Store == nil })
		err = errors.Join(err, each(context.WithoutCancel(ctx), len(marks), func(i int) error { return marks[i].RemoveAll() }))
	}()
	err = each(ctx, len(batch), func(i int) error {
		marks[i] = p.Cache.marks().Join(string(batch[i].key()) + "." + rand.Text())
		return marks[i].MkdirAll(0o700)
	})
	if err != nil {
		return err
	}
	s, err := p.survey(ctx, p.now)
	if err != nil {
		return err
	}
	condemned := make([]bool, len(batch))
	for i := range batch {
		s.update(&batch[i])
		condemned[i] = p.condemns(batch[i]) && !p.spares(batch[i])
	}
	return each(ctx, len(batch), func(i int) (err error) {
		switch dir := batch[i].Dir; {
		case !condemned[i]:
			return nil
		case !dir.InBucket():
			if err = dir.RenameTo(marks[i].Join("entry")); errors.Is(err, fs.ErrNotExist) {
				return nil // a submission has deleted the mark, or another prune the entry
			}
		case wallClock().Sub(began).Abs() > bucketLease:
			return errors.New("the bucket answers too slowly for entries to be removed safely; try again")
		default:
			err = dir.RemoveAll()
		}
		removed[i] = err == nil
		return err
	})
}

// dropRecords removes old stamps, and the claims that neither guard an entry nor date its last use.
func (p *prune) dropRecords(ctx context.Context, entries []Stored, s *survey) error {
	removed, dating := map[key]bool{}, map[string]bool{}
	for _, entry := range p.done.Removed {
		removed[entry.key()] = true
	}
	for _, entry := range entries {
		if !removed[entry.key()] {
			dating[s.latest[entry.key()].name] = true
		}
	}
	var paths []store.Path
	for _, claim := range s.claims {
		// A young claim's job may be about to get its folder.
		if !s.live[claim.job] && !dating[claim.name] && p.older(claim.made, silenceLimit) {
			paths = append(paths, p.Cache.claims().Join(claim.name))
		}
	}
	stamps, err := list(p.Cache.stamps())
	if err != nil {
		return err
	}
	for _, stamp := range stamps {
		if p.older(stamp.ModTime(), silenceLimit) {
			paths = append(paths, p.Cache.stamps().Join(stamp.Name()))
		}
	}
	return each(ctx, len(paths), func(i int) error { return paths[i].RemoveAll() })
}
