package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strings"
	"time"
)

// writeArchives writes an archive for each platform, and SHA256SUMS, which lists only those.
func (r release) writeArchives(platforms []string, dir string) error {
	var archives []file
	var sums []byte
	for _, platform := range platforms {
		files, err := r.files(platform)
		if err != nil {
			return err
		}
		top := "tony-" + r.version + "-" + strings.ReplaceAll(platform, "/", "-")
		archive := file{name: top + ".tar.gz", mode: 0o644}
		if archive.data, err = pack(files, top, r.date); err != nil {
			return err
		}
		archives, sums = append(archives, archive), fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(archive.data), archive.name)
		fmt.Println(filepath.Join(dir, archive.name))
	}
	return writeAll(append(archives, file{"SHA256SUMS", 0o644, sums}), dir)
}

// pack gives every entry to root, with one date, below one folder.
func pack(files []file, top string, date time.Time) ([]byte, error) {
	var out bytes.Buffer
	compressor := gzip.NewWriter(&out)
	archive := tar.NewWriter(compressor)
	made := map[string]bool{".": true}
	var addFolder func(name string) error
	addFolder = func(name string) error {
		if made[name] {
			return nil
		}
		made[name] = true
		return errors.Join(addFolder(path.Dir(name)), archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: 0o755, ModTime: date}))
	}
	for _, f := range files {
		name := path.Join(top, f.name)
		err := errors.Join(addFolder(path.Dir(name)), archive.WriteHeader(&tar.Header{Name: name, Mode: int64(f.mode), Size: int64(len(f.data)), ModTime: date}))
		if err == nil {
			_, err = archive.Write(f.data)
		}
		if err != nil {
			return nil, fmt.Errorf("pack %s: %w", name, err)
		}
	}
	err := errors.Join(archive.Close(), compressor.Close())
	return out.Bytes(), err
}
