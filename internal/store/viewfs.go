package store

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"tony/conf"
)

func (s *Stores) mountTable(name string) (conf.MountTable, error) {
	table, known := s.hadoop.MountTables[name]
	if !known {
		return table, fmt.Errorf("no file in %s has a mount table for viewfs://%s; check the name, and that core-site.xml has or includes the fs.viewfs.mounttable keys", s.hadoop.Dir, name)
	}
	return table, nil
}

func (s *Stores) unmount(tableName, name string) (string, error) {
	table, err := s.mountTable(tableName)
	if err != nil {
		return "", err
	}
	target, mounted := table.Target(name)
	if !mounted {
		return "", fmt.Errorf("viewfs://%s%s is not within a mount point; use a path below one of %s", tableName, name, strings.Join(slices.Sorted(maps.Keys(table.Links)), ", "))
	}
	return target, nil
}

// Behind returns the URIs of the file systems that a location's own stands for: under viewfs,
// every one that is mounted.
func (s *Stores) Behind(location string) (uris []string, err error) {
	scheme, authority, _ := s.qualify(location)
	if scheme != "viewfs" {
		return []string{scheme + "://" + authority}, nil
	}
	table, err := s.mountTable(authority)
	for _, target := range table.Links {
		scheme, authority, _ := conf.SplitURI(target)
		uris = append(uris, scheme+"://"+authority)
	}
	slices.Sort(uris)
	return slices.Compact(uris), err
}

// MountPoint finds a mount whose target is this path, or lies within it.
func (s *Stores) MountPoint(p Path) (point string, found bool) {
	if s.hadoop == nil {
		return "", false
	}
	for _, table := range s.hadoop.MountTables {
		for point, target := range table.Links {
			if p.Holds(target) {
				return point, true
			}
		}
	}
	return "", false
}
