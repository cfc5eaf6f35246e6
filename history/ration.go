package history

import (
	"io"
	"io/fs"
)

// largeBytes is about what reading a job of 2,000 tasks holds.
const largeBytes = 2 << 20

// Rationed is a folder whose reader, having many others open, lets only so many large ones into memory at once.
type Rationed interface {
	fs.FS
	// AwaitRoom is called, perhaps more than once, before a read holds more than a few megabytes. Its error ends the read.
	AwaitRoom() error
}

// ration estimates the memory that one read holds.
type ration struct {
	dir   fs.FS
	bytes int
	// refused is the folder's answer.
	refused error
}

func (r *ration) take(bytes int) error {
	small := r.bytes <= largeBytes
	if r.bytes += bytes; small && r.bytes > largeBytes {
		if dir, ok := r.dir.(Rationed); ok {
			r.refused = dir.AwaitRoom()
		}
	}
	return r.refused
}

// rationedReader counts every byte as held.
type rationedReader struct {
	io.Reader
	ration *ration
}

func (r rationedReader) Read(p []byte) (int, error) {
	if err := r.ration.take(0); err != nil {
		return 0, err
	}
	n, err := r.Reader.Read(p[:min(len(p), largeBytes/8)])
	_ = r.ration.take(n) // the next call reports it
	return n, err
}
