package history

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"
	"time"

	"tony/internal/api"
	"tony/internal/store"
)

// Each master writes by way of a folder of its own, which its successor removes. That shuts out one that is still alive.
const claimPrefix = ".master-"

// ErrReplaced means that a job's history is no longer this master's to write.
var ErrReplaced = errors.New("a later application master has taken the history over, or its folder was removed")

// Past is what a job's earlier masters have recorded.
type Past struct {
	// Started is when the first began, as far as is known.
	Started time.Time
	// Records lacks the job's end. That is End, if a master died after it had recorded one.
	Records []api.Record
	End     *api.Record
	Series  []Series
	// Damage says why some of it is lost for good.
	Damage error
}

// Claim makes a job's folder that of the master with the given number, and reads it. Until the
// Writer is given that past again, with what follows, the files stay as they are.
func Claim(dir store.Path, plan api.Plan, master int, started time.Time) (*Writer, Past, error) {
	w := &Writer{dir: dir, claim: dir.Join(claimPrefix + strconv.Itoa(master)), plan: plan}
	// In one call, HDFS would give the job's folder the mode of the one above it.
	if err := dir.MkdirAll(dirMode); err != nil {
		return nil, Past{}, err
	}
	if err := w.claim.MkdirAll(dirMode); err != nil {
		return nil, Past{}, err
	}
	past, err := w.takeOver(master, started)
	if errors.Is(err, ErrReplaced) {
		_ = w.claim.RemoveAll() // the later master does too
	}
	if err != nil {
		return nil, Past{}, err
	}
	w.encoder = eventEncoder{plan.Job.TaskCount(), plannedFolder(plan, past.Started)}
	return w, past, nil
}

func (w *Writer) takeOver(master int, started time.Time) (past Past, err error) {
	entries, err := w.dir.ReadDir(".")
	if err != nil {
		return past, err
	}
	for _, entry := range entries {
		if other, ok := claimant(entry); ok && other > master {
			return past, ErrReplaced
		} else if ok && other < master {
			err = errors.Join(err, w.dir.Join(entry.Name()).RemoveAll())
		}
	}
	w.name, past.Started = fileName{id: w.plan.ID, user: w.plan.User, started: started}, started
	if err != nil || len(entries) == 1 {
		return past, err
	}
	if past, err = readPast(w.dir); err != nil {
		return past, err
	}
	for _, r := range past.Records {
		if r.Master > master {
			return past, ErrReplaced
		}
	}
	w.name.started = cmp.Or(past.Started, started)
	if err = w.adoptEventFile(); errors.Is(err, ErrNoHistory) {
		err = nil
	}
	past.Started = w.name.started
	return past, err
}

func claimant(entry fs.DirEntry) (master int, ok bool) {
	digits, ok := strings.CutPrefix(entry.Name(), claimPrefix)
	master, err := strconv.Atoi(digits)
	return master, ok && err == nil
}

// adoptEventFile goes on under the name that readers go by. A rename in a bucket can leave a second one.
func (w *Writer) adoptEventFile() error {
	path, name, err := newestEventFile(w.dir)
	if err != nil {
		return err
	}
	w.name = name
	entries, err := w.dir.ReadDir(".")
	for _, entry := range entries {
		if _, ok := parseFileName(entry.Name()); ok && entry.Name() != path {
			err = errors.Join(err, w.dir.Join(entry.Name()).RemoveAll())
		}
	}
	return err
}

// readPast fails only if another try could give more.
func readPast(dir store.Path) (past Past, err error) {
	details, detailsErr := readWhole(dir, detailsFile)
	usage, usageErr := readWhole(dir, usageFile)
	if err := cmp.Or(detailsErr, usageErr); err != nil {
		return past, err
	}
	_, detailsErr = decodeRecords(&ration{}, detailsFile, bytes.NewReader(details), func(detail record) {
		r := decodeDetail(detail)
		if past.Started = cmp.Or(past.Started, r.Time); r.Kind == api.JobEnded {
			past.End = &r
		} else {
			past.Records = append(past.Records, r)
		}
	})
	var series seriesFolder
	_, usageErr = decodeRecords(&ration{}, usageFile, bytes.NewReader(usage), series.add)
	past.Series, past.Damage = series.all, cmp.Or(detailsErr, usageErr)
	return past, nil
}

// readWhole gives nothing for a file that is absent.
func readWhole(dir store.Path, name string) (data []byte, err error) {
	file, err := dir.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err == nil {
		defer file.Close()
		data, err = io.ReadAll(io.LimitReader(file, maxFileBytes))
	}
	if err != nil {
		_ = dir.Join(name).RecoverLease() // the next try tells whether it helped
		return nil, fmt.Errorf("read %s: %w", name, err)
	}
	return data, nil
}
