// Package page is the HTML of the portal and of the application master's live page.
//
// Every link is relative, so both work under any prefix. The portal's pages link to these routes:
//
//	/            ServeList
//	/usage       ServeUsage
//	/jobs/APP    Job.ServeOverview
//	/logs/APP    Job.ServeLogs
//	/config/APP  Job.ServeConfig
//	/assets/FILE ServeAsset
//
// A master serves [Live] instead.
package page

import (
	"context"
	"io"

	"tony/conf"
	"tony/history"
)

// StateLost is the state of a job whose master died without recording a result.
const StateLost = "LOST"

// Job is one job, as one viewer may see it.
type Job struct {
	history.Job
	Source Source
	// Withheld, if set, tells the viewer why they may not see logs, configuration, progress, reasons, or a
	// failure's cause and stderr. The pages then leave all of those out, and call only Source.Series.
	Withheld error
	// Notes head the page: that the master died, that a file is damaged, what the job waits for.
	Notes []string
	// Progress is the master's latest lines about the job, oldest first.
	Progress []string
	// YARNURL, LiveURL and PortalURL are this job's other pages. Each may be empty.
	YARNURL, LiveURL, PortalURL string
}

// Source has the parts of a job that only some pages need. A viewer sees the text of its errors.
type Source interface {
	Series(ctx context.Context) ([]history.Series, error)
	// Config returns properties whose secrets are masked.
	Config(ctx context.Context) ([]conf.Property, error)
	// Log opens a file of a container that the job's history names. A negative offset counts from the
	// end. The error matches [io/fs.ErrNotExist] if the container has logs, but not this one.
	Log(ctx context.Context, container, host, name string, offset int64) (*Log, error)
}

// Log holds a file's bytes from Offset to Size.
type Log struct {
	io.ReadCloser
	Offset, Size int64
}
