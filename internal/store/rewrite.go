package store

import (
	"cmp"
	"errors"
	"io/fs"
)

// errTransfer marks a DataNode's failure. The HDFS library cannot go on with that file, but a new one avoids the node.
var errTransfer = errors.New("the transfer with a DataNode failed")

// writeTries is as many as Hadoop's own client makes for a block.
const writeTries = 4

// Persevere runs write, which writes this file from its start, again while a DataNode is what fails it.
func (p Path) Persevere(write func() error) error {
	first := write()
	err := first
	for try := 1; try < writeTries && errors.Is(err, errTransfer); try++ {
		if err = p.RemoveAll(); err == nil {
			err = write()
		}
	}
	if err == nil {
		return nil
	}
	return first // a later error only says that no DataNode is left
}

// CreateLog opens a new file that stays open for long. It keeps all that is written, so as to
// write it again if a DataNode fails. Write never fails: Sync and Close do the work.
func (p Path) CreateLog(perm fs.FileMode) (File, error) {
	file, err := p.Create(perm)
	return &logFile{path: p, perm: perm, file: file}, err
}

type logFile struct {
	path    Path
	perm    fs.FileMode
	content []byte
	// file is nil after a failure. It has been given the first sent bytes.
	file File
	sent int
}

func (f *logFile) Write(data []byte) (int, error) {
	f.content = append(f.content, data...)
	return len(data), nil
}

func (f *logFile) Sync() error  { return f.flush(File.Sync) }
func (f *logFile) Close() error { return f.flush(File.Close) }

func (f *logFile) flush(finish func(File) error) error {
	return f.path.Persevere(func() (err error) {
		if f.file == nil {
			if err := f.path.RemoveAll(); err != nil {
				return err
			}
			if f.file, err = f.path.Create(f.perm); err != nil {
				f.file = nil
				return err
			}
			f.sent = 0
		}
		if f.sent < len(f.content) {
			_, err = f.file.Write(f.content[f.sent:])
			f.sent = len(f.content)
		}
		if err = cmp.Or(err, finish(f.file)); err != nil {
			_ = f.file.Close() // it has failed already
			f.file = nil
		}
		return err
	})
}
