package lab

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

const (
	dirPattern = "tony-lab-*"
	lockName   = "owner.lock"
)

// claimDir makes a cluster's folder, and first removes any whose owner has crashed.
func claimDir() (dir string, lock *os.File, err error) {
	stale, _ := filepath.Glob(filepath.Join(os.TempDir(), dirPattern, lockName))
	for _, path := range stale {
		if lock, err := takeLock(path); err == nil {
			removeCluster(filepath.Dir(path))
			_ = lock.Close()
		}
	}
	if dir, err = os.MkdirTemp("", dirPattern); err != nil {
		return "", nil, err
	}
	// The lock gets its name only once it is held, so that no one takes the folder for stale.
	if lock, err = takeLock(filepath.Join(dir, "new.lock")); err != nil {
		return "", nil, err
	}
	return dir, lock, os.Rename(lock.Name(), filepath.Join(dir, lockName))
}

func takeLock(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

// removeCluster kills the containers, which outlive a NodeManager that was killed.
func removeCluster(dir string) {
	for range 50 {
		killed := killContainers(dir)
		// Nodes leave their caches read-only.
		_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				_ = os.Chmod(path, 0o700)
			}
			return nil
		})
		if !killed && os.RemoveAll(dir) == nil {
			return
		}
		time.Sleep(100 * time.Millisecond)
	}
}
