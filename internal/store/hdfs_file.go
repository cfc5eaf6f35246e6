package store

import (
	"cmp"
	"crypto/cipher"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/colinmarc/hdfs/v2"
)

// completeLimit bounds the wait for DataNodes to confirm a file's last block.
const completeLimit = time.Minute

// ErrErasureCoded is what opening such a file gives. Hadoop's own clients, the nodes among them, can read it.
var ErrErasureCoded = errors.New("it is erasure coded, which tony cannot read; copy it to a replicated folder with hdfs dfs -cp")

func (h *hdfsStore) Open(name string) (fs.File, error) {
	client, relay, err := h.newClient(h.ctx)
	if err != nil {
		return nil, err
	}
	reader := &hdfsReader{client: client}
	switch reader.file, err = client.Open(name); {
	case err != nil || reader.file.Stat().IsDir():
	case relay.file.GetEcPolicy() != nil:
		err = &fs.PathError{Op: "open", Path: name, Err: ErrErasureCoded}
	default:
		reader.key, err = h.kms.fileKey(relay.file.GetFileEncryptionInfo())
	}
	if err != nil {
		_ = client.Close()
		return nil, explain(err)
	}
	return reader, nil
}

type hdfsReader struct {
	client *hdfs.Client
	file   *hdfs.FileReader
	// key is nil outside an encryption zone.
	key    *fileKey
	offset int64
}

func (r *hdfsReader) Stat() (fs.FileInfo, error) { return r.file.Stat(), nil }

func (r *hdfsReader) Read(data []byte) (int, error) {
	n, err := r.file.Read(data)
	r.decrypt(data[:n], r.offset)
	r.offset += int64(n)
	return n, explainTransfer(err)
}

// ReadAt moves the library's position, so ours follows.
func (r *hdfsReader) ReadAt(data []byte, offset int64) (int, error) {
	n, err := r.file.ReadAt(data, offset)
	r.decrypt(data[:n], offset)
	r.offset = offset + int64(n)
	return n, explainTransfer(err)
}

func (r *hdfsReader) decrypt(data []byte, offset int64) {
	if r.key != nil {
		r.key.streamAt(offset).XORKeyStream(data, data)
	}
}

func (r *hdfsReader) Close() error {
	client := r.client
	if r.client = nil; client == nil {
		return fs.ErrClosed // the library would panic
	}
	return errors.Join(r.file.Close(), client.Close())
}

func (h *hdfsStore) Create(name string, perm fs.FileMode) (File, error) {
	client, relay, err := h.newClient(h.ctx)
	if err != nil {
		return nil, err
	}
	writer, err := client.CreateFile(name, h.defaults.Replication, h.defaults.BlockSize, perm)
	var key *fileKey
	if err == nil {
		if key, err = h.kms.fileKey(relay.file.GetFileEncryptionInfo()); err != nil {
			_ = client.Remove(name) // the first error is the cause
		}
	}
	if err != nil {
		_ = client.Close()
		return nil, explain(err)
	}
	file := &hdfsFile{client: client, writer: writer, out: writer, blame: func(silent bool) { h.dead.suspect(relay.pipeline, silent) }}
	if key != nil {
		file.out = cipher.StreamWriter{S: key.streamAt(0), W: writer}
	}
	return file, nil
}

// blockWriter is the part of [hdfs.FileWriter] that we use, beside Write.
type blockWriter interface {
	Hsync() error
	Close() error
}

type hdfsFile struct {
	client io.Closer
	writer blockWriter
	out    io.Writer
	// blame has later files avoid any dead node that this one met.
	blame func(silent bool)
}

func (f *hdfsFile) explain(err error) error {
	if err == io.EOF { //nolint:errorlint // a writer has no end to reach
		err = io.ErrUnexpectedEOF
	}
	if err = explainTransfer(err); errors.Is(err, errTransfer) {
		f.blame(strings.Contains(err.Error(), os.ErrDeadlineExceeded.Error())) // the library keeps only the text
	}
	return err
}

func (f *hdfsFile) Write(data []byte) (int, error) {
	n, err := f.out.Write(data)
	return n, f.explain(err)
}

// Sync also tells the NameNode the new length, which is where readers stop.
func (f *hdfsFile) Sync() error { return f.explain(f.writer.Hsync()) }

// Close asks again while the NameNode has yet to hear of the last block.
func (f *hdfsFile) Close() error {
	client := f.client
	if f.client = nil; client == nil {
		return fs.ErrClosed
	}
	deadline := time.Now().Add(completeLimit)
	for pause := time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := f.writer.Close()
		if !errors.Is(err, hdfs.ErrReplicating) || time.Now().After(deadline) {
			return cmp.Or(f.explain(err), client.Close())
		}
		time.Sleep(pause)
	}
}

// explainTransfer adds the remedy to a DataNode's failure. One that wants other protection just hangs up.
func explainTransfer(err error) error {
	_, fromNameNode := errors.AsType[*fs.PathError](err)
	if explained := explain(err); err == nil || err == io.EOF || fromNameNode || explained != err { //nolint:errorlint // only the bare values count
		return explained
	}
	return fmt.Errorf("%w (%w); check that this machine can reach the DataNodes, and that dfs.data.transfer.protection here is as on the cluster", errTransfer, err)
}
