package stage

import (
	"context"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"tony/internal/lazyregexp"
	"tony/internal/store"
)

const (
	// unclaimedLimit takes the place of silenceLimit for a release that makes no claims, and so gives no sign of life.
	unclaimedLimit = 24 * time.Hour
	parallelCalls  = 8
)

// Fate is what a cluster says of a job that has a folder.
type Fate int

const (
	// Active is queued or running, or the cluster cannot say.
	Active Fate = iota
	// Unheard is yet to be submitted, or never will be, or is forgotten.
	Unheard
	// Ended has left its staged files behind.
	Ended
	// Cleared has ended, and what is in its folder is to stay.
	Cleared
)

// Jobs tells of the jobs that use a cache.
type Jobs interface {
	// Fates may leave out those that are Active.
	Fates(ctx context.Context, ids []string) map[string]Fate
	// Planned returns the URIs in a job's plan, if it has a whole one that can be read.
	Planned(id string) (uris []string, known bool)
	// Elsewhere reports whether the job may have gone to another cluster, which shares the cache.
	Elsewhere(id string) bool
	// Clear removes what was staged in the job's folder.
	Clear(id string) error
}

// Keeper lists and prunes a cache.
type Keeper struct {
	Cache Cache
	// JobsDir has a folder for each job, named by its id.
	JobsDir store.Path
	Jobs    Jobs
}

// Stored is an entry as it lies in the cache.
type Stored struct {
	Dir  store.Path
	Name string
	// Size includes what local jobs have unpacked.
	Size        int64
	Environment bool
	LastUse     time.Time
	// NeededBy lists the jobs that need it, or may.
	NeededBy []string
}

func (s Stored) key() key { return keyOf(path.Base(s.Dir.Name)) }

// claimRecord is a claim as a prune reads it.
type claimRecord struct {
	name, job string
	keys      []key
	made      time.Time
}

// survey is one look at who uses the cache.
type survey struct {
	claims []claimRecord
	// latest has the newest claim on each entry.
	latest map[key]claimRecord
	live   map[string]bool
	needs  map[key][]string
	// opaque jobs live, and do not say what they need. dead ones have left something in their folders.
	opaque, dead []string
}

func (k Keeper) survey(ctx context.Context, now time.Time) (*survey, error) {
	folders, err := list(k.JobsDir)
	if err != nil {
		return nil, err
	}
	claims, err := list(k.Cache.claims())
	if err != nil {
		return nil, err
	}
	s := &survey{latest: map[key]claimRecord{}, live: map[string]bool{}, needs: map[key][]string{}}
	heard, claimed := map[string]time.Time{}, map[string][]key{}
	for _, folder := range folders {
		if folder.IsDir() {
			heard[folder.Name()] = folder.ModTime()
		}
	}
	for _, info := range claims {
		claim := s.addClaim(info)
		if last, hasFolder := heard[claim.job]; hasFolder {
			heard[claim.job], claimed[claim.job] = later(last, claim.made), append(claimed[claim.job], claim.keys...)
		}
	}
	ids := slices.Sorted(maps.Keys(heard))
	fates := k.Jobs.Fates(ctx, ids)
	for _, id := range ids {
		keys, known := claimed[id]
		limit := unclaimedLimit
		if known {
			limit = silenceLimit
		}
		switch fate := fates[id]; {
		case fate == Cleared:
		case fate == Ended, fate == Unheard && now.Sub(heard[id]) > limit && !k.Jobs.Elsewhere(id):
			s.dead = append(s.dead, id)
		case known:
			s.addJob(id, keys, true)
		default:
			uris, known := k.Jobs.Planned(id)
			s.addJob(id, keysIn(uris), known)
		}
	}
	return s, context.Cause(ctx)
}

func (s *survey) addClaim(info fs.FileInfo) claimRecord {
	fields := strings.Split(info.Name(), ".")
	claim := claimRecord{name: info.Name(), job: fields[0], made: info.ModTime()}
	for _, field := range fields[min(2, len(fields)):] {
		if claim.keys = append(claim.keys, key(field)); !claim.made.Before(s.latest[key(field)].made) {
			s.latest[key(field)] = claim
		}
	}
	s.claims = append(s.claims, claim)
	return claim
}

func (s *survey) addJob(id string, keys []key, known bool) {
	if s.live[id] = true; !known {
		s.opaque = append(s.opaque, id)
	}
	for _, key := range keys {
		s.needs[key] = append(s.needs[key], id)
	}
}

// update adds what the survey knows of an entry.
func (s *survey) update(entry *Stored) {
	entry.LastUse = later(entry.LastUse, s.latest[entry.key()].made)
	entry.NeededBy = slices.Concat(s.needs[entry.key()], s.opaque)
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// entries picks the entries from a listing of the cache, the longest unused first. One without a claim dates from its upload.
func (k Keeper) entries(listing []fs.FileInfo, s *survey) (entries []Stored) {
	for _, info := range listing {
		if info.IsDir() && entryName.MatchString(info.Name()) {
			entry := Stored{Dir: k.Cache.Dir.Join(info.Name()), LastUse: info.ModTime()}
			s.update(&entry)
			entries = append(entries, entry)
		}
	}
	slices.SortStableFunc(entries, func(a, b Stored) int { return a.LastUse.Compare(b.LastUse) })
	return entries
}

var uploadName = lazyregexp.New(`^` + uploadPrefix + `(?:([^.]+)\.)?[A-Z2-7]{26}$`)

// uploaderOf tells an upload from anything that a user has put in the cache. An earlier release's names no job.
func uploaderOf(info fs.FileInfo) (job string, isUpload bool) {
	match := uploadName.FindStringSubmatch(info.Name())
	if match == nil || !info.IsDir() {
		return "", false
	}
	return match[1], true
}

// each stops at a failure, or in an outage every call would use up the patience anew.
func each(ctx context.Context, count int, do func(i int) error) error {
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(parallelCalls)
	for i := range count {
		calls.Go(func() error {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return do(i)
		})
	}
	return calls.Wait()
}
