package taskexecutor

import (
	"context"

	"tony/internal/api"
	"tony/internal/watch"
)

const maxChunk = 128 << 10

// forwardOutput sends the log files to the master, one chunk at a time, while someone watches.
func (e *executor) forwardOutput(ctx context.Context) {
	var sent byStream[int64]
	for ctx.Err() == nil {
		e.output.written.Wait(ctx, func(written byStream[int64]) bool { return written != sent })
		e.watched.Wait(ctx, func(watched bool) bool { return watched })
		written, _ := e.output.written.Get()
		for stream, file := range e.output.files {
			chunk := make([]byte, min(written[stream]-sent[stream], maxChunk))
			if len(chunk) == 0 {
				continue
			}
			var receipt api.Receipt
			n, _ := file.ReadAt(chunk, sent[stream]) // short only if someone cut the file; then that part is skipped
			err := e.master.Call(ctx, api.RouteOutput, api.Output{Stream: api.Stream(stream), Offset: sent[stream], Data: chunk[:n]}, &receipt)
			if err != nil || !receipt.Watched {
				_ = watch.Sleep(ctx, redialPause)
				break
			}
			sent[stream] += int64(len(chunk))
			e.output.sent.Set(sent)
		}
	}
}

// drainOutput waits until all is forwarded or nobody watches, and returns how many bytes are left.
func (e *executor) drainOutput(ctx context.Context) (unsent int64) {
	written, _ := e.output.written.Get()
	ctx, unwatched := context.WithCancel(ctx)
	defer unwatched()
	go func() {
		e.watched.Wait(ctx, func(watched bool) bool { return !watched })
		unwatched()
	}()
	sent, _ := e.output.sent.Wait(ctx, func(sent byStream[int64]) bool { return sent == written })
	return written[api.Stdout] - sent[api.Stdout] + written[api.Stderr] - sent[api.Stderr]
}
