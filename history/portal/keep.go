package portal

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"time"
	"unique"

	"tony/history"
	"tony/internal/store"
	"tony/internal/watch"
)

const (
	// Anyone may pass through a date folder, so that a job's owner can still reach its history.
	dayMode fs.FileMode = 0o775
	// Anyone's job may write to the intermediate folder, and the sticky bit keeps it from the others'.
	intermediateMode fs.FileMode = 0o1777
)

// keep does all the background work in turn, so that no two parts of it meet in one folder.
func (p *portal) keep(ctx context.Context) {
	var nextScan, nextMove, nextPurge time.Time
	for {
		if began := time.Now(); !began.Before(nextScan) {
			first := p.stats.scanned.Load() == 0
			p.scan(ctx)
			// However slow the NameNode, it is left alone for most of the time.
			if nextScan = time.Now().Add(max(p.config.ScanInterval, 4*time.Since(began))); first {
				nextScan = time.Now().Add(p.config.ScanInterval)
			}
		}
		wake := nextScan
		chore := func(wanted bool, next *time.Time, interval time.Duration, do func(context.Context)) {
			if wanted && !time.Now().Before(*next) && ctx.Err() == nil {
				do(ctx)
				*next = time.Now().Add(interval)
			}
			if wanted && next.Before(wake) {
				wake = *next
			}
		}
		chore(p.config.Moves, &nextMove, p.config.MoverInterval, p.move)
		chore(p.config.Purges, &nextPurge, p.config.PurgeInterval, p.purge)
		if watch.Sleep(ctx, time.Until(wake)) != nil || ctx.Err() != nil {
			return
		}
	}
}

// makeFolders does what TonY's jobs count on a portal for.
func (p *portal) makeFolders() error {
	if _, err := p.intermediate.Stat(); !errors.Is(err, fs.ErrNotExist) || p.config.Location+p.config.Intermediate == "" {
		return nil
	}
	err := cmp.Or(p.intermediate.Join("..").MkdirAll(dayMode), p.intermediate.MkdirAll(intermediateMode))
	if err == nil && p.intermediate.IsLocal() {
		err = os.Chmod(p.intermediate.Name, fs.ModePerm|fs.ModeSticky) // whatever the umask
	}
	return err
}

// isOver holds only on the cluster's word.
func (p *portal) isOver(ctx context.Context, id string) bool {
	s, err := p.ask(ctx, id)
	return errors.Is(err, errForgotten) || (err == nil && s.ended())
}

// move files each finished job under the day of its end.
func (p *portal) move(ctx context.Context) {
	intermediate := unique.Make(p.intermediate)
	for _, r := range p.index.where(func(r *row) bool { return r.shelf == intermediate && r.sealed }) {
		finished := time.UnixMilli(r.finished)
		// YARN may yet give a TonY job a second attempt, in the same folder.
		if ctx.Err() != nil || !p.isOver(ctx, r.id) {
			continue
		}
		day := p.finished.Join(finished.In(p.config.Zone).Format(history.DayLayout))
		err := day.MkdirAll(dayMode)
		if err == nil {
			err = r.dir().RenameTo(day.Join(r.id))
		}
		if p.trouble("move "+r.id, err); err == nil {
			p.stats.moved.Add(1)
			p.trouble("read "+r.id, p.refresh(ctx, day.Join(r.id), r.id))
		}
	}
}

// purge deletes what ended before the day on which the retention begins.
func (p *portal) purge(ctx context.Context) {
	year, month, day := time.Now().Add(-p.config.Retention).In(p.config.Zone).Date()
	cutoff := time.Date(year, month, day, 0, 0, 0, 0, p.config.Zone)
	deleted := map[store.Path]bool{}
	p.purgeDates(ctx, p.finished, "", cutoff.Format(history.DayLayout), deleted)
	for _, entry := range p.subfolders(p.intermediate) {
		if info, err := entry.Info(); err == nil && info.ModTime().Before(cutoff) {
			p.purgeJob(ctx, p.intermediate, entry.Name(), cutoff, deleted)
		}
	}
	if len(deleted) > 0 {
		p.index.remove(func(r *row) bool { return deleted[r.dir()] })
		p.stats.purged.Add(int64(len(deleted)))
		p.log("deleted the history of jobs that ended before %s: %d", cutoff.Format(time.DateOnly), len(deleted))
	}
}

func (p *portal) subfolders(dir store.Path) (folders []fs.DirEntry) {
	entries, err := dir.ReadDir(".")
	if !errors.Is(err, fs.ErrNotExist) {
		p.trouble("read "+dir.URI(), err)
	}
	for _, entry := range entries {
		if entry.IsDir() {
			folders = append(folders, entry)
		}
	}
	return folders
}

// purgeDates works below dir, whose date so far is prefix, such as "2026/". It deletes nothing but
// jobs, and the date folders that this leaves empty.
func (p *portal) purgeDates(ctx context.Context, dir store.Path, prefix, cutoff string, deleted map[store.Path]bool) {
	for _, entry := range p.subfolders(dir) {
		date, below := prefix+entry.Name(), dir.Join(entry.Name())
		layout := history.DayLayout[:min(len(date), len(history.DayLayout))]
		if _, err := time.Parse(layout, date); err != nil || date >= cutoff || ctx.Err() != nil {
			continue
		}
		if layout != history.DayLayout {
			p.purgeDates(ctx, below, date+"/", cutoff, deleted)
		} else {
			for _, job := range p.subfolders(below) {
				p.purgeJob(ctx, below, job.Name(), time.Time{}, deleted)
			}
		}
		if left, err := below.ReadDir("."); err == nil && len(left) == 0 {
			p.trouble("delete "+below.URI(), below.RemoveAll())
		}
	}
}

// purgeJob spares a job that may be running and, unless cutoff is zero, one that has lived since then.
func (p *portal) purgeJob(ctx context.Context, shelf store.Path, id string, cutoff time.Time, deleted map[store.Path]bool) {
	dir := shelf.Join(id)
	if !history.IsID(id) || ctx.Err() != nil {
		return
	}
	if known := p.index.get(id); !cutoff.IsZero() || known == nil || known.dir() != dir || !known.sealed {
		t := newTurn(ctx, p.room)
		defer t.end()
		r, err := p.read(ctx, t, dir, id)
		if err != nil || isPassing(r.damage) || !p.isOver(ctx, id) || (!cutoff.IsZero() && latest(r.lastSign(), r.Finished).After(cutoff)) {
			return
		}
		if !r.sealed && time.Since(r.lastSign()) < abandonedAfter {
			return
		}
	}
	err := dir.RemoveAll()
	if p.trouble("delete "+dir.URI(), err); err == nil {
		deleted[dir] = true
	}
}
