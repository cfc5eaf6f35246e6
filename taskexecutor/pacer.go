package taskexecutor

import (
	"time"

	"tony/internal/api"
	"tony/internal/watch"
)

const (
	// A task floods when it prints more than floodBytes in floodWindow, which is 5 MiB a second.
	floodBytes  = 1 << 20
	floodWindow = 200 * time.Millisecond
	// batchPause lets lines that come thick and fast share a message.
	batchPause = 20 * time.Millisecond
)

// pacer makes a watcher cost a task next to nothing, however much it prints. A task that floods is
// held up by the executor's copying, so its watcher gets one chunk in each window.
type pacer struct {
	output *output
	// The log files had atMark bytes at mark.
	mark   time.Time
	atMark int64
}

func (o *output) newPacer() *pacer { return &pacer{o, time.Now(), o.size()} }

func (o *output) size() int64 {
	written, _ := o.written.Get()
	return written[api.Stdout] + written[api.Stderr]
}

// pause follows the sending of a chunk, which was cut when the log files had a given size.
func (p *pacer) pause(chunk int, sizeBefore int64) {
	size, windows := p.output.size(), max(1, float64(time.Since(p.mark))/float64(floodWindow))
	flooding := float64(size-p.atMark) > floodBytes*windows
	if flooding || windows > 1 {
		p.mark, p.atMark = time.Now(), size
	}
	if flooding {
		_ = watch.Sleep(p.output.open, floodWindow)
	} else if chunk < maxChunk && size > sizeBefore {
		_ = watch.Sleep(p.output.open, batchPause)
	}
}
