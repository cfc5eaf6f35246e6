package stage

import (
	"archive/tar"
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// parallelFolders is more than there may be cores, since a network file system answers slowly.
const parallelFolders = 8

// timekeeping says how far a file system's change times can be trusted. Greater is worse.
type timekeeping int

const (
	// ownClock is for a file system that takes them from this machine's clock.
	ownClock timekeeping = iota
	// serversClock is for one that takes them from a clock which may be any amount behind.
	serversClock
	// noChangeTimes is for one where a file can change while all of its times stay the same, as on FAT or FUSE.
	noChangeTimes
)

var errNoChangeTimes = errors.New("its file system keeps no change times")

// stamp sums up the status of an item's files. It differs once any of them has changed.
type stamp struct {
	sum [sha256.Size]byte
	// changed is the latest change time.
	changed time.Time
	// kept is the worst of their file systems'.
	kept timekeeping
	size int64
}

// stamper makes one stamp. It is safe for concurrent use.
type stamper struct {
	classify func(path string) timekeeping
	// watch has later writes through memory mappings change the stamp.
	watch bool

	mu      sync.Mutex
	stamp   stamp
	devices map[uint64]timekeeping
}

// statuses is one part of a stamp. No two parts are alike, since each begins with a name of its own.
type statuses struct {
	data          []byte
	changed, size int64
}

func (s *statuses) addName(name string) { s.data = append(append(s.data, name...), 0) }

func (s *statuses) add(status *unix.Stat_t) {
	// A program can set a file's modification time back, but not its change time.
	for _, n := range [...]uint64{deviceOf(status), status.Ino, uint64(status.Mode), uint64(status.Size), uint64(status.Mtim.Nano()), uint64(status.Ctim.Nano())} {
		s.data = binary.LittleEndian.AppendUint64(s.data, n)
	}
	s.changed, s.size = max(s.changed, status.Ctim.Nano()), s.size+status.Size
}

func deviceOf(status *unix.Stat_t) uint64 { return uint64(status.Dev) } //nolint:unconvert // it is narrower on macOS

// merge takes parts in any order.
func (s *stamper) merge(part statuses) {
	sum := sha256.Sum256(part.data)
	s.mu.Lock()
	defer s.mu.Unlock()
	subtle.XORBytes(s.stamp.sum[:], s.stamp.sum[:], sum[:])
	s.stamp.size += part.size
	if changed := time.Unix(0, part.changed); changed.After(s.stamp.changed) {
		s.stamp.changed = changed
	}
}

// meet notes the file system that a file is on.
func (s *stamper) meet(path string, status *unix.Stat_t) timekeeping {
	s.mu.Lock()
	defer s.mu.Unlock()
	kept, known := s.devices[deviceOf(status)]
	if !known {
		kept = s.classify(path)
		s.devices[deviceOf(status)], s.stamp.kept = kept, max(s.stamp.kept, kept)
	}
	return kept
}

// openStatus opens a file to ask for its status. Only that makes NFS ask its server, as it would before a read.
func openStatus(path string, status *unix.Stat_t) (fd int, err error) {
	if fd, err = unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0); err != nil {
		return 0, err
	}
	if err := unix.Fstat(fd, status); err != nil {
		_ = unix.Close(fd)
		return 0, err
	}
	return fd, nil
}

func (s *stamper) addFile(part *statuses, path string) error {
	var status unix.Stat_t
	switch err := unix.Stat(path, &status); {
	case err != nil:
		return err
	case status.Mode&unix.S_IFMT != unix.S_IFREG:
		return fmt.Errorf("%s is not a regular file", path)
	}
	switch kept := s.meet(path, &status); {
	case kept == noChangeTimes:
		return errNoChangeTimes
	case kept == serversClock || s.watch:
		fd, err := openStatus(path, &status)
		if err != nil {
			return err
		}
		if s.watch {
			err = watchMappings(fd)
		}
		if err = cmp.Or(err, unix.Close(fd)); err != nil {
			return err
		}
	}
	part.add(&status)
	return nil
}

// stampFunc gives a stamper all of an item's files.
type stampFunc func(context.Context, *stamper) error

func stampFile(path string) stampFunc {
	return func(_ context.Context, s *stamper) error {
		var part statuses
		err := s.addFile(&part, path)
		s.merge(part)
		return err
	}
}

// stampPacked follows the packer, through what it leaves out and the links that it follows.
func stampPacked(dir string, options PackOptions) stampFunc {
	return func(ctx context.Context, s *stamper) error {
		return walkFolder(dir, options, func(header *tar.Header, source string) (err error) {
			var part statuses
			part.addName(header.Name)
			part.addName(header.Linkname)
			if part.data = append(part.data, header.Typeflag); header.Typeflag == tar.TypeReg {
				err = s.addFile(&part, source)
			}
			s.merge(part)
			return cmp.Or(err, ctx.Err())
		})
	}
}

// stampWhole is several times quicker, for a folder that is packed just as it is.
func stampWhole(root string) stampFunc {
	return func(ctx context.Context, s *stamper) error {
		walkers, ctx := errgroup.WithContext(ctx)
		walkers.SetLimit(parallelFolders)
		var walk func(name string) error
		walk = func(name string) error {
			folders, err := s.addFolder(root, name)
			for _, folder := range folders {
				next := func() error { return walk(name + "/" + folder) }
				if err == nil && !walkers.TryGo(next) {
					err = next()
				}
			}
			return cmp.Or(err, ctx.Err())
		}
		walkers.Go(func() error { return walk("") })
		return walkers.Wait()
	}
}

// addFolder stamps a folder and the files directly inside it, and returns the names of its folders.
func (s *stamper) addFolder(root, name string) (folders []string, err error) {
	var own, status unix.Stat_t
	path := root + name
	fd, err := openStatus(path, &own)
	if err != nil {
		return nil, err
	}
	dir := os.NewFile(uintptr(fd), path)
	defer dir.Close()
	kept := s.meet(path, &own)
	if kept == noChangeTimes {
		return nil, errNoChangeTimes
	}
	names, err := dir.Readdirnames(0)
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	part := statuses{data: make([]byte, 0, 80*(len(names)+2))}
	part.addName(name)
	part.add(&own)
	for _, entry := range names {
		if err := unix.Fstatat(fd, entry, &status, unix.AT_SYMLINK_NOFOLLOW); err != nil {
			return nil, err
		}
		switch kind := status.Mode & unix.S_IFMT; {
		case kind == unix.S_IFDIR:
			folders = append(folders, entry)
		case kind == unix.S_IFREG && (s.watch || kept != ownClock || status.Dev != own.Dev):
			part.addName(entry)
			if err := s.addFile(&part, path+"/"+entry); err != nil {
				return nil, err
			}
		default:
			part.addName(entry)
			part.add(&status)
		}
	}
	s.merge(part)
	return folders, nil
}
