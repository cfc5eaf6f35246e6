package store

import (
	"cmp"
	"io"
	"io/fs"
)

// Log is a file that stays open for long.
type Log interface {
	File
	// Mend is Sync, and also writes the file again if readers can no longer get at it.
	Mend() error
}

// Log returns a file that keeps all that is written, so as to write it again after
// any failure. Write never fails: Sync and Close do the work, may be repeated, and replace what was there in one step.
// New content comes by way of the folder via, so whoever removes that has shut this writer out.
func (p Path) Log(perm fs.FileMode, via Path) Log {
	if b, ok := p.Store.(bucket); ok {
		return &bucketLog{store: b, name: p.Name, via: via}
	}
	return &logFile{path: p, via: via, perm: perm}
}

type logFile struct {
	path, via Path
	perm      fs.FileMode
	content   []byte
	closed    bool
	// file is nil at first, and after a failure. It has been given the first sent bytes.
	file File
	sent int
}

func (f *logFile) Write(data []byte) (int, error) {
	f.content = append(f.content, data...)
	return len(data), nil
}

// Mend has to read, as the library notices a broken pipeline only when it has more to send.
func (f *logFile) Mend() error {
	if f.file != nil && !f.closed && f.sent > 0 {
		_ = f.dropIf(f.readLastByte()) // writing it again is the remedy
	}
	return f.Sync()
}

func (f *logFile) readLastByte() error {
	file, err := f.path.Open(".")
	if err != nil {
		return err
	}
	defer file.Close()
	if n, err := file.(io.ReaderAt).ReadAt(make([]byte, 1), int64(f.sent-1)); n == 0 {
		return cmp.Or(err, io.ErrNoProgress)
	}
	return nil
}

func (f *logFile) Sync() error {
	if f.closed || (f.file != nil && (f.sent == len(f.content) || f.send() == nil)) {
		return nil
	}
	// What readers have stays in place until its replacement is whole.
	temporary := f.via.Join("log").temporary()
	err := temporary.persevere(func() error {
		file, err := temporary.Create(f.perm)
		if err != nil {
			return err
		}
		f.file, f.sent = file, 0
		return f.send()
	})
	if err == nil {
		err = f.dropIf(temporary.RenameTo(f.path))
	}
	if err != nil {
		_ = temporary.RemoveAll() // the first error is the cause
	}
	return err
}

func (f *logFile) send() (err error) {
	if f.sent < len(f.content) {
		_, err = f.file.Write(f.content[f.sent:])
		f.sent = len(f.content)
	}
	return f.dropIf(cmp.Or(err, f.file.Sync()))
}

func (f *logFile) dropIf(err error) error {
	if err != nil {
		_ = f.file.Close() // it has failed already
		f.file = nil
	}
	return err
}

func (f *logFile) Close() (err error) {
	if !f.closed && (f.file == nil || f.sent < len(f.content) || f.dropIf(f.file.Close()) != nil) {
		if err = f.Sync(); err == nil {
			err = f.dropIf(f.file.Close())
		}
	}
	f.closed = err == nil
	return err
}
