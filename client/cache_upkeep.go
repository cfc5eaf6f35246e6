package client

import (
	"context"
	"sync"
	"time"

	"tony/internal/stage"
	"tony/internal/store"
)

// upkeepGrace is how long after its start a submission's prune may keep a client from closing. A bucket takes many more calls, and slower ones.
const upkeepGrace, bucketUpkeepGrace = 500 * time.Millisecond, 5 * time.Second

// claimInputs begins to make the job's folder, and to keep its inputs from being pruned.
func (s *Submission) claimInputs(ctx context.Context, dir store.Path) (claim *stage.Claim) {
	var uris []string
	for _, in := range s.inputs.all {
		uris = append(uris, in.entry.Path.URI())
		for _, file := range in.files { // a user may name a file in the cache
			if s.cache.Dir.Holds(file.URI) {
				uris = append(uris, file.URI)
			}
		}
	}
	s.cache, claim = s.cache.Claim(ctx, s.ID, uris, func() error { return makeJobDir(dir) })
	return claim
}

// upkeep is a cluster's automatic prune, of which one runs at a time.
type upkeep struct {
	mu sync.Mutex
	// running is nil before the first.
	running  context.Context
	cancel   context.CancelFunc
	deadline time.Time
}

// start prunes the cache in the background, if that is due. Nobody hears of a failure: tony cache prune would show it.
func (u *upkeep) start(c *Cluster, expiry time.Duration) {
	keeper, _, err := c.cacheKeeper()
	u.mu.Lock()
	defer u.mu.Unlock()
	if err != nil || (u.running != nil && u.running.Err() == nil) {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	if u.running, u.cancel, u.deadline = ctx, cancel, time.Now().Add(upkeepGrace); keeper.JobsDir.InBucket() {
		u.deadline = time.Now().Add(bucketUpkeepGrace)
	}
	go func() {
		defer cancel()
		if keeper.Cache.PruneDue() {
			_, _ = keeper.Prune(ctx, stage.PruneOptions{Unused: unusedFor(expiry)})
		}
	}()
}

// finish abandons a prune that has had its grace. A later submission takes up what is left.
func (u *upkeep) finish() {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.running != nil {
		defer time.AfterFunc(time.Until(u.deadline), u.cancel).Stop()
		<-u.running.Done()
	}
}
