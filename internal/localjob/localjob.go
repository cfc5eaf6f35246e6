// Package localjob keeps the record of a local job, which stands in for the ResourceManager's.
// The client creates it, and from then on only the job's master writes it.
package localjob

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"tony/internal/api"
)

const (
	recordFile = "state.json"
	lockFile   = "master.lock"
	killFile   = "killed"
	// spareFile keeps spareBytes for the next record, so that a job that has filled the disk still gets its verdict.
	spareFile  = "state.spare"
	spareBytes = 64 << 10
	// MasterLog is the master's log, within the job's folder.
	MasterLog = "logs/master.log"
	// LockDescriptor is where the master inherits the lock, which it holds by staying alive.
	LockDescriptor = 3
)

// Record is the state of a local job. It is stored, so fields may only be added.
type Record struct {
	ID          string    `json:"id"`
	Name        string    `json:"name"`
	User        string    `json:"user"`
	State       string    `json:"state"`
	Diagnostics string    `json:"diagnostics"`
	Started     time.Time `json:"started"`
	Finished    time.Time `json:"finished,omitzero"`
	// Address and PID are the master's, once it has registered.
	Address string `json:"address"`
	PID     int    `json:"pid"`
	// Page is the address of the master's live page. It holds a secret, so only the owner may read the record.
	Page string `json:"page,omitempty"`
	// Died says that the result is not the master's own, but inferred from its absence.
	Died bool `json:"-"`
}

// Lock takes the lock that shows a job's master to be alive.
func Lock(dir string) (*os.File, error) {
	return flock(dir, os.O_CREATE, syscall.LOCK_EX)
}

func flock(dir string, create, how int) (*os.File, error) {
	file, err := os.OpenFile(filepath.Join(dir, lockFile), os.O_RDONLY|create, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), how); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// Read returns a job's record. A job whose master is gone without a verdict has failed.
func Read(dir string) (Record, error) {
	// The lock comes first, because a master writes its verdict and then exits.
	lock, err := flock(dir, 0, syscall.LOCK_SH|syscall.LOCK_NB)
	alive := errors.Is(err, syscall.EWOULDBLOCK)
	if err == nil {
		err = lock.Close()
	}
	if err != nil && !alive {
		return Record{}, err
	}
	path := filepath.Join(dir, recordFile)
	data, err := os.ReadFile(path)
	if err != nil {
		return Record{}, err
	}
	var r Record
	if err := json.Unmarshal(data, &r); err != nil {
		return Record{}, fmt.Errorf("read %s: %w", path, err)
	}
	if alive || !r.Finished.IsZero() {
		return r, nil
	}
	lastSign := filepath.Join(dir, MasterLog)
	r.State, r.Diagnostics = api.StateFailed, "the application master died; see "+lastSign
	if r.PID == 0 {
		r.Diagnostics = "the application master did not start; see " + lastSign + ", which is empty if tony submit was killed first"
	}
	if why, err := os.ReadFile(filepath.Join(dir, killFile)); err == nil {
		r.State, r.Diagnostics, lastSign = api.StateKilled, string(why), filepath.Join(dir, killFile)
	}
	r.Finished, r.Died = r.Started, true
	if info, err := os.Stat(lastSign); err == nil {
		r.Finished = info.ModTime()
	}
	return r, nil
}

// MarkKilled goes before the master is killed, so that no reader takes its death for a crash.
func MarkKilled(dir, diagnostics string) error {
	_ = os.Remove(filepath.Join(dir, spareFile)) // for its room, as there will be no more records
	return os.WriteFile(filepath.Join(dir, killFile), []byte(diagnostics), 0o600)
}

// Write replaces a job's record in one step.
func Write(dir string, r Record) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	spare := filepath.Join(dir, spareFile)
	if err := overwrite(spare, data); err != nil {
		return err
	}
	if err := os.Rename(spare, filepath.Join(dir, recordFile)); err != nil || !r.Finished.IsZero() {
		return err
	}
	// Only the client is refused for lack of room. A master goes on with what it has got.
	if err := overwrite(spare, make([]byte, spareBytes)); r.PID == 0 {
		return err
	}
	return nil
}

// overwrite uses the room that the file has, where [os.WriteFile] would first give that up.
func overwrite(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return cmp.Or(err, file.Truncate(int64(len(data))), file.Close())
}
