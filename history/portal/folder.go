package portal

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/user"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"tony/internal/store"
)

// jobFolder opens only the plain files of its last listing. On a local disk, a user could leave a
// link to another's file, or a pipe. It is not safe for concurrent use.
type jobFolder struct {
	path    store.Path
	info    fs.FileInfo
	entries []fs.DirEntry
	turn    *turn
}

// AwaitRoom makes the folder a [history.Rationed].
func (f *jobFolder) AwaitRoom() error { return mayPass(f.turn.await()) }

func (f *jobFolder) ReadDir(string) (_ []fs.DirEntry, err error) {
	f.entries, err = f.path.ReadDir(".")
	return f.entries, mayPass(err)
}

// changed is the folder's time. In a bucket that tells nothing, so its files' times stand in.
func (f *jobFolder) changed() time.Time {
	if !f.path.InBucket() {
		return f.info.ModTime()
	}
	return f.lastWritten()
}

func (f *jobFolder) lastWritten() time.Time {
	last := f.info.ModTime()
	for _, entry := range f.entries {
		if info, err := entry.Info(); err == nil {
			last = latest(last, info.ModTime())
		}
	}
	return last
}

func (f *jobFolder) Open(name string) (file fs.File, err error) {
	at := slices.IndexFunc(f.entries, func(e fs.DirEntry) bool { return e.Name() == name && e.Type().IsRegular() })
	switch {
	case at < 0:
		err = &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	case f.path.IsLocal(): // it may have been swapped since
		file, err = os.OpenFile(f.path.Join(name).Name, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	default:
		file, err = f.path.Open(name)
	}
	if err != nil {
		return nil, mayPass(err)
	}
	return jobFile{file}, nil
}

type jobFile struct{ fs.File }

func (f jobFile) Read(p []byte) (int, error) {
	n, err := f.File.Read(p)
	return n, mayPass(err)
}

// passingError is the file system's trouble, and says nothing of the job.
type passingError struct{ error }

func (e passingError) Unwrap() error { return e.error }

func mayPass(err error) error {
	if err == nil || err == io.EOF || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) { //nolint:errorlint // a wrapped EOF is a broken connection
		return err
	}
	return passingError{err}
}

func isPassing(err error) bool {
	_, is := errors.AsType[passingError](err)
	return is
}

// accounts spares a scan from reading /etc/passwd for every file.
var accounts sync.Map

// ownerOf returns "" for a file that is this process's own on a local disk.
func ownerOf(info fs.FileInfo) string {
	if remote, ok := info.(interface{ Owner() string }); ok {
		return remote.Owner()
	}
	uid := int(info.Sys().(*syscall.Stat_t).Uid)
	if uid == os.Getuid() {
		return ""
	}
	if name, known := accounts.Load(uid); known {
		return name.(string)
	}
	if account, err := user.LookupId(strconv.Itoa(uid)); err == nil {
		accounts.Store(uid, account.Username)
		return account.Username
	}
	return "uid " + strconv.Itoa(uid)
}

// checkAuthor makes sure that only the user whom the folder names, or the portal's own, has written
// it. Names and content are anyone's to choose, but owners are not.
func (f *jobFolder) checkAuthor(claimed, portalUser string) error {
	infos := []fs.FileInfo{f.info}
	for _, entry := range f.entries {
		info, err := entry.Info()
		if err != nil {
			return err
		}
		infos = append(infos, info)
	}
	for _, info := range infos {
		if owner := ownerOf(info); owner != "" && owner != claimed && owner != portalUser {
			return fmt.Errorf("this history says that it is %s's, and %s belongs to %s", claimed, info.Name(), owner)
		}
	}
	return nil
}
