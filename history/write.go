package history

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"tony/conf"
	"tony/internal/api"
	"tony/internal/store"
)

// As in TonY, the folder's group may read and move a job's history: that is how a portal does.
const (
	dirMode  fs.FileMode = 0o770
	fileMode fs.FileMode = 0o640
)

// JobDir returns the URI of a job's folder under a history root.
func JobDir(root, id string) string { return root + "/intermediate/" + id }

// Writer records one job for its application master. It keeps what it could not write, and tries
// again at the next call. It is not safe for concurrent use.
type Writer struct {
	dir, claim store.Path
	plan       api.Plan
	// name is the event file's.
	name    fileName
	encoder eventEncoder
	// pending is not yet in events and details. Those and config are nil until the first Append.
	pending         []api.Record
	events, details *avroFile
	config          store.File
	// usage is nil until there is something for it.
	usage *avroFile
}

// Create starts a job's history in dir, for its first master.
func Create(dir store.Path, plan api.Plan, started time.Time) (*Writer, error) {
	w, _, err := Claim(dir, plan, 1, started)
	if err != nil {
		return nil, err
	}
	return w, w.Append(nil)
}

func (w *Writer) log(name string) store.Log { return w.dir.Join(name).Log(fileMode, w.claim) }

func (w *Writer) open() (err error) {
	// A predecessor may have given the file its final name. That stays only if the job ends at once.
	if ending := len(w.pending) > 0 && w.pending[len(w.pending)-1].Kind == api.JobEnded; w.name.state != "" && !ending {
		if err := w.rename("", time.Time{}); err != nil {
			return err
		}
	}
	w.config = w.log(configFile)
	if _, err = w.config.Write(conf.MarshalXML(w.plan.Job.Properties)); err == nil {
		w.details, err = newAvroFile(w.log(detailsFile), detailsSchema)
	}
	if err == nil {
		w.events, err = newAvroFile(w.log(w.name.String()), eventsSchema)
	}
	return err
}

// Append writes records. When it returns nil, any reader sees them and all before.
func (w *Writer) Append(records []api.Record) error {
	if w.pending = append(w.pending, records...); w.events == nil {
		if err := w.open(); err != nil {
			return w.explain(err)
		}
	}
	if err := w.encodePending(); err != nil {
		return err
	}
	// A successor makes the events anew from the details, so they must not be ahead.
	var both errgroup.Group
	both.Go(w.config.Close)
	both.Go(w.details.Sync)
	if err := both.Wait(); err != nil {
		return w.explain(err)
	}
	return w.explain(w.events.Sync())
}

// encodePending takes a block at a time, since a record takes 8 KB in goavro's form.
func (w *Writer) encodePending() (err error) {
	job := describe(w.plan.Job)
	for block := range slices.Chunk(w.pending, blockRecords) {
		var events, details []any
		for _, r := range block {
			details = append(details, encodeDetail(r, job))
			if event := w.encoder.encode(r); event != nil {
				events = append(events, event)
			}
		}
		err = cmp.Or(err, w.details.append(details), w.events.append(events))
	}
	w.pending = nil
	return err
}

// Mend writes again whatever has failed, or has broken while it lay idle.
func (w *Writer) Mend() error {
	if err := w.Append(nil); err != nil {
		return err
	}
	for _, f := range []*avroFile{w.details, w.events, w.usage} {
		if f == nil {
			continue
		}
		if err := f.Mend(); err != nil {
			return w.explain(err)
		}
	}
	return nil
}

// Close ends the files, and then gives the event file its final name.
func (w *Writer) Close(state string, finished time.Time) error {
	if w.events == nil {
		if err := w.Append(nil); err != nil {
			return err
		}
	}
	var all errgroup.Group
	all.Go(w.config.Close)
	for _, f := range []*avroFile{w.events, w.details, w.usage} {
		if f != nil {
			all.Go(f.Close)
		}
	}
	err := all.Wait()
	if err == nil {
		err = w.rename(state, finished)
	}
	if err != nil {
		return w.explain(err)
	}
	return w.claim.RemoveAll()
}

func (w *Writer) rename(state string, finished time.Time) error {
	to := w.name
	if to.state, to.finished = state, finished; to.String() == w.name.String() {
		return nil
	}
	if _, err := w.claim.Stat(); err != nil {
		return err
	}
	if err := w.dir.Join(w.name.String()).RenameTo(w.dir.Join(to.String())); err != nil {
		_ = w.adoptEventFile() // for the next try: it may have been renamed all the same
		return err
	}
	w.name = to
	return nil
}

// explain finds out whether a failure is for good.
func (w *Writer) explain(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := w.claim.Stat(); errors.Is(err, fs.ErrNotExist) {
			return ErrReplaced
		}
	}
	return err
}

// Seal gives a job's event file its final name if the job's master could not, as after a crash.
func Seal(dir store.Path, state string, finished time.Time) error {
	entries, _ := dir.ReadDir(".") // the next listing reports it
	for _, entry := range entries {
		if _, ok := claimant(entry); ok {
			_ = dir.Join(entry.Name()).RemoveAll() // readers pass over one that stays
		}
	}
	path, name, err := newestEventFile(dir)
	if err != nil || name.state != "" {
		return err
	}
	name.state, name.finished = state, finished
	return dir.Join(path).RenameTo(dir.Join(name.String()))
}
