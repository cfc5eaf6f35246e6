package stage

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"
)

// sizeFollows flags an entry whose sizes and checksum come after its content, as well as in the directory.
const sizeFollows = 0x8

func readZip(open opener, read func(*zip.Reader) error) error {
	file, err := open()
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	archive, err := zip.NewReader(file.(io.ReaderAt), info.Size())
	if err != nil {
		return err
	}
	return read(archive)
}

// visitZip presents a zip file's entries as those of a tar file. An entry is opened only if it is read.
func visitZip(open opener, visit func(*tar.Header, io.Reader) error) error {
	return readZip(open, func(archive *zip.Reader) error {
		for _, f := range archive.File {
			if err := visitEntry(f, visit); err != nil {
				return err
			}
		}
		return nil
	})
}

// nodeCanUnzip reports whether YARN, which reads a zip as a stream and knows no links, would get it right.
func nodeCanUnzip(open opener) (can bool) {
	head, _ := readHead(open)
	_ = readZip(open, func(archive *zip.Reader) error { // if it cannot be read, the copy says why
		can = bytes.HasPrefix(head, []byte("PK")) && !slices.ContainsFunc(archive.File, func(f *zip.File) bool {
			return f.Mode()&fs.ModeSymlink != 0 || (f.Method == zip.Store && f.Flags&sizeFollows != 0) || strings.Contains(f.Name, `\`)
		})
		return nil
	})
	return can
}

// byDirectory has an entry checked against the directory's checksum alone, as a spliced one is.
func byDirectory(f zip.File) *zip.File {
	if f.CRC32 != 0 { // which would then not be compared
		f.Flags &^= sizeFollows
	}
	return &f
}

func visitEntry(f *zip.File, visit func(*tar.Header, io.Reader) error) error {
	content := &lazyReader{open: byDirectory(*f).Open, name: f.Name}
	defer content.close()
	if encrypted := f.Flags&1 != 0; encrypted || (f.Method != zip.Store && f.Method != zip.Deflate) {
		return refusal{fmt.Errorf("entry %s has a password, or is not compressed with deflate; pack the archive with plain zip -ry", f.Name)}
	}
	mode := f.Mode()
	if creator := f.CreatorVersion >> 8; creator != 3 && creator != 19 {
		mode |= 0o111 // only Unix and macOS record modes, and any of the files may be a program
	}
	var link []byte
	if mode&fs.ModeSymlink != 0 {
		var err error
		if link, err = io.ReadAll(io.LimitReader(content, maxName)); err != nil {
			return err
		}
	}
	header := newHeader(path.Clean(strings.ReplaceAll(f.Name, `\`, "/")), mode, f.FileInfo().Size(), string(link))
	header.ModTime = f.Modified.Truncate(time.Second)
	if header.Typeflag != tar.TypeReg {
		return visit(header, strings.NewReader("")) // a zip's folder may have content, and a tar file's may not
	}
	return visit(header, content)
}

// zipItem repacks a zip file, since YARN's own unzip would turn symbolic links into text files.
// Its inspection reads the directory first, which refuses an oversized archive at once.
func zipItem(source string, open opener, verify bool) Item {
	item := packed(source, stagedName(source), func(out *tar.Writer) error {
		return visitZip(open, func(header *tar.Header, content io.Reader) error {
			if err := out.WriteHeader(header); err != nil {
				return err
			}
			return copyContent(out, content)
		})
	})
	splice := &splicer{open: open}
	item.splice = splice
	item.inspect = func(ctx context.Context, in *inspector) error {
		if err := visitZip(open, in.add); err != nil || !verify {
			return err
		}
		return splice.verify(ctx)
	}
	return item
}

// WriteZip writes an archive's or a folder's content as a zip file.
func (item Item) WriteZip(w io.Writer) error {
	content := piped(item.write)
	defer content.Close()
	stream, err := decompressed(content)
	if err != nil {
		return err
	}
	out := zip.NewWriter(w)
	for archive := tar.NewReader(stream); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return out.Close()
		}
		if err != nil {
			return err
		}
		entry := &zip.FileHeader{Name: path.Clean(header.Name), Method: zip.Deflate, Modified: time.Now()}
		if entry.SetMode(header.FileInfo().Mode()); header.Typeflag == tar.TypeDir {
			entry.Name += "/"
		}
		file, err := out.CreateHeader(entry)
		if err == nil {
			_, err = io.Copy(file, io.MultiReader(strings.NewReader(header.Linkname), archive))
		}
		if err != nil {
			return err
		}
	}
}
