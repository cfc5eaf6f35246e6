package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"syscall"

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
	batches chan []api.FeedItem
	room    *semaphore.Weighted
	done    chan struct{}
}

func startPrinter(output io.Writer, note func(string)) *printer {
	p := &printer{make(chan []api.FeedItem, backlogBytes/batchOverhead), semaphore.NewWeighted(backlogBytes), make(chan struct{})}
	go func() {
		defer close(p.done)
		lines := newLabeller(output)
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
		}
		// A reader that has gone, as after "| head", meant to.
		if lines.flush(); lines.err != nil && !errors.Is(lines.err, syscall.EPIPE) {
			note(fmt.Sprintf("warning: some output could not be written (%v); the tasks' log files have all of it", lines.err))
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

func (p *printer) add(batch []api.FeedItem) {
	_ = p.room.Acquire(context.Background(), weight(batch)) // only a context can make it fail
	p.batches <- batch
}

// close returns when all is printed.
func (p *printer) close() {
	close(p.batches)
	<-p.done
}
