package lab

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"tony/internal/process"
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

// Containers returns the processes of the cluster's containers whose environment has the given NAME=VALUE.
func (c *Cluster) Containers(pair string) []process.Info {
	return process.Family(func(p process.Info) bool { return inContainer(c.Dir, p.PID) && process.HasVariable(p.PID, pair) })
}

// inContainer recognises a container's process by the folders that its NodeManager gave it.
func inContainer(dir string, pid int) bool {
	environ, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	return bytes.Contains(append([]byte{0}, environ...), []byte("\x00LOCAL_DIRS="+dir+"/"))
}

// removeCluster kills the containers, which outlive a NodeManager that was killed.
func removeCluster(dir string) {
	for range 50 {
		left := process.Family(func(p process.Info) bool { return inContainer(dir, p.PID) })
		for _, p := range left {
			_ = syscall.Kill(p.PID, syscall.SIGKILL)
		}
		// Nodes leave their caches read-only.
		_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				_ = os.Chmod(path, 0o700)
			}
			return nil
		})
		if len(left) == 0 && os.RemoveAll(dir) == nil {
			return
		}
		time.Sleep(100 * time.Millisecond)
	}
}
