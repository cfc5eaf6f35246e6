package stage

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"runtime"
	"sync/atomic"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/sync/errgroup"
)

// splicer turns a zip file into a tar.gz without compressing it again. A gzip file is any number of
// members in a row, and a deflated entry lacks only a member's first ten bytes and last eight.
type splicer struct {
	open opener
	// verified is set once every such member has been read, since a node overlooks gzip's complaints.
	verified atomic.Bool
}

// minSpliced leaves out entries that would not repay a member of their own.
const minSpliced = 1 << 10

func isSpliced(f *zip.File) bool {
	return f.Method == zip.Deflate && f.Mode().IsRegular() && f.UncompressedSize64 >= minSpliced
}

func asMember(f *zip.File) (io.Reader, error) {
	const unknownSystem = 0xff
	head := []byte{gzipMagic[0], gzipMagic[1], byte(zip.Deflate), 9: unknownSystem}
	tail := binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(nil, f.CRC32), uint32(f.UncompressedSize64))
	deflated, err := f.OpenRaw()
	return io.MultiReader(bytes.NewReader(head), deflated, bytes.NewReader(tail)), err
}

// verify compares every entry with its checksum, several at a time.
func (s *splicer) verify(ctx context.Context) error {
	return readZip(s.open, func(archive *zip.Reader) error {
		var next atomic.Int64
		var unfit atomic.Bool
		readers, ctx := errgroup.WithContext(ctx)
		for range min(runtime.GOMAXPROCS(0), maxCompressors) {
			readers.Go(func() error {
				members, out := memberReader{buffer: bufio.NewReaderSize(nil, 64<<10)}, untilDone(ctx, io.Discard)
				for i := next.Add(1) - 1; i < int64(len(archive.File)) && ctx.Err() == nil; i = next.Add(1) - 1 {
					f := archive.File[i]
					if isSpliced(f) {
						if members.copy(out, f) == nil {
							continue
						}
						unfit.Store(true) // a zip allows more than gzip does, such as padding
					}
					if err := visitEntry(f, func(_ *tar.Header, content io.Reader) error { return copyContent(out, content) }); err != nil {
						return err
					}
				}
				return ctx.Err()
			})
		}
		err := readers.Wait()
		s.verified.Store(err == nil && !unfit.Load())
		return err
	})
}

// memberReader keeps its buffers from one entry to the next.
type memberReader struct {
	buffer *bufio.Reader
	stream gzip.Reader
}

func (r *memberReader) copy(out io.Writer, f *zip.File) error {
	member, err := asMember(f)
	if err != nil {
		return err
	}
	r.buffer.Reset(member)
	if err := r.stream.Reset(r.buffer); err != nil {
		return err
	}
	// The limit keeps an entry that understates its size from taking for ever.
	content := &io.LimitedReader{R: &r.stream, N: int64(f.UncompressedSize64) + 1}
	if err = copyContent(out, content); err == nil && content.N != 1 {
		return zip.ErrFormat
	}
	return err
}

// write gives progress as many bytes as the tar file has, with zeros for those that are never inflated.
func (s *splicer) write(out, progress io.Writer) error {
	compressor, _ := gzip.NewWriterLevel(out, compressionLevel) // the level is valid
	sink := io.Writer(compressor)
	tarred := tar.NewWriter(io.MultiWriter(progress, writerFunc(func(p []byte) (int, error) { return sink.Write(p) })))
	zeros := make([]byte, 256<<10)
	splice := func(f *zip.File, size int64) error {
		member, err := asMember(f)
		if err == nil {
			err = compressor.Close()
		}
		if err == nil {
			err = copyContent(out, member)
		}
		for sink = io.Discard; size > 0 && err == nil; size -= int64(len(zeros)) {
			_, err = tarred.Write(zeros[:min(size, int64(len(zeros)))])
		}
		compressor.Reset(out)
		sink = compressor
		return err
	}
	err := readZip(s.open, func(archive *zip.Reader) error {
		for _, f := range archive.File {
			err := visitEntry(f, func(header *tar.Header, content io.Reader) error {
				if err := tarred.WriteHeader(header); err != nil {
					return err
				} else if isSpliced(f) {
					return splice(f, header.Size)
				}
				return copyContent(tarred, content)
			})
			if err != nil {
				return err
			}
		}
		return tarred.Close()
	})
	if err != nil {
		return err
	}
	return compressor.Close()
}
