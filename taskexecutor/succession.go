package taskexecutor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"time"

	"tony/internal/api"
	"tony/internal/checkpoint"
	"tony/internal/ipc"
	"tony/internal/process"
	"tony/internal/store"
	"tony/internal/watch"
)

// A look gets half the lease, so that another fits in, within these bounds. The lower lets it get past a dead NameNode.
const minLookLimit, maxLookLimit = 8 * time.Second, 30 * time.Second

// watchFolder stands in for the master whenever that does not answer. It returns [checkpoint.ErrJobOver], or when linked ends.
func (e *executor) watchFolder(linked context.Context) error {
	var folder *jobFolder
	defer func() { folder.close() }()
	interval := max(e.ticket.Succession.LookInterval, time.Millisecond)
	for {
		if trouble, _ := e.trouble.Get(); trouble.master == nil && folder != nil {
			folder.close() // the tokens may be others by the next time
			folder = nil
			process.ShedMemory()
		}
		if e.trouble.Wait(linked, func(t trouble) bool { return t.master != nil }); linked.Err() != nil {
			return linked.Err()
		}
		if folder == nil {
			folder = &jobFolder{uri: e.ticket.Succession.Folder, stores: e.openStores(ipc.Patience{})}
		}
		// The report is taken first, since a checkpoint says nothing of an epoch that began after it was read.
		report, _ := e.report.Get()
		began := e.tenure.now()
		saved, err := folder.read(linked, min(max(e.ticket.HeartbeatDeadline/2, minLookLimit), maxLookLimit))
		switch {
		case errors.Is(err, checkpoint.ErrJobOver) || linked.Err() != nil:
			return cmp.Or(err, linked.Err())
		case err != nil:
			folder.close()
			folder, err = nil, fmt.Errorf("the job's folder cannot be read: %w", err)
		default:
			err = e.heed(linked, saved, report, began)
		}
		e.trouble.Update(func(t *trouble) {
			if err != nil && t.folder == nil {
				slog.Warn("there is no application master, and the lease cannot be renewed", "error", err)
			}
			t.folder = err
		})
		_ = watch.Sleep(linked, began+interval*3/4+rand.N(interval/2)-e.tenure.now())
	}
}

// heed acts on the checkpoint that a look found.
func (e *executor) heed(linked context.Context, saved api.Checkpoint, report api.Report, began instant) error {
	allowed := saved.Allows(report.Task, report.Epoch)
	if !allowed && report.Phase == api.Running {
		e.obey(api.Order{Epoch: report.Epoch, Action: api.Stop})
	}
	if old, _ := e.master.Get(); saved.Master > old.number && saved.Address != "" {
		slog.Info("found a new application master", "number", saved.Master, "address", saved.Address)
		access := old.access
		access.Address = saved.Address
		e.master.Set(e.newMaster(linked, saved.Master, access))
		old.depose()
		e.tenure.update((*lease).redirected)
	}
	// With neither a master nor a NodeManager, nobody could ever end this container.
	node, err := (&net.Dialer{Timeout: dialLimit}).DialContext(linked, "tcp", net.JoinHostPort(nodeHost(), os.Getenv("NM_PORT")))
	if err != nil {
		return fmt.Errorf("the NodeManager is gone too: %w", err)
	}
	_ = node.Close()
	e.tenure.update(func(l *lease, now instant) { l.looked(began, now, allowed) })
	return nil
}

// jobFolder keeps its connection from one look to the next, so that most cost the NameNode one listing.
type jobFolder struct {
	uri    string
	stores *store.Stores
	reader checkpoint.Reader
}

// read abandons a call that blocks. After any error, the folder is only good for closing.
func (f *jobFolder) read(ctx context.Context, limit time.Duration) (api.Checkpoint, error) {
	var saved api.Checkpoint
	done := make(chan error, 1)
	go func() {
		var err error
		if f.reader.Dir == nil {
			f.reader.Dir, err = f.stores.Resolve(f.uri)
		}
		if err == nil {
			saved, _, err = f.reader.Read() // a file that it passes over is a save that no master has acted on
		}
		done <- err
	}()
	select {
	case err := <-done:
		return saved, err
	case <-time.After(limit):
		return api.Checkpoint{}, fmt.Errorf("no answer within %s", limit)
	case <-ctx.Done():
		return api.Checkpoint{}, ctx.Err()
	}
}

func (f *jobFolder) close() {
	if f != nil {
		go f.stores.Close() // it can block as long as any other call
	}
}
