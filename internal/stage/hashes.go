package stage

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"
)

const (
	// hashesDir needs a new version whenever the same files would give another digest.
	hashesDir = "hashes-v1"
	maxHashes = 1000
	// minRemembered leaves out what is hashed in a few milliseconds.
	minRemembered = 4 << 20
	// settling is longer than any file system's tick. A second change within a tick leaves a file's times as they were.
	settling = 2 * time.Second
)

// Hashes remembers the digests of local files and folders from one run to the next, in a small file
// for each. Any fault of those files only costs the time to hash again. It is safe for concurrent use.
type Hashes struct {
	dir      string
	least    int64
	now      func() time.Time
	classify func(path string) timekeeping

	mu sync.Mutex
	// unsaved is by file name. A zero value is to be forgotten.
	unsaved map[string]memory
}

// memory is what was last known of an item.
type memory struct {
	Stamp string
	// Seen is when the files had that stamp, by this machine's clock.
	Seen time.Time
	// Digest is empty if the files were read too soon after a change for the stamp to stand for them.
	Digest string
	Length int64
}

// NewHashes keeps its files in a folder within home.
func NewHashes(home string) *Hashes {
	return &Hashes{dir: filepath.Join(home, hashesDir), least: minRemembered, now: time.Now, classify: timekeepingOf, unsaved: map[string]memory{}}
}

// Attach returns an item that is not read for its digest while its files are unchanged. h may be nil.
func (h *Hashes) Attach(item Item) Item {
	if item.stamp != nil {
		item.hashes = h
	}
	return item
}

func (h *Hashes) stampOf(ctx context.Context, item Item, watch bool) (stamp, error) {
	s := stamper{classify: h.classify, watch: watch, devices: map[uint64]timekeeping{}}
	err := item.stamp(ctx, &s)
	return s.stamp, err
}

func (h *Hashes) digest(ctx context.Context, item Item) (string, int64, error) {
	began := h.now()
	before, err := h.stampOf(ctx, item, false)
	if _, refused := errors.AsType[refusal](err); refused {
		return "", 0, err
	} else if err != nil || before.size < h.least {
		return item.hash(ctx) // which reports any real fault
	}
	name, current := memoryName(item), memory{Stamp: hex.EncodeToString(before.sum[:]), Seen: h.now()}
	last := h.recall(name)
	if last.Stamp == current.Stamp && last.Digest != "" {
		return last.Digest, last.Length, nil
	}
	if last.Stamp == current.Stamp && last.Seen.Before(current.Seen) {
		current.Seen = last.Seen
	}
	unchanged := func(watch bool) bool {
		again, err := h.stampOf(ctx, item, watch)
		return err == nil && again.sum == before.sum
	}
	// Another machine's clock tells nothing of a file's age. Having seen the same stamp a while ago does.
	settled := began.Sub(current.Seen) > settling || (before.kept == ownClock && began.Sub(before.changed) > settling)
	settled = settled && unchanged(true)
	digest, length, err := item.hash(ctx)
	if err != nil {
		return "", 0, err
	}
	if settled && unchanged(false) {
		current.Digest, current.Length = digest, length
	}
	h.note(name, current)
	return digest, length, nil
}

// verify forgets a digest that an upload has proved wrong, as after a write through a memory mapping.
func (h *Hashes) verify(item Item, digest string) {
	name := memoryName(item)
	if last := h.recall(name); last.Digest != "" && last.Digest != digest {
		h.note(name, memory{})
		_ = os.Remove(filepath.Join(h.dir, name)) // at once, since the submission may now fail
	}
}

// memoryName includes the host, since machines that share a home folder number their devices alike.
func memoryName(item Item) string {
	host, _ := os.Hostname()
	path, _ := filepath.Abs(item.Source) // the stamp tells any two files apart
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %t", host, path, item.name, item.environment))
	return hex.EncodeToString(sum[:16])
}

func (h *Hashes) note(name string, m memory) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.unsaved[name] = m
}

// sealed is the content of a memory's file.
type sealed struct {
	CRC32  uint32
	Memory json.RawMessage
}

func (h *Hashes) recall(name string) memory {
	h.mu.Lock()
	m, found := h.unsaved[name]
	h.mu.Unlock()
	if found {
		return m
	}
	file, err := os.OpenFile(filepath.Join(h.dir, name), os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return memory{}
	}
	defer file.Close()
	var content sealed
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || !isPrivate(info) ||
		json.NewDecoder(io.LimitReader(file, 1<<10)).Decode(&content) != nil ||
		crc32.ChecksumIEEE(content.Memory) != content.CRC32 || json.Unmarshal(content.Memory, &m) != nil {
		return memory{}
	}
	return m
}

// isPrivate matters because whoever writes a digest chooses what a job runs.
func isPrivate(info fs.FileInfo) bool {
	return int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() && info.Mode()&0o022 == 0
}

// Save writes down what has been learnt. Until then nothing on disk changes. h may be nil.
func (h *Hashes) Save() {
	if h == nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.unsaved) == 0 || os.MkdirAll(h.dir, 0o700) != nil {
		return
	}
	if info, err := os.Stat(h.dir); err != nil || !isPrivate(info) {
		return
	}
	for name, m := range h.unsaved {
		h.write(name, m)
	}
	clear(h.unsaved)
	h.trim()
}

// write replaces a file whole, so that of racing clients one wins.
func (h *Hashes) write(name string, m memory) {
	file, err := os.CreateTemp(h.dir, "tmp-")
	if err != nil {
		return
	}
	data, _ := json.Marshal(m) // these fields always encode
	err = json.NewEncoder(file).Encode(sealed{crc32.ChecksumIEEE(data), data})
	if file.Close() != nil || err != nil || os.Rename(file.Name(), filepath.Join(h.dir, name)) != nil {
		_ = os.Remove(file.Name())
	}
}

// trim removes the older half of a full folder, and with it whatever killed clients left.
func (h *Hashes) trim() {
	entries, _ := os.ReadDir(h.dir)
	if len(entries) <= maxHashes {
		return
	}
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, info := range files[min(len(files), maxHashes/2):] {
		_ = os.Remove(filepath.Join(h.dir, info.Name())) // another client may be trimming too
	}
}
