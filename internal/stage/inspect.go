package stage

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"

	"github.com/klauspost/compress/gzip"
)

const tarBlock = 512

// Limits on what one archive unpacks to.
const (
	maxEntries  = 1_000_000
	maxUnpacked = 100 << 30
	maxName     = 4096
)

// refusal is a fault of a whole, undamaged archive or folder.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

var errOutside = errors.New("it leads outside the archive; pack the archive again from within its folder")

// inspector checks an archive entry by entry, and builds its manifest.
type inspector struct {
	manifest Manifest
	entries  int
	// length is what the entries would take as a tar file, give or take their padding.
	length int64
}

// add reads content only if the manifest needs it.
func (in *inspector) add(header *tar.Header, content io.Reader) error {
	name := path.Clean(header.Name)
	in.entries++
	in.length += tarBlock + min(header.Size, maxUnpacked)
	switch {
	case in.entries > maxEntries:
		return refusal{fmt.Errorf("it has more than %d entries; split it", maxEntries)}
	case header.Size < 0 || in.length > maxUnpacked:
		return refusal{fmt.Errorf("it unpacks to more than %d GiB; leave data on HDFS, for tasks to read from there", maxUnpacked>>30)}
	case len(name) > maxName:
		return refusal{fmt.Errorf("the name of entry %.60s... is longer than %d bytes; pack the archive without it", name, maxName)}
	case !filepath.IsLocal(name) || (header.Typeflag == tar.TypeLink && !filepath.IsLocal(header.Linkname)):
		return refusal{fmt.Errorf("entry %s: %w", header.Name, errOutside)}
	}
	link := in.linkAbove(name)
	if link == "" && header.Typeflag == tar.TypeLink {
		link = in.linkAbove(path.Clean(header.Linkname))
	}
	if link != "" {
		return refusal{fmt.Errorf("entry %s lies behind the link %s: %w", header.Name, link, errOutside)}
	}
	return in.manifest.add(name, header, content)
}

// linkAbove returns the symbolic link that a name within the archive passes through, or "".
func (in *inspector) linkAbove(name string) string {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if in.manifest.Links[dir] != "" {
			return dir
		}
	}
	return ""
}

// inspectTar reads a tar or tar.gz stream to its end. A node's tar can take a cut-off one without complaint.
func (in *inspector) inspectTar(ctx context.Context, packed io.Reader) error {
	stream, err := decompressed(packed)
	if err != nil {
		return err
	}
	var read int
	archive := tar.NewReader(io.TeeReader(stream, writerFunc(func(p []byte) (int, error) {
		read += len(p)
		return len(p), ctx.Err()
	})))
	for {
		before := read
		header, err := archive.Next()
		switch {
		case err != nil && !errors.Is(err, io.EOF) && before == 0 && (errors.Is(err, tar.ErrHeader) || isWhole(stream)):
			return refusal{errors.New("it is compressed, but holds no tar archive; pack it as a tar.gz, or ship it as a plain file")}
		case errors.Is(err, io.EOF) && read-before < tarBlock:
			return io.ErrUnexpectedEOF // it stops between two entries, without the closing block
		case errors.Is(err, io.EOF):
			_, err = io.Copy(io.Discard, stream) // which has gzip compare its checksum
			return err
		case err != nil:
			return err
		}
		if err := in.add(header, archive); err != nil {
			return err
		}
		if _, err := io.Copy(io.Discard, archive); err != nil {
			return err
		}
	}
}

// isWhole reports whether a gzip stream has ended with its checksum.
func isWhole(stream io.Reader) bool {
	_, compressed := stream.(*gzip.Reader)
	_, err := stream.Read(make([]byte, 1))
	return compressed && errors.Is(err, io.EOF)
}

func (item Item) inspected(ctx context.Context) (*inspector, error) {
	if item.inspect == nil {
		return nil, nil
	}
	in := &inspector{}
	err := item.inspect(ctx, in)
	switch _, refused := errors.AsType[refusal](err); {
	case err == nil:
		return in, nil
	case refused || ctx.Err() != nil:
		return nil, fmt.Errorf("%s: %w", item.Source, err)
	}
	return nil, fmt.Errorf("%s is cut off or damaged (%w); copy or pack it again", item.Source, err)
}

// piped returns what write writes. Closing the reader ends it.
func piped(write func(io.Writer) error) io.ReadCloser {
	reader, writer := io.Pipe()
	go func() { writer.CloseWithError(write(writer)) }()
	return reader
}
