package store

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"strings"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"tony/conf"
)

const (
	defaultNameNodePort = "8020"
	// completeLimit bounds the wait for DataNodes to confirm a file's last block.
	completeLimit = time.Minute
)

type hdfsStore struct{ client *hdfs.Client }

func openHDFS(hadoop *conf.Hadoop, authority, user string) (Store, error) {
	addresses := hadoop.Nameservices[authority]
	if len(addresses) == 0 {
		addresses = []string{authority}
		if _, _, err := net.SplitHostPort(authority); err != nil {
			addresses = []string{net.JoinHostPort(authority, defaultNameNodePort)}
		}
	}
	// hdfs.New would try the container's token file, which holds no HDFS token.
	client, err := hdfs.NewClient(hdfs.ClientOptions{
		Addresses:           addresses,
		User:                user,
		UseDatanodeHostname: hadoop.UseDatanodeHostname,
		DatanodeRecovery:    true,
		NamenodeDialFunc:    patientDialer(5*time.Second, time.Minute),
		// An open file's DataNode acknowledges a heartbeat every 30 s.
		DatanodeDialFunc: patientDialer(time.Minute, 2*time.Minute),
	})
	if err == nil {
		// The handshake gets no answer, so only a call shows that a NameNode is there.
		if _, err = client.Stat("/"); err != nil {
			_ = client.Close()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot reach the NameNode at %s (%w); check that it is running, and the address in the path or in fs.defaultFS in %s",
			strings.Join(addresses, ", "), explain(err), hadoop.Dir)
	}
	return hdfsStore{client}, nil
}

func (s hdfsStore) Stat(name string) (fs.FileInfo, error) {
	info, err := s.client.Stat(name)
	return info, explain(err)
}

func (s hdfsStore) ReadDir(name string) ([]fs.DirEntry, error) {
	infos, err := s.client.ReadDir(name)
	entries := make([]fs.DirEntry, len(infos))
	for i, info := range infos {
		entries[i] = fs.FileInfoToDirEntry(info)
	}
	return entries, explain(err)
}

func (s hdfsStore) Open(name string) (fs.File, error) {
	reader, err := s.client.Open(name)
	return hdfsReader{reader}, explain(err)
}

func (s hdfsStore) Create(name string, perm fs.FileMode) (File, error) {
	defaults, err := s.client.ServerDefaults()
	if err != nil {
		return nil, explain(err)
	}
	writer, err := s.client.CreateFile(name, defaults.Replication, defaults.BlockSize, perm)
	return hdfsFile{writer}, explain(err)
}

func (s hdfsStore) MkdirAll(name string, perm fs.FileMode) error {
	return explain(s.client.MkdirAll(name, perm))
}

func (s hdfsStore) Rename(from, to string) error { return explain(s.client.Rename(from, to)) }
func (s hdfsStore) RemoveAll(name string) error  { return explain(s.client.RemoveAll(name)) }
func (s hdfsStore) Close() error                 { return s.client.Close() }

type hdfsReader struct{ *hdfs.FileReader }

func (r hdfsReader) Stat() (fs.FileInfo, error) { return r.FileReader.Stat(), nil }

// blockWriter is the part of [hdfs.FileWriter] that we use.
type blockWriter interface {
	Write([]byte) (int, error)
	Hsync() error
	Close() error
}

type hdfsFile struct{ writer blockWriter }

func (f hdfsFile) Write(data []byte) (int, error) {
	n, err := f.writer.Write(data)
	return n, explain(err)
}

// Sync also tells the NameNode the new length, which is where readers stop.
func (f hdfsFile) Sync() error { return explain(f.writer.Hsync()) }

// Close asks again while the NameNode has yet to hear of the last block.
func (f hdfsFile) Close() error {
	deadline := time.Now().Add(completeLimit)
	for pause := time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := f.writer.Close()
		if !errors.Is(err, hdfs.ErrReplicating) || time.Now().After(deadline) {
			return explain(err)
		}
		time.Sleep(pause)
	}
}

// explain gives a Java exception's message, where the library gives only its class.
func explain(err error) error {
	remote, ok := errors.AsType[interface {
		error
		hdfs.Error
	}](err)
	if !ok {
		return err
	}
	message, _, _ := strings.Cut(remote.Message(), "\n\tat ")
	return fmt.Errorf("HDFS refused %s: %s", remote.Method(), strings.Join(strings.Fields(message), " "))
}
