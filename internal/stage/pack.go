package stage

import (
	"archive/tar"
	"archive/zip"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// PackOptions says how a folder is packed.
type PackOptions struct {
	// Environment keeps modification times, by which Python trusts its compiled files, and keeps
	// links that lead outside, such as one to the nodes' own interpreter. Otherwise those are
	// replaced by what they point to, since it would be missing on the nodes.
	Environment bool
	// Exclude lists files and folders to leave out.
	Exclude []string
}

type packer struct {
	out         *tar.Writer
	environment bool
	excluded    []fs.FileInfo
}

// packFolder writes entries in name order, without owners, so that equal content packs equally.
func packFolder(out *tar.Writer, dir string, options PackOptions) error {
	p := packer{out: out, environment: options.Environment}
	for _, name := range options.Exclude {
		if info, err := os.Stat(name); err == nil {
			p.excluded = append(p.excluded, info)
		}
	}
	info, err := os.Stat(dir)
	if err != nil {
		return err
	}
	return p.addChildren(dir, "", ".", []fs.FileInfo{info})
}

// addChildren packs dir under name. inner is dir's path below the last link that was followed,
// and parents holds the folders that lead here.
func (p packer) addChildren(dir, name, inner string, parents []fs.FileInfo) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, e := range entries {
		if err := p.add(dir+"/"+e.Name(), path.Join(name, e.Name()), path.Join(inner, e.Name()), parents); err != nil {
			return err
		}
	}
	return nil
}

func (p packer) add(source, name, inner string, parents []fs.FileInfo) error {
	info, err := os.Lstat(source)
	if err != nil {
		return err
	}
	var link string
	if info.Mode()&fs.ModeSymlink != 0 {
		if link, err = os.Readlink(source); err != nil {
			return err
		}
		leadsOutside := path.IsAbs(link) || !filepath.IsLocal(path.Join(path.Dir(inner), link))
		if target, err := os.Stat(source); err == nil && leadsOutside && !p.environment {
			info, link, inner = target, "", "."
		}
	}
	isThis := func(other fs.FileInfo) bool { return os.SameFile(info, other) }
	if slices.ContainsFunc(p.excluded, isThis) || (link == "" && !info.IsDir() && !info.Mode().IsRegular()) {
		return nil // sockets and devices mean nothing on another machine
	}
	if slices.ContainsFunc(parents, isThis) {
		return fmt.Errorf("the link %s leads back to a folder that holds it; remove it", filepath.Clean(source))
	}
	header := newHeader(name, info.Mode(), info.Size(), link)
	if p.environment {
		header.ModTime = info.ModTime().Truncate(time.Second)
	}
	switch err := p.out.WriteHeader(header); {
	case err != nil || link != "":
		return err
	case info.IsDir():
		return p.addChildren(source, name, inner, append(parents, info))
	}
	if err := copyFile(p.out, source); err != nil {
		return fmt.Errorf("pack %s: %w", name, err)
	}
	return nil
}

func newHeader(name string, mode fs.FileMode, size int64, link string) *tar.Header {
	h := &tar.Header{Name: name, Mode: 0o644, ModTime: time.Unix(0, 0), Format: tar.FormatGNU}
	if mode.IsDir() || mode&0o111 != 0 {
		h.Mode = 0o755
	}
	switch {
	case link != "":
		h.Typeflag, h.Linkname = tar.TypeSymlink, link
	case mode.IsDir():
		h.Typeflag = tar.TypeDir
	default:
		h.Typeflag, h.Size = tar.TypeReg, size
	}
	return h
}

func repackZip(out *tar.Writer, source string) error {
	archive, err := zip.OpenReader(source)
	if err != nil {
		return err
	}
	defer archive.Close()
	for _, f := range archive.File {
		if err := repackEntry(out, f); err != nil {
			return fmt.Errorf("entry %s: %w; pack the archive again", f.Name, err)
		}
	}
	return nil
}

func repackEntry(out *tar.Writer, f *zip.File) error {
	name := path.Clean(strings.ReplaceAll(f.Name, `\`, "/"))
	if !filepath.IsLocal(name) {
		return errOutside
	}
	content, err := f.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	var link []byte
	if f.Mode()&fs.ModeSymlink != 0 {
		if link, err = io.ReadAll(io.LimitReader(content, 4096)); err != nil {
			return err
		}
	}
	header := newHeader(name, f.Mode(), f.FileInfo().Size(), string(link))
	header.ModTime = f.Modified.Truncate(time.Second)
	if err := out.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.Copy(out, content)
	return err
}
