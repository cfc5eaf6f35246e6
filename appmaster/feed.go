package appmaster

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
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
	attached bool
	// origin is the first position. It is random, so that it names this master among the job's.
	origin int64
	// changed is set at every change, and drained only when the watcher asks.
	changed, drained watch.Value[struct{}]
	delivered        watch.Value[bool]

	mu      sync.Mutex
	items   []api.FeedItem
	first   int64 // the position of items[0]
	size    int
	sources map[source]*intake
	// The feed is watched while readers is positive, and for watchLease after lastRead.
	readers  int
	lastRead time.Time
	everRead bool
	result   *api.Result
	// nudged has the next read answer at once.
	nudged bool
}

type source struct {
	container string
	stream    api.Stream
}

// intake is how far one source has been taken.
type intake struct {
	// The feed has its bytes up to taken, and has told the executor so up to confirmed.
	taken, confirmed int64
	midLine          bool
	// next is the position after its latest item.
	next int64
}

func newFeed(attached bool) *feed {
	origin := 1 + rand.Int64N(1<<52)
	f := &feed{attached: attached, origin: origin, first: origin, sources: map[source]*intake{}}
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

// await runs attempt under the lock, at each signal, until it succeeds. It fails when ctx ends or the watcher is gone.
func (f *feed) await(ctx context.Context, signal *watch.Value[struct{}], attempt func() bool) bool {
	for {
		f.mu.Lock()
		lease := f.leaseLeft()
		done := lease > 0 && attempt()
		_, changed := signal.Get()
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

func (f *feed) nudge() { f.update(func() { f.nudged = true }) }

// offer reports whether the output was taken. It waits until the watcher has it, so that an executor
// sends the next master whatever this one dies with.
func (f *feed) offer(ctx context.Context, from *executor, output api.Output) bool {
	var in *intake
	return f.await(ctx, &f.drained, func() bool {
		if in == nil && f.size < feedCapacity {
			in = f.take(from, output)
		}
		// A client that cannot reach the nodes must not hold up the end of a short job.
		if in == nil || (f.everRead && f.first < in.next) {
			return false
		}
		in.confirmed = in.taken
		return true
	})
}

func (f *feed) take(from *executor, output api.Output) *intake {
	key := source{from.Container, output.Stream}
	if f.sources[key] == nil {
		// Only the watcher knows whether an earlier master had what comes before.
		f.sources[key] = &intake{taken: output.Offset, confirmed: output.Offset}
	}
	in, task := f.sources[key], from.task().String()
	if gap := output.Offset - in.taken; gap > 0 {
		if in.midLine {
			f.push(api.FeedItem{Task: task, Stream: output.Stream, Data: []byte("\n")})
		}
		f.push(api.FeedItem{
			Note:      fmt.Sprintf("skipping %s of %s's output, which comes faster than it is shown; tony logs has all of it", humanize.IBytes(uint64(gap)), task),
			Container: from.Container, Stream: output.Stream, Offset: output.Offset,
		})
		in.taken, in.confirmed, in.midLine = output.Offset, output.Offset, false
	}
	// An executor that missed our answer sends the same bytes again.
	if seen := in.taken - output.Offset; seen < int64(len(output.Data)) {
		f.push(api.FeedItem{Task: task, Stream: output.Stream, Data: output.Data[seen:], Container: from.Container, Offset: in.taken})
		in.taken, in.midLine = output.Offset+int64(len(output.Data)), output.Data[len(output.Data)-1] != '\n'
		in.next = f.first + int64(len(f.items))
	}
	return in
}

// noteUnsent tells of the output that an executor leaves with, but for what the feed holds all the same.
func (f *feed) noteUnsent(from *executor, unsent int64) {
	f.mu.Lock()
	for _, stream := range []api.Stream{api.Stdout, api.Stderr} {
		if in := f.sources[source{from.Container, stream}]; in != nil {
			unsent -= in.taken - in.confirmed
		}
	}
	f.mu.Unlock()
	if unsent > 0 {
		f.note(fmt.Sprintf("the last %d bytes of %s's output were not shown here; tony logs has all of it", unsent, from.task()))
	}
}

// read drops what comes before a position, and waits for what follows it.
func (f *feed) read(ctx context.Context, after int64) api.Feed {
	f.update(func() {
		f.readers, f.everRead = f.readers+1, true
		for ours := after <= f.first+int64(len(f.items)); ours && f.first < after; f.first++ {
			f.size -= weight(f.items[0])
			f.items[0], f.items = api.FeedItem{}, f.items[1:]
		}
		f.drained.Set(struct{}{})
	})
	defer f.update(func() { f.readers, f.lastRead = f.readers-1, time.Now() })
	reply := api.Feed{Next: after}
	f.await(ctx, &f.changed, func() bool {
		for size := 0; size < maxFeedReply && len(reply.Items) < len(f.items); {
			item := f.items[len(reply.Items)]
			reply.Items, size = append(reply.Items, item), size+weight(item)
		}
		reply.Next = f.first + int64(len(reply.Items))
		if f.result != nil && len(reply.Items) == len(f.items) {
			reply.Result = f.result
			f.delivered.Set(true)
		}
		news := len(reply.Items) > 0 || reply.Result != nil || f.nudged
		f.nudged = false
		return news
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
