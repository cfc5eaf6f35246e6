package portal

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"sync/atomic"
	"time"

	"tony/internal/api"
	"tony/internal/localjob"
	"tony/yarnrpc"
)

const (
	callLimit = 8 * time.Second
	// outagePause spares each job and each page the wait for a ResourceManager that has just failed to answer.
	outagePause = 15 * time.Second
)

var (
	errForgotten = errors.New("the cluster does not know the job")
	errOutage    = errors.New("the ResourceManager did not answer a moment ago")
)

// standing is what the cluster says of a job, which no user can forge.
type standing struct {
	user, trackingURL string
	// state and finished are zero until the job has ended.
	state       string
	finished    time.Time
	diagnostics string
}

func (s standing) ended() bool { return s.state != "" }

// registry asks about one job. Any error but errForgotten means that the job may be running.
type registry func(ctx context.Context, id string) (standing, error)

func resourceManager(client *yarnrpc.Client) registry {
	var quietUntil atomic.Int64
	return func(ctx context.Context, id string) (standing, error) {
		parsed, err := yarnrpc.ParseApplicationID(id)
		if err != nil {
			return standing{}, errForgotten
		}
		if time.Now().UnixMilli() < quietUntil.Load() {
			return standing{}, errOutage
		}
		limited, cancel := context.WithTimeout(ctx, callLimit)
		defer cancel()
		report, err := client.Report(limited, parsed)
		switch {
		case errors.Is(err, yarnrpc.ErrNotFound):
			return standing{}, errForgotten
		case ctx.Err() == nil && (errors.Is(err, yarnrpc.ErrUnavailable) || limited.Err() != nil):
			quietUntil.Store(time.Now().Add(outagePause).UnixMilli())
		}
		return standingOf(report), err
	}
}

func standingOf(r yarnrpc.Report) standing {
	s := standing{user: r.User, trackingURL: r.TrackingURL, finished: r.Finished}
	if r.Diagnostics != "N/A" { // all that YARN tells one who may not view the job
		s.diagnostics, _ = api.SplitDiagnostics(r.Diagnostics)
	}
	switch {
	case r.State == api.StateKilled || r.State == api.StateFailed:
		s.state = r.State
	case r.State != api.StateFinished:
	case r.FinalStatus == api.StateSucceeded || r.FinalStatus == api.StateKilled:
		s.state = r.FinalStatus
	default:
		s.state = api.StateFailed
	}
	return s
}

func localJobs(dir string) registry {
	return func(_ context.Context, id string) (standing, error) {
		r, err := localjob.Read(filepath.Join(dir, id))
		if errors.Is(err, fs.ErrNotExist) {
			return standing{}, errForgotten
		}
		s := standing{user: r.User, finished: r.Finished}
		if s.diagnostics, _ = api.SplitDiagnostics(r.Diagnostics); !r.Finished.IsZero() {
			s.state = r.State
		}
		return s, err
	}
}
