// Package history writes and reads job history in TonY's folder layout and Avro schema. What that
// schema cannot hold goes in side files. docs/history.md describes them all.
package history

import (
	"errors"
	"io/fs"
	"time"

	"tony/internal/api"
)

// Read folds one job's folder, written by tony or by any version of TonY, into its status. The
// job may still be running. If a file is damaged, the job has what its name and earlier records say.
func Read(dir fs.FS) (Job, error) {
	job, err := readOnce(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return readOnce(dir) // the job's end renames the file
	}
	return job, err
}

func readOnce(dir fs.FS) (Job, error) {
	path, name, err := newestEventFile(dir)
	if err != nil {
		return Job{}, err
	}
	f := newFolder(name.id, name.user, name.started)
	err = readRecords(dir, detailsFile, f.applyDetail)
	byTonY := errors.Is(err, fs.ErrNotExist)
	if byTonY {
		err = readRecords(dir, path, f.applyEvent)
	}
	if f.job.Name == "" {
		f.describeFromConfig(dir, byTonY)
	}
	if name.state != "" {
		f.job.End(name.state, name.finished)
	}
	return f.job, err
}

// Fold gives what Read would, from the records that a running job's master has made so far.
func Fold(plan api.Plan, started time.Time, records []api.Record) Job {
	f := newFolder(plan.ID, plan.User, started)
	f.describe(describe(plan.Job))
	for _, r := range records {
		if f.apply(r); r.Kind == api.JobEnded {
			f.job.End(r.Status, r.Time)
		}
	}
	return f.job
}
