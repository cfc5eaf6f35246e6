package store

import (
	"io"
	"io/fs"
	"testing"

	"github.com/colinmarc/hdfs/v2"
)

type slowToComplete struct {
	refusals int
	complete bool
}

func (*slowToComplete) Hsync() error { return nil }

func (w *slowToComplete) Close() error {
	if w.refusals--; w.refusals >= 0 {
		return &fs.PathError{Op: "create", Err: hdfs.ErrReplicating}
	}
	w.complete = true
	return nil
}

func TestCloseWaitsForTheNameNodeToCompleteTheFile(t *testing.T) {
	writer := &slowToComplete{refusals: 2}
	if err := (&hdfsFile{client: io.NopCloser(nil), writer: writer}).Close(); err != nil || !writer.complete {
		t.Errorf("complete = %t, error = %v", writer.complete, err)
	}
}
