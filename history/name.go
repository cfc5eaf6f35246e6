package history

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"tony/internal/lazyregexp"
)

const (
	configFile = "tony-final.xml"
	// These names must not contain "jhist", or TonY's portal would take them for the event file.
	detailsFile = "details-v1.avro"
	usageFile   = "usage-v1.avro"
)

// ErrNoHistory means that a folder holds no event file.
var ErrNoHistory = errors.New("no history file")

// fileName is what the name of TonY's event file says of a job.
type fileName struct {
	id      string
	user    string
	started time.Time
	// finished and state are zero while the job runs.
	finished time.Time
	state    string
}

// A user's name may hold dashes and dots, so it is whatever the fixed parts leave.
var (
	runningName  = lazyregexp.New(`^(application_\d+_\d+)-(\d{1,18})-(.+)\.jhist\.inprogress$`)
	finishedName = lazyregexp.New(`^(application_\d+_\d+)-(\d{1,18})-(\d{1,18})-(.+)-([A-Z]+)\.jhist$`)
)

// IsID reports whether text is an application id, and so the name of a job's folder.
func IsID(text string) bool {
	rest, ok := strings.CutPrefix(text, "application_")
	cluster, sequence, _ := strings.Cut(rest, "_")
	isNumber := func(s string) bool { return s != "" && len(s) <= 18 && strings.Trim(s, "0123456789") == "" }
	return ok && isNumber(cluster) && isNumber(sequence)
}

// HasDetails reports whether a folder with these entries is tony's, and not TonY's.
func HasDetails(entries []fs.DirEntry) bool {
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == detailsFile })
}

func parseFileName(name string) (fileName, bool) {
	millis := func(digits string) time.Time {
		n, _ := strconv.ParseInt(digits, 10, 64) // 18 digits always fit
		return time.UnixMilli(n)
	}
	if m := finishedName.FindStringSubmatch(name); m != nil {
		return fileName{id: m[1], started: millis(m[2]), finished: millis(m[3]), user: m[4], state: m[5]}, true
	}
	if m := runningName.FindStringSubmatch(name); m != nil {
		return fileName{id: m[1], started: millis(m[2]), user: m[3]}, true
	}
	return fileName{}, false
}

func (n fileName) String() string {
	if n.state == "" {
		return fmt.Sprintf("%s-%d-%s.jhist.inprogress", n.id, n.started.UnixMilli(), n.user)
	}
	return fmt.Sprintf("%s-%d-%d-%s-%s.jhist", n.id, n.started.UnixMilli(), n.finished.UnixMilli(), n.user, n.state)
}

// newestEventFile picks the last attempt's file, as TonY does.
func newestEventFile(dir fs.FS) (path string, newest fileName, err error) {
	entries, err := fs.ReadDir(dir, ".")
	if err != nil {
		return "", fileName{}, err // a part of the list may lack the newest
	}
	for _, entry := range entries {
		if name, ok := parseFileName(entry.Name()); ok && (path == "" || name.supersedes(newest)) {
			path, newest = entry.Name(), name
		}
	}
	if path == "" {
		return "", fileName{}, ErrNoHistory
	}
	return path, newest, nil
}

// supersedes prefers the final name, since a rename in a bucket shows both for a moment.
func (n fileName) supersedes(other fileName) bool {
	return n.started.After(other.started) || (n.started.Equal(other.started) && n.state != "" && other.state == "")
}
