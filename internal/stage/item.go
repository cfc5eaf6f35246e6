// Package stage turns files into content-addressed entries that nodes can cache, and unpacks
// archives at the other end.
package stage

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"tony/internal/lazyregexp"
)

// Item is content on its way to a cache.
type Item struct {
	// Source is the path that the user gave.
	Source string
	// name is the staged file's. Its extension selects YARN's unpacker.
	name string
	// write produces the same bytes for the same content. They are what is hashed, unless identify is set.
	write func(io.Writer) error
	// identify writes bytes that decide the content, and are quicker to come by.
	identify func(io.Writer) error
	// compress has the content stored through gzip.
	compress bool
	// splice is set for a zip file.
	splice *splicer
	// stamp is set for what is on this machine, and hashes if its digest is to be remembered.
	stamp  stampFunc
	hashes *Hashes
	// inspect is set for an archive, and for a folder that is an environment.
	inspect func(context.Context, *inspector) error
	// environment has the manifest kept in the cache.
	environment bool
}

// opener opens a file that is also an [io.ReaderAt].
type opener func() (fs.File, error)

func local(path string) opener { return func() (fs.File, error) { return os.Open(path) } }

func (open opener) copyTo(w io.Writer) error {
	file, err := open()
	if err != nil {
		return err
	}
	defer file.Close()
	return copyContent(w, file)
}

var copyBuffers = sync.Pool{New: func() any { return new([128 << 10]byte) }}

// copyContent is [io.Copy] without a new buffer for each of an environment's many files.
func copyContent(w io.Writer, content io.Reader) error {
	buffer := copyBuffers.Get().(*[128 << 10]byte)
	defer copyBuffers.Put(buffer)
	_, err := io.CopyBuffer(struct{ io.Writer }{w}, struct{ io.Reader }{content}, buffer[:])
	return err
}

var (
	unsafeInName     = lazyregexp.New(`[^\w.+-]`)
	archiveExtension = lazyregexp.New(`(?i)\.(tar\.gz|tgz|tar)$`)
)

func stagedName(path string) string {
	return unsafeInName.ReplaceAllString(filepath.Base(path), "_")
}

// File stages a file as it is.
func File(path string) Item {
	return Item{Source: path, name: stagedName(path), write: local(path).copyTo, stamp: stampFile(path)}
}

// Tree stages a local folder, or an archive of one, as a tar file.
func Tree(path string, options PackOptions) (Item, error) {
	info, err := os.Stat(path)
	if err != nil {
		return Item{}, err
	}
	if !info.IsDir() {
		item, err := archiveItem(path, local(path), true)
		if item.environment, item.stamp = options.Environment, stampFile(path); item.compress {
			item.identify = local(path).copyTo // hashing a zip is far quicker than inflating it
		}
		return item, err
	}
	if options.Environment {
		options = PackOptions{Environment: true}
	}
	item := packed(path, "folder", func(w *tar.Writer) error { return packFolder(w, path, options) })
	if item.environment, item.stamp = options.Environment, stampPacked(path, options); item.environment {
		item.inspect, item.stamp = inspectFolder(path, options), stampWhole(path)
	}
	return item, nil
}

// archiveItem keeps the file's name recognisable in a node's messages, but lets the content decide its extension.
func archiveItem(source string, open opener, verifyZip bool) (Item, error) {
	head, err := readHead(open)
	if err != nil {
		return Item{}, err
	}
	item := Item{Source: source, name: archiveExtension.ReplaceAllString(stagedName(source), ""), write: open.copyTo, inspect: inspectContent(open.copyTo)}
	switch {
	case bytes.HasPrefix(head, gzipMagic):
		item.name += ".tar.gz"
	case bytes.HasPrefix(head[min(len(head), 257):], []byte("ustar")):
		item.name += ".tar"
	case readZip(open, func(*zip.Reader) error { return nil }) == nil:
		item = zipItem(source, open, verifyZip)
	default:
		return Item{}, fmt.Errorf("%s is not a folder or a whole zip, PEX, tar or tar.gz archive; pack it again in one of those forms", source)
	}
	return item, nil
}

func inspectContent(write func(io.Writer) error) func(context.Context, *inspector) error {
	return func(ctx context.Context, in *inspector) error {
		content := piped(write)
		defer content.Close()
		return in.inspectTar(ctx, content)
	}
}

// inspectFolder opens only the files that the manifest needs.
func inspectFolder(dir string, options PackOptions) func(context.Context, *inspector) error {
	return func(ctx context.Context, in *inspector) error {
		return walkFolder(dir, options, func(header *tar.Header, source string) error {
			content := &lazyReader{open: func() (io.ReadCloser, error) { return os.Open(source) }}
			defer content.close()
			return cmp.Or(ctx.Err(), in.add(header, content))
		})
	}
}

// lazyReader opens its source only if it is read.
type lazyReader struct {
	open    func() (io.ReadCloser, error)
	content io.ReadCloser
	// name, if set, is added to errors.
	name string
}

func (r *lazyReader) Read(p []byte) (n int, err error) {
	if r.content == nil {
		var content io.ReadCloser
		if content, err = r.open(); err == nil {
			r.content = content
		} else if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF // or the entry would pass for an empty one
		}
	}
	if err == nil {
		n, err = r.content.Read(p)
	}
	if err != nil && !errors.Is(err, io.EOF) && r.name != "" {
		err = fmt.Errorf("entry %s: %w", r.name, err)
	}
	return n, err
}

func (r *lazyReader) close() {
	if r.content != nil {
		_ = r.content.Close() // it was only read
	}
}

func packed(source, name string, fill func(*tar.Writer) error) Item {
	return Item{Source: source, name: name + ".tar.gz", compress: true, write: func(w io.Writer) error {
		archive := tar.NewWriter(w)
		if err := fill(archive); err != nil {
			return err
		}
		return archive.Close()
	}}
}

func readHead(open opener) ([]byte, error) {
	file, err := open()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, tarBlock))
}
