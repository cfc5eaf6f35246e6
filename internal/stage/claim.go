package stage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"tony/internal/lazyregexp"
	"tony/internal/store"
	"tony/internal/watch"
)

// A submission and a prune each write first and look second, so at least one sees the other:
//
//	submission: make the job's folder and a claim; delete the marks on its entries; look at the entries
//	prune:      mark an entry; list the job folders and claims; if none needs it, move it into the mark
//
// If the prune missed the folder or the claim, its mark was there for the submission to delete. The move
// then came first, and the submission finds the entry gone and uploads it, or it comes later and fails for
// want of a destination. Neither waits for the other or reads a clock, so either may stall or die at any point.
//
// A bucket has no such move. There a prune deletes only within bucketLease of marking, and a submission
// leaves a mark alone for markLife. Claims and marks are empty folders, which cost one call each.
const (
	bucketLease = 15 * time.Second
	markLife    = time.Minute
	// Until the cluster knows a job, its client adds a claim at each renewal. One that is silent for
	// silenceLimit counts as dead, so one that finds it was silent for half of that gives up.
	renewal      = 5 * time.Minute
	silenceLimit = time.Hour
	// keysPerClaim keeps a claim's name within 255 bytes.
	keysPerClaim = 12
)

// key stands for an entry in the names of claims and marks. Should two share one, both are kept.
type key string

var entryName = lazyregexp.New(`^[0-9a-f]{64}$`)

func keyOf(digest string) key { return key(digest[:16]) }

// keysIn picks out the URIs that lead into an entry, however they spell the file system.
func keysIn(uris []string) (keys []key) {
	for _, uri := range uris {
		for element := range strings.SplitSeq(uri, "/") {
			if entryName.MatchString(element) && !slices.Contains(keys, keyOf(element)) {
				keys = append(keys, keyOf(element))
			}
		}
	}
	return keys
}

// marks holds KEY.RANDOM for each entry that a prune is about to remove.
func (c Cache) marks() store.Path { return c.Dir.Join("removing") }

// claims holds JOB.NUMBER.KEY.KEY..., whose time is also those entries' last use.
func (c Cache) claims() store.Path { return c.records("claims") }

// records lie beside the cache, which a job that uploads nothing leaves as it is.
func (c Cache) records(kind string) store.Path {
	dir := c.Dir
	dir.Name += "-use"
	return dir.Join(kind)
}

// Claim keeps the entries of one job from being pruned until that job has ended.
type Claim struct {
	cache Cache
	job   string
	// first waits for the job's folder, and for the claim on the entries that were known at the start.
	first func() error
	stop  func()

	mu      sync.Mutex
	held    map[key]func() error
	written int
	renewed time.Time
	lapse   time.Duration
}

// Claim begins to claim the entries that the URIs lead into, and returns a cache whose Publish claims any other.
// makeFolder makes the job's folder, without which no claim counts. Stop the claim once the cluster has the job, or never will.
func (c Cache) Claim(ctx context.Context, job string, uris []string, makeFolder func() error) (Cache, *Claim) {
	ctx, stop := context.WithCancel(ctx)
	claim := &Claim{cache: c, job: job, stop: stop, held: map[key]func() error{}, renewed: wallClock()}
	keys := keysIn(uris)
	claim.first = begin(func() error {
		var both errgroup.Group
		both.Go(makeFolder)
		written, err := claim.write(keys)
		if folderErr := both.Wait(); folderErr != nil {
			return folderErr
		} else if err != nil {
			return err
		}
		return c.clearMarks(ctx, keys, written)
	})
	for _, key := range keys {
		claim.held[key] = claim.first
	}
	go func() {
		for claim.first() == nil && watch.Sleep(ctx, renewal) == nil {
			_, _ = claim.write(nil) // Check tells if too many have failed
		}
	}()
	return Cache{Dir: c.Dir, claim: claim}, claim
}

// begin runs work in the background, and returns a function that waits for its result.
func begin(work func() error) func() error {
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		err = work()
	}()
	return func() error {
		<-done
		return err
	}
}

// Wait returns once the job's folder is made, and the first entries are claimed.
func (c *Claim) Wait() error { return c.first() }

// Stop ends the renewals. The claim lasts as long as the job.
func (c *Claim) Stop() { c.stop() }

// Check fails if a prune may have taken this client for dead.
func (c *Claim) Check() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if lapse := max(c.lapse, wallClock().Sub(c.renewed)); lapse > silenceLimit/2 {
		return fmt.Errorf("this machine was asleep or cut off for %s, so the staged files may have been pruned; submit again", lapse.Round(time.Minute))
	}
	return nil
}

// wallClock goes on while the machine sleeps, as the monotonic clock does not.
func wallClock() time.Time { return time.Now().Round(0) }

// write returns the last claim that it made.
func (c *Claim) write(keys []key) (path store.Path, _ error) {
	for first := true; first || len(keys) > 0; first = false {
		c.mu.Lock()
		c.written++
		name := c.job + "." + strconv.Itoa(c.written)
		c.mu.Unlock()
		count := min(len(keys), keysPerClaim)
		for _, key := range keys[:count] {
			name += "." + string(key)
		}
		path, keys = c.cache.claims().Join(name), keys[count:]
		if err := path.MkdirAll(0o700); err != nil {
			return path, err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	now := wallClock()
	c.lapse, c.renewed = max(c.lapse, now.Sub(c.renewed)), now
	return path, nil
}

// owner goes into the name of an upload, which stays for as long as its job lives.
func (c *Claim) owner() string {
	if c == nil {
		return ""
	}
	return c.job + "."
}

// hold returns once no prune can remove the entry. Only a look at it after that counts.
func (c *Claim) hold(ctx context.Context, digest string) error {
	if c == nil {
		return nil
	}
	keys := []key{keyOf(digest)}
	c.mu.Lock()
	held := c.held[keys[0]]
	if held == nil {
		held = begin(func() error {
			if err := c.first(); err != nil {
				return err
			}
			written, err := c.write(keys)
			if err != nil {
				return err
			}
			return c.cache.clearMarks(ctx, keys, written)
		})
		c.held[keys[0]] = held
	}
	c.mu.Unlock()
	return held()
}

// clearMarks defeats every prune that may have missed a claim.
func (c Cache) clearMarks(ctx context.Context, keys []key, claim store.Path) error {
	if len(keys) == 0 {
		return nil
	}
	marks, err := list(c.marks())
	for _, mark := range marks {
		if marked, _, _ := strings.Cut(mark.Name(), "."); err == nil && slices.Contains(keys, key(marked)) {
			path := c.marks().Join(mark.Name())
			if path.InBucket() {
				err = outwait(ctx, path, mark.ModTime(), claim)
			}
			if err == nil {
				err = path.RemoveAll()
			}
		}
	}
	return err
}

// outwait returns once a mark is gone or has had its life. The claim, just made, tells the bucket's time.
func outwait(ctx context.Context, mark store.Path, marked time.Time, claim store.Path) error {
	claimed, err := claim.Stat()
	if err != nil {
		return err
	}
	left := markLife - claimed.ModTime().Sub(marked)
	for began := time.Now(); time.Since(began) < left; {
		if _, err := mark.Stat(); errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err := watch.Sleep(ctx, watch.PollPause(time.Since(began))); err != nil {
			return err
		}
	}
	return nil
}

// list takes a missing folder for an empty one, and passes over what goes meanwhile.
func list(dir store.Path) (infos []fs.FileInfo, _ error) {
	entries, err := dir.ReadDir(".")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			infos = append(infos, info)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return infos, nil
}
