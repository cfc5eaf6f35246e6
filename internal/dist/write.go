package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

func installFiles(files []file, prefix string) error {
	syscall.Umask(0o022) // every user runs what root installs
	err := writeAll(files, prefix)
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w; run as root, or choose another PREFIX", err)
	}
	return err
}

// writeAll replaces no file until all are written, so that a full disk or a closed folder leaves the former
// release whole. Each is then replaced in one step, which a program that is running survives.
func writeAll(files []file, dir string) error {
	partial := func(f file) string { return filepath.Join(dir, f.name) + ".partial" }
	for _, f := range files {
		defer os.Remove(partial(f))
		if err := f.write(partial(f)); err != nil {
			return err
		}
	}
	for _, f := range files {
		if err := os.Rename(partial(f), filepath.Join(dir, f.name)); err != nil {
			return err
		}
	}
	return nil
}

func (f file) write(path string) error {
	_ = os.Remove(path) // a run that was killed may have left it
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, f.mode)
	if err != nil {
		return err
	}
	_, err = out.Write(f.data)
	return errors.Join(err, out.Chmod(f.mode), out.Close())
}
