package portal

import (
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"slices"
	"strconv"
	"syscall"

	"tony/internal/store"
)

// jobFolder opens only the plain files of its last listing. On a local disk, a user could leave a
// link to another's file, or a pipe. It is not safe for concurrent use.
type jobFolder struct {
	path    store.Path
	info    fs.FileInfo
	entries []fs.DirEntry
}

func (f *jobFolder) ReadDir(string) (_ []fs.DirEntry, err error) {
	f.entries, err = f.path.ReadDir(".")
	return f.entries, err
}

func (f *jobFolder) Open(name string) (fs.File, error) {
	at := slices.IndexFunc(f.entries, func(e fs.DirEntry) bool { return e.Name() == name && e.Type().IsRegular() })
	switch {
	case at < 0:
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	case isLocal(f.path): // it may have been swapped since
		return os.OpenFile(f.path.Join(name).Name, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	}
	return f.path.Open(name)
}

func isLocal(path store.Path) bool { return path.Prefix == store.Local("/").Prefix }

// ownerOf returns "" for a file that is this process's own on a local disk.
func ownerOf(info fs.FileInfo) string {
	if remote, ok := info.(interface{ Owner() string }); ok {
		return remote.Owner()
	}
	uid := int(info.Sys().(*syscall.Stat_t).Uid)
	if uid == os.Getuid() {
		return ""
	}
	if account, err := user.LookupId(strconv.Itoa(uid)); err == nil {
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
