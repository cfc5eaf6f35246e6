package taskexecutor

import (
	"bytes"
	"context"
	"io"
	"os"

	"tony/internal/api"
	"tony/internal/link"
	"tony/internal/watch"
)

const (
	maxChunk = 128 << 10
	// An attached client that is maxLag behind skips to the last keptBytes.
	maxLag    = 64 << 20
	keptBytes = 1 << 20
)

// forwardOutput sends the log files to the master, one chunk at a time, while someone watches.
func (e *executor) forwardOutput(ctx context.Context) {
	var sent byStream[int64]
	var skipped byStream[bool]
	pacer := e.output.newPacer()
	for ctx.Err() == nil {
		e.output.written.Wait(ctx, func(written byStream[int64]) bool { return written != sent })
		e.watched.Wait(ctx, func(watched bool) bool { return watched })
		written, _ := e.output.written.Get()
		for stream, file := range e.output.files {
			// Output that has a gap already is not worth holding a container for.
			if lag := written[stream] - sent[stream]; lag > maxLag || (lag > keptBytes && skipped[stream] && e.output.open.Err() != nil) {
				sent[stream], skipped[stream] = nextLine(file, written[stream]-keptBytes), true
			}
			chunk := make([]byte, min(written[stream]-sent[stream], maxChunk))
			if len(chunk) == 0 {
				continue
			}
			var receipt api.Receipt
			n, _ := file.ReadAt(chunk, sent[stream]) // short only if someone cut the file; then that part is skipped
			master, _ := e.master.Get()
			err := master.call(api.RouteOutput, api.Output{Stream: api.Stream(stream), Offset: sent[stream], Data: chunk[:n]}, &receipt)
			if err != nil || !receipt.Watched {
				_ = watch.Sleep(ctx, redialPause)
				break
			}
			sent[stream] += int64(len(chunk))
			e.output.sent.Set(sent)
			pacer.pause(len(chunk), written[api.Stdout]+written[api.Stderr])
		}
	}
}

// nextLine returns where a line begins soon after offset or, if none does, offset itself.
func nextLine(file *os.File, offset int64) int64 {
	ahead := make([]byte, 4<<10)
	n, _ := file.ReadAt(ahead, offset)
	return offset + int64(bytes.IndexAny(ahead[:n], "\r\n")+1)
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

// follow copies a stream from an offset as it grows, until it is complete or ctx ends. It skips
// nothing, but leaves a reader that is far behind at the end to find the rest in the stored logs.
func (o *output) follow(ctx context.Context, stream api.Stream, offset int64, to io.Writer) error {
	for buffer, pacer := make([]byte, maxChunk), o.newPacer(); ; {
		var complete bool
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-o.open.Done():
			complete = true
		default:
		}
		written, grown := o.written.Get()
		if complete && written[stream]-offset > maxLag {
			return link.ErrBroken
		}
		switch n, _ := o.files[stream].ReadAt(buffer, offset); {
		case n > 0:
			if _, err := to.Write(buffer[:n]); err != nil {
				return err
			}
			offset += int64(n)
			pacer.pause(n, written[api.Stdout]+written[api.Stderr])
		case complete:
			return nil
		default:
			select {
			case <-grown: // perhaps the other stream, which must not keep waking this one
				pacer.pause(0, written[api.Stdout]+written[api.Stderr])
			case <-o.open.Done():
			case <-ctx.Done():
			}
		}
	}
}
