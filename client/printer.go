package client

import (
	"context"
	"fmt"
	"io"
	"sync"

	"golang.org/x/sync/semaphore"

	"tony/internal/api"
)

const (
	// backlogBytes is how far a paused terminal or pager may fall behind before the master has to wait.
	backlogBytes  = 64 << 20
	batchOverhead = 512
)

// printer passes a feed on in order, apart from the goroutine that fetches it.
type printer struct {
	watching context.Context
	batches  chan []api.FeedItem
	room     *semaphore.Weighted
	done     chan struct{}
}

func startPrinter(watching context.Context, output io.Writer, note func(string)) *printer {
	p := &printer{watching, make(chan []api.FeedItem, backlogBytes/batchOverhead), semaphore.NewWeighted(backlogBytes), make(chan struct{})}
	go func() {
		defer close(p.done)
		lines := newLabeller(output)
		var warnOnce sync.Once
		warn := func() {
			note(fmt.Sprintf("warning: cannot show the tasks' output (%v); the job goes on, and tony logs has all of it", lines.err))
		}
		for batch := range p.batches {
			for _, item := range batch {
				if item.Note == "" {
					lines.add(item)
					continue
				}
				lines.emit()
				note(item.Note)
			}
			lines.emit()
			p.room.Release(weight(batch))
			if lines.err != nil {
				warnOnce.Do(warn)
			}
		}
		if lines.flush(); lines.err != nil {
			warnOnce.Do(warn)
		}
	}()
	return p
}

func weight(batch []api.FeedItem) int64 {
	size := batchOverhead
	for _, item := range batch {
		size += len(item.Data)
	}
	return int64(min(size, backlogBytes))
}

// add drops the batch if the watch is abandoned while it waits for room.
func (p *printer) add(batch []api.FeedItem) {
	if p.room.Acquire(p.watching, weight(batch)) == nil {
		p.batches <- batch
	}
}

// close returns when all is printed, or with an error when the watch is abandoned.
func (p *printer) close() error {
	close(p.batches)
	select {
	case <-p.done:
		return nil
	case <-p.watching.Done():
		return context.Cause(p.watching)
	}
}
