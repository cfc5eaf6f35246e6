package joblogs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"tony/internal/hadoopauth"
	"tony/internal/watch"
	"tony/yarnrpc"
)

const (
	// uploadWait is how long after a job's end a caller waits for logs that its node does not give.
	uploadWait = 20 * time.Second
	// A node that does not answer is not called again, for each of its containers, within silenceLife.
	silenceLife = 10 * time.Second
	maxSilent   = 10_000
)

// errUnlisted means that the ResourceManager has no live node on the container's host.
var errUnlisted = failure(errAbsent, "no such node")

// cluster prefers aggregated logs, which are final, and need no way through to the nodes.
type cluster struct {
	aggregated *aggregated
	manager    *manager
	silent     *cache[string, error]
}

// query holds the arguments of [Logs.Open].
type query struct {
	Container
	name   string
	offset int64
}

func (k *cluster) close() { k.manager.rpc.Close() }

func (k *cluster) open(ctx context.Context, c Container, name string, offset int64) (*File, error) {
	if err := checkOwner(c.Owner); err != nil {
		return nil, err
	}
	return watch.Abandonable(ctx, func() (*File, error) { return k.find(ctx, query{c, name, offset}) }, func(file *File) { _ = file.Close() })
}

func (k *cluster) find(ctx context.Context, q query) (*File, error) {
	file, stored := k.aggregated.open(ctx, q, false, false)
	if stored == nil || errors.Is(stored, fs.ErrNotExist) {
		return file, stored
	}
	nodes, live := k.locate(ctx, &q.Container)
	if live == nil {
		file, live = k.fromNodes(ctx, q, nodes)
	}
	if live == nil || errors.Is(live, errNotTheirs) {
		return file, live
	}
	// A node deletes its copy only once the upload is whole. So if it no longer has one, a second
	// look settles the matter, and only a caller that the node does not serve has to wait.
	var job yarnrpc.Report
	var jobErr error
	for began, asked := time.Now(), false; ; asked = true {
		file, stored = k.aggregated.open(ctx, q, true, len(nodes) == 0)
		switch {
		case stored == nil || errors.Is(stored, fs.ErrNotExist):
			return file, stored
		case errors.Is(live, fs.ErrNotExist):
			return nil, live
		case !asked:
			job, jobErr = k.manager.report(ctx, q.Job)
		}
		expected := errors.Is(stored, errUploading) || (errors.Is(stored, errAbsent) && !errors.Is(live, errAbsent))
		if !expected || k.aggregated.hadoop.LogDir == "" || max(time.Since(job.Finished), time.Since(began)) > uploadWait {
			return nil, k.explain(q.Container, stored, live, job, jobErr)
		}
		if err := watch.Sleep(ctx, 5*watch.PollPause(time.Since(began))); err != nil {
			return nil, err
		}
	}
}

// locate also corrects the host of a master, which history may lack, or spell as YARN does not.
func (k *cluster) locate(ctx context.Context, c *Container) ([]node, error) {
	nodes, err := k.manager.nodesOn(ctx, c.Host)
	if len(nodes) == 0 && err == nil && (c.Host == "" || isFirst(*c)) {
		masters, _ := k.manager.containers(ctx, c.Job, c.Owner) // it may have forgotten the job
		if i := slices.IndexFunc(masters, func(master Container) bool { return master.ID == c.ID && master.Host != "" }); i >= 0 {
			c.Host = masters[i].Host
			nodes, err = k.manager.nodesOn(ctx, c.Host)
		}
	}
	if len(nodes) == 0 {
		return nil, cmp.Or(err, errUnlisted)
	}
	return nodes, nil
}

func (k *cluster) fromNodes(ctx context.Context, q query, nodes []node) (_ *File, err error) {
	for _, n := range nodes {
		failed, silent := k.silent.get(n.url)
		if !silent {
			var file *File
			if file, failed = n.open(ctx, q); failed == nil {
				return file, nil
			}
			if errors.Is(failed, hadoopauth.ErrNoAnswer) && ctx.Err() == nil {
				k.silent.put(n.url, failed, 1)
			}
		}
		if err == nil || errors.Is(err, errAbsent) {
			err = failed
		}
	}
	return nil, err
}

// explain makes one error of what each source said.
func (k *cluster) explain(c Container, stored, live error, job yarnrpc.Report, jobErr error) error {
	dir, running := k.aggregated.hadoop.LogDir, jobErr == nil && job.Finished.IsZero()
	gone := func(format string, args ...any) error {
		return failure(ErrGone, "the logs of %s %s", c.ID, fmt.Sprintf(format, args...))
	}
	switch {
	case jobErr == nil && job.User != c.Owner:
		return failure(errNotTheirs, "%s is not a job of %q", c.Job, c.Owner)
	case !errors.Is(stored, errAbsent) && (!running || errors.Is(live, errAbsent)):
		return stored
	case errors.Is(stored, errUploading) && !running:
		return gone("are still being uploaded, or their upload broke off: %v; try again in a while", stored)
	case !errors.Is(live, errAbsent) && dir != "" && (running || time.Since(job.Finished) < time.Hour):
		return fmt.Errorf("the logs of %s are still on their node: %w; they reach %s after the job's end", c.ID, live, dir)
	case !errors.Is(live, errAbsent) && (dir == "" || !errors.Is(jobErr, yarnrpc.ErrNotFound)):
		return fmt.Errorf("the logs of %s are not aggregated, and their node did not give them: %w", c.ID, live)
	case errors.Is(live, errUnlisted) && (running || dir == ""):
		return gone("are not aggregated, and the ResourceManager lists no live node on their host, %.100q", c.Host)
	case running:
		return gone("are not on its node: it has not started yet, or never did")
	case dir == "":
		return gone("are gone, if it ever started: its node keeps them only for yarn.nodemanager.log.retain-seconds, 3 hours by default; to keep logs, have yarn.log-aggregation-enable turned on")
	}
	return gone("are neither in %s nor to be had from its node: it never started, its node failed to upload them, or they are older than yarn.log-aggregation.retain-seconds", dir)
}

func (k *cluster) containers(ctx context.Context, job, owner string) ([]Container, error) {
	if err := checkOwner(owner); err != nil {
		return nil, err
	}
	return watch.Abandonable(ctx, func() ([]Container, error) {
		found, stored := k.aggregated.containers(ctx, job, owner)
		if stored == nil && slices.ContainsFunc(found, isFirst) {
			return inOrder(found), nil
		}
		report, err := k.manager.report(ctx, job)
		if err == nil && report.User != owner {
			return nil, failure(errNotTheirs, "%s is not a job of %q", job, owner)
		} else if err == nil {
			var known []Container
			known, err = k.manager.containers(ctx, job, owner)
			found = append(found, known...)
		}
		switch {
		case len(found) > 0:
			return inOrder(found), nil
		case stored != nil && !errors.Is(stored, errAbsent):
			return nil, stored
		case errors.Is(err, yarnrpc.ErrNotFound):
			return nil, failure(ErrGone, "%s has no aggregated logs as a job of %s, and the ResourceManager does not know it; check the id", job, owner)
		case errors.Is(err, yarnrpc.ErrDenied):
			return nil, failure(fs.ErrPermission, "%v", err)
		case err != nil:
			return nil, err
		}
		return nil, failure(ErrGone, "%s has no logs: its master has not been given a container, or %s may not view the job", job, k.manager.identity.User)
	}, nil)
}

func (k *cluster) fileNames(ctx context.Context, c Container) []string {
	names, _ := watch.Abandonable(ctx, func() ([]string, error) {
		if names := k.aggregated.fileNames(ctx, c); len(names) > 0 {
			return names, nil
		}
		var names []string
		nodes, err := k.manager.nodesOn(ctx, c.Host)
		for _, n := range nodes {
			if _, silent := k.silent.get(n.url); silent {
				continue
			}
			own, failed := n.fileNames(ctx, c.ID)
			if names = append(names, own...); errors.Is(failed, hadoopauth.ErrNoAnswer) && ctx.Err() == nil {
				k.silent.put(n.url, failed, 1)
			}
		}
		return names, err
	}, nil)
	return names
}
