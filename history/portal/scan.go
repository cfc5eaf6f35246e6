package portal

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"
	"unique"

	"golang.org/x/sync/errgroup"

	"tony/history"
	"tony/internal/api"
	"tony/internal/store"
)

const (
	maxDepth      = 16
	parallelReads = 8
	// settling is how old a folder's time must be before no later change can share it.
	settling = 2 * time.Second
	// resumesWithin is how long another attempt is looked for while the cluster does not answer.
	resumesWithin = time.Hour
	// pastDayPause spares a bucket, where each listing is paid for and no folder's time shows a change.
	pastDayPause = time.Hour
)

// shelf is a folder above those of jobs, as it was last listed.
type shelf struct {
	path store.Path
	// modified is zero if the folder must be listed again. In a bucket, it is when it was listed.
	modified time.Time
	listed   bool
	below    []*shelf
}

// isPastDay holds for the folder of a day that is over in every zone.
func (s *shelf) isPastDay() bool {
	day, err := time.Parse(history.DayLayout, s.path.Name[max(0, len(s.path.Name)-len(history.DayLayout)):])
	return err == nil && time.Since(day) > 48*time.Hour
}

// scan brings the index up to date. It lists only the folders whose time has changed.
func (p *portal) scan(ctx context.Context) {
	began := time.Now()
	var failure error
	for _, s := range p.shelves {
		failure = cmp.Or(failure, p.scanShelf(ctx, s, 0))
	}
	p.revisit(ctx)
	if ctx.Err() != nil {
		return
	}
	p.trouble("read the history", failure)
	p.stats.unreadable.Store(failure != nil)
	p.stats.scanTime.Store(int64(time.Since(began)))
	p.stats.scanned.Store(time.Now().UnixMilli())
}

// scanShelf returns only its own folder's error. One below it hides nothing else.
func (p *portal) scanShelf(ctx context.Context, s *shelf, depth int) error {
	if s.path.InBucket() && s.isPastDay() && time.Since(s.modified) < pastDayPause {
		return nil
	}
	info, err := s.path.Stat()
	if errors.Is(err, fs.ErrNotExist) {
		p.forget(s)
		return nil
	}
	if err == nil && s.path.InBucket() {
		if s.modified, err = (time.Time{}), p.list(ctx, s); err == nil {
			s.modified = time.Now()
		}
	} else if err == nil && !info.ModTime().Equal(s.modified) {
		settled := time.Since(info.ModTime()) > settling
		if s.modified, err = (time.Time{}), p.list(ctx, s); err == nil && settled {
			s.modified = info.ModTime()
		}
	}
	if err != nil || depth == maxDepth {
		return err
	}
	for _, below := range s.below {
		if ctx.Err() == nil {
			p.trouble("read "+below.path.URI(), p.scanShelf(ctx, below, depth+1))
		}
	}
	return nil
}

// newerName puts intermediate before finished, and later dates and ids before earlier ones.
func newerName(a, b fs.DirEntry) int {
	return cmp.Or(cmp.Compare(len(b.Name()), len(a.Name())), strings.Compare(b.Name(), a.Name()))
}

func (p *portal) list(ctx context.Context, s *shelf) error {
	entries, err := s.path.ReadDir(".")
	if err != nil {
		return err
	}
	slices.SortFunc(entries, newerName)
	here, jobs, before := unique.Make(s.path), map[string]bool{}, map[store.Path]*shelf{}
	for _, below := range s.below {
		before[below.path] = below
	}
	s.below = nil
	var reads errgroup.Group
	reads.SetLimit(parallelReads)
	for _, entry := range entries {
		switch name, path := entry.Name(), s.path.Join(entry.Name()); {
		case !entry.IsDir() || strings.HasPrefix(name, "."):
		case history.IsID(name):
			jobs[name] = true
			if known := p.index.get(name); (known == nil || known.shelf != here || hasChanged(entry, known)) && ctx.Err() == nil {
				reads.Go(func() error { return p.refresh(ctx, path, name) })
			}
		default:
			s.below = append(s.below, cmp.Or(before[path], &shelf{path: path}))
			delete(before, path)
		}
	}
	failure := reads.Wait()
	for _, gone := range before {
		p.forget(gone)
	}
	if s.listed {
		p.index.remove(func(r *row) bool { return r.shelf == here && !jobs[r.id] })
	}
	s.listed = true
	return failure
}

func hasChanged(entry fs.DirEntry, r *row) bool {
	info, err := entry.Info()
	return err != nil || info.ModTime().UnixMilli() != r.modified
}

// forget drops the jobs on and below a shelf that is gone.
func (p *portal) forget(s *shelf) {
	if !s.listed {
		return
	}
	gone := map[unique.Handle[store.Path]]bool{}
	for pending := []*shelf{s}; len(pending) > 0; {
		gone[unique.Make(pending[0].path)] = true
		pending = append(pending[1:], pending[0].below...)
	}
	p.index.remove(func(r *row) bool { return gone[r.shelf] })
	*s = shelf{path: s.path}
}

// revisit reads the jobs that are not final, if their folder or the cluster says that there is news.
func (p *portal) revisit(ctx context.Context) {
	now := time.Now().UnixMilli()
	var reads errgroup.Group
	reads.SetLimit(parallelReads)
	for _, r := range p.index.where(func(r *row) bool { return r.due != 0 && (r.due <= now || r.running()) }) {
		reads.Go(func() error {
			if err := ctx.Err(); err != nil || (r.due > now && !p.hasNews(ctx, r)) {
				return err
			}
			return p.refresh(ctx, r.dir(), r.id)
		})
	}
	p.trouble("read a job again", reads.Wait())
}

func (p *portal) hasNews(ctx context.Context, r *row) bool {
	if info, err := r.dir().Stat(); err != nil || info.ModTime().UnixMilli() != r.modified {
		return true
	}
	return p.isOver(ctx, r.id)
}

// refresh reads a folder into the index, and seals its job if the master did not live to.
func (p *portal) refresh(ctx context.Context, dir store.Path, id string) error {
	t := newTurn(ctx, p.room)
	defer t.end()
	r, err := p.read(ctx, t, dir, id)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // the next listing will miss it too
	}
	if err != nil {
		return err
	}
	if isPassing(r.damage) {
		return p.postpone(r)
	}
	if p.config.Seals && r.needsSeal(time.Now()) {
		state := r.State
		if r.forgotten {
			state = api.StateFailed // TonY's portal knows no other word for it
		}
		err := history.Seal(dir, state, r.Finished)
		if p.trouble("seal "+id, err); err == nil {
			r.State, r.sealed = state, true
			p.stats.sealed.Add(1)
		}
	}
	if rival := p.index.get(id); rival == nil || rival.dir() == dir || p.outranks(ctx, r, rival) {
		row := r.row()
		if p.mayResume(ctx, r) {
			row.due = time.Now().UnixMilli()
		}
		p.index.put(row)
	}
	return nil
}

// mayResume holds while YARN may give a sealed job another attempt. TonY's writes to the same
// folder, which leaves the time of the one above it unchanged.
func (p *portal) mayResume(ctx context.Context, r reading) bool {
	if !r.sealed || !p.intermediate.Holds(r.folder.path.URI()) {
		return false
	}
	age := time.Since(r.folder.changed())
	if age > abandonedAfter {
		return false
	}
	s, err := p.ask(ctx, r.ID)
	if err != nil { // an outage must not have every scan read the whole folder
		return !errors.Is(err, errForgotten) && age < resumesWithin
	}
	return !s.ended()
}

// postpone leaves a folder that cannot be read just now for the next scan, and keeps what was known of it.
func (p *portal) postpone(r reading) error {
	p.trouble("read "+r.ID, r.damage)
	next := r.row()
	if old := p.index.get(r.ID); old != nil {
		if old.shelf != next.shelf {
			if _, err := old.dir().Stat(); !errors.Is(err, fs.ErrNotExist) {
				return r.damage // it is a rival, and its shelf will be listed again
			}
		}
		kept := *old
		kept.shelf, kept.due, kept.sealed = next.shelf, next.due, false // nothing is moved on an old word
		next = &kept
	}
	p.index.put(next)
	return nil
}

// outranks decides between two folders of one name, of which anyone may have made the second.
func (p *portal) outranks(ctx context.Context, r reading, rival *row) bool {
	other, err := p.read(ctx, r.folder.turn, rival.dir(), rival.id)
	if err != nil || isPassing(other.damage) {
		return errors.Is(err, fs.ErrNotExist)
	}
	s, err := p.ask(ctx, r.ID)
	credit := func(r reading) (points int) {
		if r.State != stateUnknown && r.doubt == nil && (err != nil || s.user == r.User) {
			points += 2
		}
		if !p.intermediate.Holds(r.folder.path.URI()) {
			points++
		}
		return points
	}
	return credit(r) > credit(other)
}
