package stage

import (
	"archive/tar"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/git-pkgs/gitignore"
)

// PackOptions says how a folder is packed.
type PackOptions struct {
	// Environment keeps modification times, by which Python trusts its compiled files, and keeps
	// links that lead outside, such as one to the nodes' own interpreter. Otherwise those are
	// replaced by what they point to, since it would be missing on the nodes. An environment is
	// packed whole, whatever the other options say.
	Environment bool
	// Exclude lists files and folders to leave out.
	Exclude []string
	// ExcludePatterns are as in a .tonyignore file, and no such file can undo them.
	ExcludePatterns []string
	// Ignore also leaves out what .tonyignore files name.
	Ignore bool
}

// maxSourceEntries bounds a source folder, in which a data set may have been left.
const maxSourceEntries = 200_000

type packer struct {
	visit       func(header *tar.Header, source string) error
	environment bool
	excluded    []fs.FileInfo
	patterns    *gitignore.Matcher
	ignored     *gitignore.Matcher
	// room is how many more entries sources may have. For other folders it is nil.
	room *int
}

// packFolder writes entries in name order, without owners, so that equal content packs equally.
func packFolder(out *tar.Writer, dir string, options PackOptions) error {
	return walkFolder(dir, options, func(header *tar.Header, source string) error {
		if err := out.WriteHeader(header); err != nil || header.Typeflag != tar.TypeReg {
			return err
		}
		if err := local(source).copyTo(out); err != nil {
			return fmt.Errorf("pack %s: %w", header.Name, err)
		}
		return nil
	})
}

// walkFolder visits each entry that is packed, with the path that its content has on this machine.
func walkFolder(dir string, options PackOptions, visit func(header *tar.Header, source string) error) error {
	return newPacker(options, visit).walk(dir)
}

// Environments lists the Python environments directly inside dir that would be packed with it.
func Environments(dir string, options PackOptions) (found []string) {
	options.ExcludePatterns = append(slices.Clip(options.ExcludePatterns), "/*/*")
	// What cannot be walked is for the packing to report.
	_ = walkFolder(dir, options, func(header *tar.Header, source string) error {
		for _, mark := range []string{"conda-meta", "pyvenv.cfg"} {
			if _, err := os.Stat(filepath.Join(source, mark)); err == nil && header.Typeflag == tar.TypeDir {
				found = append(found, header.Name)
				break
			}
		}
		return nil
	})
	return found
}

func newPacker(options PackOptions, visit func(*tar.Header, string) error) packer {
	p := packer{visit: visit, environment: options.Environment, patterns: gitignore.New("")}
	p.patterns.AddPatterns([]byte(strings.Join(options.ExcludePatterns, "\n")), "")
	if options.Ignore {
		p.ignored, p.room = gitignore.New(""), new(maxSourceEntries)
	}
	for _, name := range options.Exclude {
		if info, err := os.Stat(name); err == nil {
			p.excluded = append(p.excluded, info)
		}
	}
	return p
}

func (p packer) walk(dir string) error {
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
	if err == nil && p.ignored != nil {
		file := filepath.Join(dir, ignoreFile)
		err = addIgnoreFile(p.ignored, local(file), file, name)
	}
	if err == nil && p.room != nil {
		err = p.count(dir, name, entries)
	}
	if err != nil {
		return err
	}
	for _, e := range entries {
		if p.patterns.MatchPath(path.Join(name, e.Name()), e.IsDir()) {
			continue // by name alone, since it may be gone already
		}
		if err := p.add(dir+"/"+e.Name(), path.Join(name, e.Name()), path.Join(inner, e.Name()), parents); err != nil {
			return err
		}
	}
	return nil
}

// count goes by names alone, so that a huge folder is refused before any of its files is touched.
func (p packer) count(dir, name string, entries []fs.DirEntry) error {
	for _, e := range entries {
		if child := path.Join(name, e.Name()); p.patterns.MatchPath(child, e.IsDir()) || p.ignored.MatchPath(child, e.IsDir()) {
			continue
		}
		if *p.room--; *p.room < 0 {
			return refusal{fmt.Errorf("it has more than %d files and folders, the last in %s; name what tasks do not need in a %s file, and leave data on HDFS",
				maxSourceEntries, filepath.Clean(dir), ignoreFile)}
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
	if p.ignored != nil && p.ignored.MatchPath(name, info.IsDir()) {
		return nil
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
	if err := p.visit(header, source); err != nil || header.Typeflag != tar.TypeDir {
		return err
	}
	return p.addChildren(source, name, inner, append(parents, info))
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
