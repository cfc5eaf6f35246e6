package main

import (
	"io/fs"
	"strconv"
	"time"
)

// listed is the JSON form of a file or folder.
type listed struct {
	Path     string    `json:"path"`
	Folder   bool      `json:"folder"`
	Size     int64     `json:"size"`
	Mode     string    `json:"mode"`
	Modified time.Time `json:"modified"`
}

func (f files) list(locations []string) error {
	if len(locations) == 0 {
		locations = []string{"."}
	}
	found, err := find(locations, f.resolve)
	if err != nil {
		return err
	}
	all := []listed{}
	for _, e := range found {
		err := fs.WalkDir(e.Path, ".", func(name string, child fs.DirEntry, err error) error {
			if err != nil || (name == "." && child.IsDir()) {
				return err
			}
			info, err := child.Info()
			if err != nil {
				return err
			}
			all = append(all, listed{e.Join(name).URI(), info.IsDir(), info.Size(), info.Mode().String(), info.ModTime()})
			if info.IsDir() && !f.Bool("recursive") {
				return fs.SkipDir
			}
			return nil
		})
		if err != nil {
			return explainFile(e.Path, err)
		}
	}
	if f.Bool("json") {
		return printJSON(all)
	}
	var rows [][]string
	for _, item := range all {
		rows = append(rows, []string{item.Mode, strconv.FormatInt(item.Size, 10), item.Modified.Local().Format(time.DateTime), item.Path})
	}
	return printTable(rows)
}
