// Package portal serves the history of jobs as pages and JSON, and moves and deletes old history as
// TonY's portal does. docs/history.md describes it.
package portal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"golang.org/x/sync/semaphore"

	"tony/conf"
	"tony/internal/store"
)

// Options are what [Run] needs apart from the configuration.
type Options struct {
	// Local selects this machine's jobs, and not those of the cluster that the environment names.
	Local bool
	// Log gets each line for the operator, and Listening each address once it takes calls. Both must be set.
	Log       func(format string, args ...any)
	Listening func(url string)
}

type portal struct {
	cluster
	config conf.Portal
	log    func(format string, args ...any)

	root, intermediate, finished store.Path
	// shelves are where a scan begins. Only keep uses them.
	shelves []*shelf
	index   *index
	// room is for one large job at a time.
	room *semaphore.Weighted

	authenticate authenticator
	groups       groupCache
	stats        stats
	logged       recent
}

// Run serves until ctx ends, and then returns nil.
func Run(ctx context.Context, config conf.Portal, options Options) error {
	c, err := openCluster(ctx, config, options.Local)
	if err != nil {
		return err
	}
	defer c.close()
	// Nothing else ends a call that waits for a NameNode.
	starting := context.AfterFunc(ctx, func() { _ = c.stores.Close() })
	p, err := newPortal(config, c, options.Log)
	if !starting() {
		return nil
	}
	if err != nil {
		return err
	}
	return p.serve(ctx, options.Listening)
}

func newPortal(config conf.Portal, c cluster, log func(string, ...any)) (_ *portal, err error) {
	p := &portal{cluster: c, config: config, log: log, index: newIndex(), room: semaphore.NewWeighted(1)}
	switch config.Authentication {
	case conf.AuthenticationSPNEGO:
		p.authenticate, err = bySPNEGO(config.SPNEGOKeytab, c.security)
	case conf.AuthenticationProxy:
		p.authenticate = byProxy(config.Proxies, config.ProxyHeader)
	default:
		p.authenticate = byOwnCall(c.user)
	}
	if err != nil {
		return nil, err
	}
	return p, p.findFolders()
}

func (p *portal) findFolders() (err error) {
	if p.root, err = p.stores.Resolve(cmp.Or(p.config.Location, p.home+"/history")); err != nil {
		return err
	}
	p.intermediate, p.finished = p.root.Join("intermediate"), p.root.Join("finished")
	for folder, location := range map[*store.Path]string{&p.intermediate: p.config.Intermediate, &p.finished: p.config.Finished} {
		if location != "" {
			if *folder, err = p.stores.Resolve(location); err != nil {
				return err
			}
		}
	}
	if p.intermediate.Holds(p.finished.URI()) || p.finished.Holds(p.intermediate.URI()) {
		return fmt.Errorf("tony.history.intermediate, %s, and tony.history.finished, %s, overlap; give each a folder of its own", p.intermediate.URI(), p.finished.URI())
	}
	if p.config.Moves && p.intermediate.Prefix != p.finished.Prefix {
		return fmt.Errorf("jobs cannot be moved from %s to %s; put tony.history.intermediate and tony.history.finished on one file system", p.intermediate.URI(), p.finished.URI())
	}
	if written := p.root.Join("intermediate"); p.config.Location != "" && written != p.intermediate {
		p.log("warning: jobs write to %s, and tony.history.intermediate is %s; leave that key out, or make the two agree", written.URI(), p.intermediate.URI())
	}
	for _, path := range []store.Path{p.intermediate, p.finished} {
		if !p.config.Browses || !p.root.Holds(path.URI()) {
			p.shelves = append(p.shelves, &shelf{path: path})
		}
	}
	if !p.config.Browses {
		return nil
	}
	p.shelves = append(p.shelves, &shelf{path: p.root})
	info, err := p.root.Stat()
	if errors.Is(err, fs.ErrNotExist) || (err == nil && !info.IsDir()) {
		return fmt.Errorf("there is no folder %s; check --history, and write file:///PATH or pass --local for one on this machine", p.root.URI())
	}
	return err
}

// describe tells the operator what will happen to the history, before it does.
func (p *portal) describe() {
	switch c := p.config; {
	case c.Purges:
		p.log("moving finished jobs from %s to %s, and deleting them after %s; --read-only stops both", p.intermediate.URI(), p.finished.URI(), inDays(c.Retention))
	case c.Moves:
		p.log("moving finished jobs from %s to %s; none is deleted until you set tony.history.retention-sec", p.intermediate.URI(), p.finished.URI())
	default:
		p.log("showing %s; no job is moved or deleted", p.root.URI())
	}
}

func inDays(d time.Duration) string {
	const day = 24 * time.Hour
	if d%day != 0 {
		return d.String()
	}
	return conf.Plural(int(d/day), "day")
}
