// Package stage turns local files into content-addressed entries that nodes can cache, and
// unpacks archives at the other end.
package stage

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
)

// Item is local content on its way to a cache.
type Item struct {
	// Source is the path that the user gave.
	Source string
	// name is the staged file's. Its extension selects YARN's unpacker.
	name string
	// write produces the same bytes for the same content. They are what is hashed.
	write func(io.Writer) error
	// compress has them stored through gzip.
	compress bool
	// isTar marks a tar file of the user's, which is staged without being repacked.
	isTar bool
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
	return Item{Source: path, name: stagedName(path), write: func(w io.Writer) error { return copyFile(w, path) }}
}

func copyFile(w io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(w, file)
	return err
}

// Tree stages a folder, or an archive of one, as a tar file.
func Tree(path string, options PackOptions) (Item, error) {
	info, err := os.Stat(path)
	if err != nil {
		return Item{}, err
	}
	if info.IsDir() {
		return packed(path, "folder", func(w *tar.Writer) error { return packFolder(w, path, options) }), nil
	}
	head, err := readHead(path)
	if err != nil {
		return Item{}, err
	}
	// The name stays recognisable in a node's messages, but the content decides its extension.
	item := File(path)
	base := archiveExtension.ReplaceAllString(item.name, "")
	switch {
	case bytes.HasPrefix(head, gzipMagic):
		item.name = base + ".tar.gz"
	case bytes.HasPrefix(head[min(len(head), 257):], []byte("ustar")):
		item.name = base + ".tar"
	default:
		// YARN's own unzip would turn symbolic links into text files.
		archive, err := zip.OpenReader(path)
		if err != nil {
			return Item{}, fmt.Errorf("%s is not a folder or a whole zip, tar or tar.gz archive; pack it again in one of those forms", path)
		}
		return packed(path, item.name, func(w *tar.Writer) error { return repackZip(w, path) }), archive.Close()
	}
	item.isTar = true
	return item, nil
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

func readHead(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, 512))
}
