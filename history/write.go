package history

import (
	"cmp"
	"io/fs"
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

// Writer records one job for its application master. It is not safe for concurrent use.
type Writer struct {
	dir     store.Path
	name    fileName
	job     description
	encoder eventEncoder
	events  *avroFile
	details *avroFile
	// usage is nil until there is something for it.
	usage *avroFile
}

// Create starts a job's history in dir.
func Create(dir store.Path, plan api.Plan, started time.Time) (*Writer, error) {
	w := &Writer{
		dir:     dir,
		name:    fileName{id: plan.ID, user: plan.User, started: started},
		job:     describe(plan.Job),
		encoder: eventEncoder{id: plan.ID, tasks: plan.Job.TaskCount()},
	}
	err := dir.MkdirAll(dirMode)
	if err == nil {
		err = dir.Join(configFile).WriteFile(conf.MarshalXML(plan.Job.Properties), fileMode)
	}
	if err == nil {
		w.details, err = createAvroFile(dir.Join(detailsFile), detailsSchema)
	}
	if err != nil {
		return nil, err
	}
	if w.events, err = createAvroFile(dir.Join(w.name.String()), eventsSchema); err != nil {
		return nil, cmp.Or(err, w.details.file.Close())
	}
	return w, nil
}

// Append writes records. When it returns, any reader sees them.
func (w *Writer) Append(records []api.Record) error {
	var events, details []any
	for _, r := range records {
		details = append(details, encodeDetail(r, w.job))
		if event := w.encoder.encode(r); event != nil {
			events = append(events, event)
		}
	}
	var both errgroup.Group
	both.Go(func() error { return w.events.append(events) })
	both.Go(func() error { return w.details.append(details) })
	return both.Wait()
}

// Close ends the files, and gives the event file its final name even if writing has failed.
func (w *Writer) Close(state string, finished time.Time) error {
	var all errgroup.Group
	for _, f := range []*avroFile{w.events, w.details, w.usage} {
		if f != nil {
			all.Go(f.file.Close)
		}
	}
	return cmp.Or(all.Wait(), seal(w.dir, w.name, state, finished))
}

// Seal gives a job's event file its final name if the job's master could not, as after a crash.
func Seal(dir store.Path, state string, finished time.Time) error {
	_, name, err := newestEventFile(dir)
	if err != nil || name.state != "" {
		return err
	}
	return seal(dir, name, state, finished)
}

func seal(dir store.Path, running fileName, state string, finished time.Time) error {
	final := running
	final.state, final.finished = state, finished
	return dir.Join(running.String()).RenameTo(dir.Join(final.String()))
}
