package stage

import (
	"archive/tar"
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"

	"tony/internal/store"
)

var gzipMagic = []byte{0x1f, 0x8b}

func decompressed(packed io.Reader) (io.Reader, error) {
	buffered := bufio.NewReaderSize(packed, 64<<10)
	if head, _ := buffered.Peek(len(gzipMagic)); !bytes.Equal(head, gzipMagic) {
		return buffered, nil
	}
	return gzip.NewReader(buffered)
}

// Unpack extracts a tar or tar.gz file into dir, and writes nothing outside it. Files and links
// that are already at the top of dir win over the archive's: they are a container's resources.
func Unpack(archivePath, dir string) error {
	file, err := os.Open(archivePath)
	if err != nil {
		return err
	}
	defer file.Close()
	return UnpackStream(file, dir)
}

// UnpackStream is Unpack for an archive that is not in a file.
func UnpackStream(packed io.Reader, dir string) error {
	stream, err := decompressed(packed)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	existing, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	taken := map[string]bool{}
	for _, entry := range existing {
		taken[entry.Name()] = !entry.IsDir()
	}
	for archive := tar.NewReader(stream); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return checkEnd(stream)
		}
		if err != nil {
			return err
		}
		name := path.Clean(header.Name)
		if top, _, _ := strings.Cut(name, "/"); taken[top] {
			continue
		}
		if err := extract(root, name, header, archive); err != nil {
			return fmt.Errorf("entry %s: %w", header.Name, err)
		}
	}
}

// checkEnd has gzip compare its checksum, as a large remote archive has not been inspected. Like tar, it allows padding after that.
func checkEnd(stream io.Reader) error {
	if _, err := io.Copy(io.Discard, stream); errors.Is(err, gzip.ErrChecksum) {
		return fmt.Errorf("it is damaged (%w); pack it again", err)
	}
	return nil
}

func extract(root *os.Root, name string, header *tar.Header, content io.Reader) error {
	if !filepath.IsLocal(name) {
		return errOutside
	}
	if header.Typeflag == tar.TypeDir {
		return root.MkdirAll(name, 0o755)
	}
	if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	_ = root.Remove(name) // a later entry replaces an earlier one; creating it reports any real fault
	switch header.Typeflag {
	case tar.TypeSymlink:
		return root.Symlink(header.Linkname, name)
	case tar.TypeLink:
		return root.Link(header.Linkname, name)
	case tar.TypeReg, tar.TypeGNUSparse:
		file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fs.FileMode(header.Mode).Perm()|0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		if err = errors.Join(err, file.Close()); err != nil || header.ModTime.Unix() <= 0 {
			return err
		}
		return root.Chtimes(name, header.ModTime, header.ModTime)
	}
	return nil
}

// UnpackFrom extracts an archive into dir from where it is, as a node would. Unlike [Unpack], it takes a zip too.
func UnpackFrom(path store.Path, dir string) error {
	item, err := archiveItem(path.URI(), remote(path), false)
	if err != nil {
		return err
	}
	content := piped(item.write)
	defer content.Close()
	return UnpackStream(content, dir)
}
