package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

func (f files) remove(locations []string) error {
	var doomed []entry
	for _, location := range locations {
		found, err := find([]string{location}, f.resolve)
		if err != nil && (!errors.Is(err, fs.ErrNotExist) || !f.Bool("force")) {
			return err
		}
		doomed = append(doomed, found...)
	}
	for _, e := range doomed {
		if f.holdsHome(e) {
			return fmt.Errorf("%s is, or holds, your home or working folder, which tony does not delete; name what is inside it", e.URI())
		}
		if point, mounted := f.stores.MountPoint(e.Path); mounted {
			return fmt.Errorf("%s is, or holds, the viewfs mount point %s, which tony does not delete; name what is inside it", e.URI(), point)
		}
		if e.info.IsDir() && !f.Bool("recursive") {
			return fmt.Errorf("%s is a folder; pass -r to delete it with all that is in it", e.URI())
		}
	}
	for _, e := range doomed {
		if err := e.RemoveAll(); err != nil {
			return explainFile(e.Path, err)
		}
	}
	return nil
}

// holdsHome is not fooled by another name for the same NameNode, or by a link.
func (f files) holdsHome(e entry) bool {
	if !e.IsLocal() {
		home, _ := f.resolve(".")
		if e.InBucket() && e.Prefix != home.Prefix { // a bucket has only one name
			return e.Name == "/"
		}
		return e.Name == "/" || strings.HasPrefix(home.Name+"/", e.Name+"/")
	}
	doomed, _ := os.Lstat(e.Name)
	here, _ := os.Getwd()
	for _, dir := range []string{here, os.Getenv("HOME"), f.origin} {
		dir, _ = filepath.EvalSymlinks(dir) // one that is not there needs no guard
		for previous := ""; dir != previous; previous, dir = dir, filepath.Dir(dir) {
			if info, err := os.Stat(dir); err == nil && os.SameFile(doomed, info) {
				return true
			}
		}
	}
	return false
}
