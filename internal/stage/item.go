// Package stage turns files into content-addressed entries that nodes can cache, and unpacks
// archives at the other end.
package stage

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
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
	_, err = io.Copy(w, file)
	return err
}

var (
	unsafeInName     = regexp.MustCompile(`[^\w.+-]`)
	archiveExtension = regexp.MustCompile(`(?i)\.(tar\.gz|tgz|tar)$`)
)

func stagedName(path string) string {
	return unsafeInName.ReplaceAllString(filepath.Base(path), "_")
}

// File stages a file as it is.
func File(path string) Item {
	return Item{Source: path, name: stagedName(path), write: local(path).copyTo}
}

// Tree stages a local folder, or an archive of one, as a tar file.
func Tree(path string, options PackOptions) (Item, error) {
	info, err := os.Stat(path)
	if err != nil {
		return Item{}, err
	}
	if !info.IsDir() {
		item, err := archiveItem(path, local(path), true)
		if item.environment = options.Environment; item.compress {
			item.identify = local(path).copyTo // hashing a zip is far quicker than inflating it
		}
		return item, err
	}
	item := packed(path, "folder", func(w *tar.Writer) error { return packFolder(w, path, options) })
	if item.environment = options.Environment; item.environment {
		item.inspect = inspectContent(item.write)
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
