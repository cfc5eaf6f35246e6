package appmaster

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"tony/internal/api"
	"tony/internal/watch"
)

const (
	// feedCapacity bounds what waits for the watcher. Past it, output waits in the tasks' log files.
	feedCapacity = 2 << 20
	maxFeedReply = 512 << 10
	itemOverhead = 64
	// watchLease is how long a watcher that is not asking still counts as there.
	watchLease = 10 * time.Second
	// maxLinger is how long YARN, by default, lets a master live after its job has ended.
	maxLinger = 10 * time.Minute
)

// feed carries notes and output to the client that watches the job.
type feed struct {
	attached  bool
	changed   watch.Value[struct{}]
	delivered watch.Value[bool]

	mu      sync.Mutex
	items   []api.FeedItem
	first   int64 // the position of items[0]
	size    int
	taken   map[source]int64
	midLine map[source]bool
	// The feed is watched while readers is positive, and for watchLease after lastRead.
	readers  int
	lastRead time.Time
	result   *api.Result
}

type source struct {
	container string
	stream    api.Stream
}

func newFeed(attached bool) *feed {
	f := &feed{attached: attached, taken: map[source]int64{}, midLine: map[source]bool{}}
	if attached {
		f.lastRead = time.Now()
	}
	return f
}

func (f *feed) watched() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.leaseLeft() > 0
}

func (f *feed) leaseLeft() time.Duration {
	if f.readers > 0 {
		return watchLease
	}
	return watchLease - time.Since(f.lastRead)
}

func (f *feed) update(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
	f.changed.Set(struct{}{})
}

// await runs attempt under the lock until it succeeds. It fails when ctx ends or the watcher is gone.
func (f *feed) await(ctx context.Context, attempt func() bool) bool {
	for {
		f.mu.Lock()
		lease := f.leaseLeft()
		done := lease > 0 && attempt()
		_, changed := f.changed.Get()
		f.mu.Unlock()
		if done || lease <= 0 {
			return done
		}
		select {
		case <-changed:
		case <-time.After(lease):
		case <-ctx.Done():
			return false
		}
	}
}

func weight(item api.FeedItem) int { return itemOverhead + len(item.Note) + len(item.Data) }

func (f *feed) push(item api.FeedItem) {
	f.items = append(f.items, item)
	f.size += weight(item)
	f.changed.Set(struct{}{})
}

func (f *feed) note(text string) {
	f.update(func() {
		if f.size < 2*feedCapacity {
			f.push(api.FeedItem{Note: text})
		}
	})
}

// offer waits for room, and reports whether the output was taken.
func (f *feed) offer(ctx context.Context, from *executor, output api.Output) bool {
	key := source{from.Container, output.Stream}
	return f.await(ctx, func() bool {
		if f.size >= feedCapacity {
			return false
		}
		if gap := output.Offset - f.taken[key]; gap > 0 {
			if f.midLine[key] {
				f.push(api.FeedItem{Task: from.Task.String(), Stream: output.Stream, Data: []byte("\n")})
			}
			f.push(api.FeedItem{Note: fmt.Sprintf("skipping %s of %s's output, which comes faster than it is shown; tony logs has all of it", humanize.IBytes(uint64(gap)), from.Task)})
			f.taken[key], f.midLine[key] = output.Offset, false
		}
		// An executor that missed our answer sends the same bytes again.
		seen := max(0, f.taken[key]-output.Offset)
		if seen < int64(len(output.Data)) {
			f.push(api.FeedItem{Task: from.Task.String(), Stream: output.Stream, Data: output.Data[seen:]})
			f.taken[key], f.midLine[key] = output.Offset+int64(len(output.Data)), output.Data[len(output.Data)-1] != '\n'
		}
		return true
	})
}

// read drops what comes before a position, and waits for what follows it.
func (f *feed) read(ctx context.Context, after int64) api.Feed {
	f.update(func() {
		f.readers++
		for ; f.first < after && len(f.items) > 0; f.first++ {
			f.size -= weight(f.items[0])
			f.items[0], f.items = api.FeedItem{}, f.items[1:]
		}
	})
	defer f.update(func() { f.readers, f.lastRead = f.readers-1, time.Now() })
	reply := api.Feed{Next: after}
	f.await(ctx, func() bool {
		for size := 0; size < maxFeedReply && len(reply.Items) < len(f.items); {
			item := f.items[len(reply.Items)]
			reply.Items, size = append(reply.Items, item), size+weight(item)
		}
		reply.Next = f.first + int64(len(reply.Items))
		if f.result != nil && len(reply.Items) == len(f.items) {
			reply.Result = f.result
			f.delivered.Set(true)
		}
		return len(reply.Items) > 0 || reply.Result != nil
	})
	return reply
}

// end publishes the result. It waits for an attached client even if that has not been heard from
// lately, since it may be between two polls of the cluster, or held up by its own output.
func (f *feed) end(ctx context.Context, result api.Result, limit time.Duration) {
	f.update(func() { f.result = &result })
	if f.attached {
		ctx, cancel := context.WithTimeout(ctx, cmp.Or(limit, maxLinger))
		defer cancel()
		f.delivered.Wait(ctx, func(delivered bool) bool { return delivered })
	}
}
