package joblogs

import (
	"bufio"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
)

const readAhead = 32 << 10

// region is a stretch of an aggregated file. Its size is what it holds once decompressed.
type region struct {
	start, stored, size int64
	compressed          bool
}

// within reports whether a file of that size could hold the region.
func (r region) within(fileSize int64) bool {
	return r.start >= 0 && r.stored >= 0 && r.size >= 0 && r.stored <= fileSize && r.start <= fileSize-r.stored
}

// isCompressed takes a value of yarn.nodemanager.log-aggregation.compression-type.
func isCompressed(codec string) (bool, error) {
	if codec != "none" && codec != "gz" {
		return false, fmt.Errorf("it is compressed with %.20q, and tony reads only gz and uncompressed logs; use yarn logs, or have yarn.nodemanager.log-aggregation.compression-type set to gz", codec)
	}
	return codec == "gz", nil
}

// stream is a reader that can pass over bytes, quicker than by reading where its format allows.
type stream interface {
	io.Reader
	skip(n int64) error
}

// block reads what a region holds.
type block struct {
	region
	file io.ReaderAt
	at   int64
	data *bufio.Reader
}

func openBlock(file io.ReaderAt, r region) *block {
	b := &block{region: r, file: file, data: bufio.NewReaderSize(io.NewSectionReader(file, r.start, r.stored), readAhead)}
	if r.compressed {
		b.data = bufio.NewReaderSize(&inflater{stored: b.data}, readAhead)
	}
	return b
}

func (b *block) Read(data []byte) (int, error) {
	if b.at >= b.size {
		return 0, io.EOF
	}
	n, err := b.data.Read(data[:min(int64(len(data)), b.size-b.at)])
	b.at += int64(n)
	return n, unexpected(err)
}

func (b *block) skip(n int64) error {
	switch {
	case n > b.size-b.at:
		return io.ErrUnexpectedEOF
	case b.compressed || n <= int64(b.data.Buffered()):
		_, err := io.CopyN(io.Discard, b, n)
		return unexpected(err)
	}
	b.seek(b.at + n)
	return nil
}

// seek works only without compression.
func (b *block) seek(at int64) {
	b.at, at = at, min(at, b.stored)
	b.data.Reset(io.NewSectionReader(b.file, b.start+at, b.stored-at))
}

// inflater reads what Hadoop calls gz, which is zlib. Each flush of its writer begins a new stream.
type inflater struct {
	stored  *bufio.Reader
	current io.Reader
}

func (f *inflater) Read(data []byte) (n int, err error) {
	for n == 0 && err == nil && len(data) > 0 {
		if f.current == nil {
			if f.current, err = zlib.NewReader(f.stored); err != nil {
				return 0, err
			}
		}
		if n, err = f.current.Read(data); errors.Is(err, io.EOF) {
			f.current, err = nil, nil
		}
	}
	return n, err
}

// unexpected is for places where the data must go on.
func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
