package client

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"tony/conf"
	"tony/internal/stage"
	"tony/internal/store"
)

// Cache describes the caller's staging cache.
type Cache struct {
	Dir string `json:"dir"`
	// Entries has the most recently used first.
	Entries []CacheEntry `json:"entries"`
	// Bytes includes UnfinishedBytes, which are of uploads that are under way or whose clients were killed.
	Bytes           int64 `json:"bytes"`
	UnfinishedBytes int64 `json:"unfinishedBytes"`
	// Warnings say why entries may count as needed when they are not.
	Warnings []string `json:"warnings,omitempty"`
}

// CacheEntry is one staged file.
type CacheEntry struct {
	// Dir is the URI of its folder, which is named by the hash of its content.
	Dir  string `json:"dir"`
	Name string `json:"name"`
	// Bytes includes what local jobs have unpacked of it.
	Bytes int64 `json:"bytes"`
	// Environment is set for a Python environment.
	Environment bool `json:"environment"`
	// LastUse is when a job was last submitted with it.
	LastUse time.Time `json:"lastUse"`
	// NeededBy lists the jobs that are being submitted, are queued or run with it, or may.
	NeededBy []string `json:"neededBy"`
}

// PruneOptions says which entries to remove. The zero value is the rule that submissions apply, tony.staging.keep-days.
type PruneOptions struct {
	// OlderThan, if positive, takes the place of that rule, and All removes entries of any age.
	OlderThan time.Duration
	All       bool
	// DryRun changes nothing.
	DryRun bool
}

// Pruned tells what a prune removed or, in a dry run, would.
type Pruned struct {
	Removed []CacheEntry `json:"removed"`
	Bytes   int64        `json:"bytes"`
	// Needed counts the entries that were old enough, and stay for a job.
	Needed int `json:"needed"`
	// Leftovers are the URIs of the folders in which killed clients and jobs had left files.
	Leftovers []string `json:"leftovers"`
	Warnings  []string `json:"warnings,omitempty"`
}

// Cache lists what the caller has staged. It changes nothing.
func (c *Cluster) Cache(ctx context.Context) (Cache, error) {
	keeper, jobs, err := c.cacheKeeper()
	if err != nil {
		return Cache{}, err
	}
	listing, err := keeper.List(ctx)
	if err != nil {
		return Cache{}, fmt.Errorf("cannot list the cache: %w", err)
	}
	cache := Cache{Dir: keeper.Cache.Dir.URI(), UnfinishedBytes: listing.Unfinished, Warnings: jobs.warnings(listing.Opaque)}
	cache.Entries, cache.Bytes = cacheEntries(listing.Entries)
	cache.Bytes += listing.Unfinished
	return cache, nil
}

// PruneCache removes old entries, and what killed clients and jobs have left. It never removes an entry that a job
// needs, and is safe beside any number of submissions and other prunes. With an error, it tells what it had removed by then.
func (c *Cluster) PruneCache(ctx context.Context, options PruneOptions) (Pruned, error) {
	unused, err := c.pruningAge(options)
	if err != nil {
		return Pruned{}, err
	}
	keeper, jobs, err := c.cacheKeeper()
	if err != nil {
		return Pruned{}, err
	}
	var done stage.Pruned
	// A prune's records would make the user's folder, and make it private, where others may need to pass through to the history.
	if home := keeper.JobsDir.Join(".."); home.Nearest().Name == home.Name {
		done, err = keeper.Prune(ctx, stage.PruneOptions{Unused: unused, DryRun: options.DryRun, Measure: true})
		if store.IsFull(err) {
			err = fmt.Errorf("%w; a prune needs room for some empty folders, so first delete other files or, if none of your jobs is queued or runs, all of %s", err, keeper.Cache.Dir.URI())
		}
		if err != nil {
			err = fmt.Errorf("cannot prune the cache: %w", err)
		}
	}
	pruned := Pruned{Needed: len(done.Needed), Leftovers: []string{}, Warnings: jobs.warnings(done.Opaque)}
	pruned.Removed, pruned.Bytes = cacheEntries(done.Removed)
	for _, entry := range done.Written {
		pruned.Warnings = append(pruned.Warnings, entry.Dir.URI()+" stays, as a local task has written into it; take what you need, and prune with --all")
	}
	for _, path := range done.Leftovers {
		pruned.Leftovers = append(pruned.Leftovers, path.URI())
	}
	return pruned, err
}

func (c *Cluster) pruningAge(options PruneOptions) (time.Duration, error) {
	switch {
	case options.OlderThan < 0 || (options.All && options.OlderThan > 0):
		return 0, fmt.Errorf("cannot prune what is older than %s; give a positive age, or All, but not both", options.OlderThan)
	case options.All || options.OlderThan > 0:
		return options.OlderThan, nil
	}
	config, err := conf.Layer(c.hadoop, conf.Request{})
	if err != nil {
		return 0, err
	}
	expiry, err := config.CacheExpiry()
	return unusedFor(expiry), err
}

// unusedFor turns the key's zero, which keeps every entry, into an age that none reaches.
func unusedFor(expiry time.Duration) time.Duration {
	if expiry == 0 {
		return math.MaxInt64
	}
	return expiry
}

func cacheEntries(stored []stage.Stored) (entries []CacheEntry, bytes int64) {
	entries = []CacheEntry{}
	for _, s := range slices.Backward(stored) {
		entries = append(entries, CacheEntry{s.Dir.URI(), s.Name, s.Size, s.Environment, s.LastUse, append([]string{}, s.NeededBy...)})
		bytes += s.Size
	}
	return entries, bytes
}
