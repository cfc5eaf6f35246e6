// Package checkpoint keeps the application master's state in the job's folder. Each save is a new
// file, so a write that is cut short spoils nothing, and a master that has been replaced overwrites nothing.
package checkpoint

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"slices"

	"tony/internal/api"
	"tony/internal/store"
)

const (
	nameFormat = "master-v1-%d-%d.json"
	// kept is how many files stay, for when the newest is damaged.
	kept = 3
	// maxBytes is well above the state of the largest job.
	maxBytes = 256 << 20
)

var (
	// ErrJobOver means that the job's folder has been removed.
	ErrJobOver = errors.New("the job's folder is gone")
	// ErrUnreadable means that a file is listed, and may be whole and the newest.
	ErrUnreadable = errors.New("cannot be read")
	// ErrDamaged means that there are files, and that none can be used.
	ErrDamaged = errors.New("every copy of the application master's state is damaged")
)

// name orders the files: a later master's outrank all of an earlier one's.
type name struct{ master, sequence int }

func (n name) String() string { return fmt.Sprintf(nameFormat, n.master, n.sequence) }

type envelope struct {
	CRC32 uint32          `json:"crc32"`
	State json.RawMessage `json:"state"`
}

// list gives the newest first.
func list(dir fs.FS) (names []name, err error) {
	entries, err := fs.ReadDir(dir, ".")
	planned := slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == api.PlanFile })
	if errors.Is(err, fs.ErrNotExist) || (err == nil && !planned) {
		return nil, ErrJobOver
	}
	for _, entry := range entries {
		var n name
		if _, err := fmt.Sscanf(entry.Name(), nameFormat, &n.master, &n.sequence); err == nil && n.String() == entry.Name() {
			names = append(names, n)
		}
	}
	slices.SortFunc(names, func(a, b name) int {
		return cmp.Or(cmp.Compare(b.master, a.master), cmp.Compare(b.sequence, a.sequence))
	})
	return names, err
}

// Write saves a checkpoint. It may be called again after an error.
func Write(dir store.Path, c api.Checkpoint) error {
	state, err := json.Marshal(c)
	if err != nil {
		return err
	}
	data := fmt.Appendf(nil, `{"crc32":%d,"state":%s}`+"\n", crc32.ChecksumIEEE(state), state)
	file := dir.Join(name{c.Master, c.Sequence}.String())
	if err = file.WriteFile(data, 0o600); errors.Is(err, fs.ErrExist) {
		if err = file.RemoveAll(); err == nil {
			err = file.WriteFile(data, 0o600)
		}
	}
	return err
}

// Prune removes the files that are no longer needed.
func Prune(dir store.Path) error {
	names, err := list(dir)
	for _, old := range names[min(kept, len(names)):] {
		err = errors.Join(err, dir.Join(old.String()).RemoveAll())
	}
	return err
}

// Reader finds the newest checkpoint that is whole. It reads a file only once.
type Reader struct {
	Dir fs.FS
	// SkipUnreadable takes a file that cannot be read for damaged, and not for one that is away.
	SkipUnreadable bool
	last           api.Checkpoint
}

// Read also names the newer files that it passed over. A job without any has the zero Checkpoint.
func (r *Reader) Read() (c api.Checkpoint, damaged []string, err error) {
	names, err := list(r.Dir)
	if err != nil {
		return c, nil, err
	}
	for _, n := range names {
		if n == (name{r.last.Master, r.last.Sequence}) {
			return r.last, damaged, nil
		}
		data, err := readFile(r.Dir, n.String())
		if err != nil && !r.SkipUnreadable {
			return c, nil, fmt.Errorf("%s %w: %w", n, ErrUnreadable, err)
		}
		if c, ok := decode(data); ok && n == (name{c.Master, c.Sequence}) {
			r.last = c
			return c, damaged, nil
		}
		damaged = append(damaged, n.String())
	}
	// Before the first save comes the beginning, but nothing is known of what was pruned.
	if len(names) >= kept || (len(names) > 0 && names[len(names)-1].sequence > 1) {
		return c, damaged, ErrDamaged
	}
	return c, damaged, nil
}

func readFile(dir fs.FS, name string) ([]byte, error) {
	file, err := dir.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxBytes))
}

func decode(data []byte) (c api.Checkpoint, ok bool) {
	var e envelope
	ok = json.Unmarshal(data, &e) == nil && bytes.HasPrefix(e.State, []byte("{")) && crc32.ChecksumIEEE(e.State) == e.CRC32 && json.Unmarshal(e.State, &c) == nil
	return c, ok
}
