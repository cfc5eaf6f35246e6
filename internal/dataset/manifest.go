package dataset

import (
	"archive/zip"
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"strconv"
)

// manifestVersion changes only if a field is taken away, or changes its meaning.
const manifestVersion = 1

// manifest is what one task is told.
type manifest struct {
	Version int    `json:"version"`
	Role    string `json:"role"`
	Index   int    `json:"index"`
	Tasks   int    `json:"tasks"`
	Table   string `json:"table,omitempty"`
	Layout
	PartitionKeys []Column `json:"partitionKeys"`
	TotalFiles    int      `json:"totalFiles"`
	TotalBytes    int64    `json:"totalBytes"`
	Bytes         int64    `json:"bytes"`
	Files         []File   `json:"files"`
}

// shareEntry names a task's manifest within its role's zip file.
func shareEntry(index int) string { return strconv.Itoa(index) + ".json" }

// undividedEntry is all that an elastic role's zip file holds: an inventory, and then each File on a line.
const undividedEntry = "undivided.jsonl"

// inventory is enough to tell whose each file is, so that a task need keep only its own in memory.
type inventory struct {
	Blank     manifest
	Processes int
	Sizes     []int64
}

// blank is a manifest that is no task's yet.
func (d Dataset) blank(role string) manifest {
	m := manifest{
		Version: manifestVersion, Role: role, Table: d.Table, Layout: d.Layout, PartitionKeys: orEmpty(d.PartitionKeys),
		TotalFiles: len(d.Files), TotalBytes: Bytes(d.Files),
	}
	m.Columns = orEmpty(m.Columns)
	return m
}

func (m manifest) write(w io.Writer, index, tasks int, share []File) error {
	m.Index, m.Tasks, m.Bytes, m.Files = index, tasks, Bytes(share), orEmpty(share)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(m)
}

// Manifests packs a manifest for each share into one zip file, which a node fetches once for all
// of a role's containers. The same shares give the same bytes.
func (d Dataset) Manifests(role string, shares [][]File) ([]byte, error) {
	var out bytes.Buffer
	archive, blank := zip.NewWriter(&out), d.blank(role)
	for index, share := range shares {
		entry, err := archive.Create(shareEntry(index))
		if err == nil {
			err = blank.write(entry, index, len(shares), share)
		}
		if err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return out.Bytes(), err
}

// Undivided packs the zip file of an elastic role, whose tasks work out their shares at each size.
func (d Dataset) Undivided(role string, processes int) ([]byte, error) {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	entry, err := archive.Create(undividedEntry)
	if err != nil {
		return nil, err
	}
	lines := json.NewEncoder(entry)
	err = lines.Encode(inventory{d.blank(role), processes, sizesOf(d.Files)})
	for _, file := range d.Files {
		err = cmp.Or(err, lines.Encode(file))
	}
	err = cmp.Or(err, archive.Close())
	return out.Bytes(), err
}

// WriteManifest takes a task's manifest from its role's zip file. elasticSize is zero for a role of a fixed size.
func WriteManifest(w io.Writer, zipFile string, index, elasticSize int) error {
	archive, err := zip.OpenReader(zipFile)
	if err != nil {
		return err
	}
	defer archive.Close()
	name := shareEntry(index)
	if elasticSize > 0 {
		name = undividedEntry
	}
	entry, err := archive.Open(name)
	if err != nil {
		return err
	}
	defer entry.Close()
	if elasticSize > 0 {
		return writeShare(w, json.NewDecoder(entry), index, elasticSize)
	}
	_, err = io.Copy(w, entry)
	return err
}

// writeShare gives a task what [Split] would.
func writeShare(w io.Writer, lines *json.Decoder, index, tasks int) error {
	var all inventory
	if err := lines.Decode(&all); err != nil {
		return err
	}
	var share []File
	for _, task := range deal(all.Sizes, tasks) {
		var file File
		if err := lines.Decode(&file); err != nil {
			return err
		}
		if task == index {
			share = append(share, file)
		}
	}
	assignRanks(share, all.Processes)
	return all.Blank.write(w, index, tasks, share)
}

// orEmpty keeps a list from being null in JSON.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
