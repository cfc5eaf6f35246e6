package store

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"testing"

	"pgregory.net/rapid"

	"tony/internal/pb"
)

// flaky is this machine's file system, with DataNodes that fail when told to.
type flaky struct {
	localStore
	fails func() bool
}

type flakyFile struct {
	File
	fails func() bool
}

func (s flaky) Create(name string, perm fs.FileMode) (File, error) {
	file, err := s.localStore.Create(name, perm)
	return flakyFile{file, s.fails}, err
}

func (f flakyFile) Write(data []byte) (int, error) {
	if f.fails() {
		return 0, errTransfer
	}
	return f.File.Write(data)
}

func TestALogLosesNothingThatWasSyncedAndCatchesUp(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		outage := 0
		path := Path{Store: flaky{fails: func() bool { outage--; return outage >= 0 }}, Name: dir + "/log"}
		_ = path.RemoveAll()
		log := path.Log(0o600, path.Join(".."))
		_ = log.Sync()
		var written, synced string
		expect := func(want string) {
			got, _ := os.ReadFile(path.Name)
			if entries, _ := os.ReadDir(dir); string(got) != want || len(entries) != 1 {
				t.Fatalf("the file holds %q, want %q; the folder holds %v", got, want, entries)
			}
		}
		for _, failures := range rapid.SliceOf(rapid.IntRange(0, 2*writeTries)).Draw(t, "failures") {
			outage, written = failures, written+"x"
			_, _ = log.Write([]byte("x"))
			if err := log.Sync(); err == nil {
				synced = written
			} else if failures < writeTries {
				t.Fatalf("it gave up after %d failures", failures)
			}
			expect(synced)
		}
		if outage = 0; log.Close() != nil {
			t.Fatal("it did not close")
		}
		expect(written)
	})
}

func TestALogIsMendedUnlessItsWriterIsShutOut(t *testing.T) {
	dir := Local(t.TempDir())
	path, via := dir.Join("log"), dir.Join("via")
	log := path.Log(0o600, via)
	_, _ = log.Write([]byte("whole"))
	err := errors.Join(via.MkdirAll(0o700), log.Sync(), os.Truncate(path.Name, 2), log.Mend())
	if got, _ := os.ReadFile(path.Name); string(got) != "whole" || err != nil {
		t.Errorf("%q, %v", got, err)
	}
	err = errors.Join(via.RemoveAll(), os.Truncate(path.Name, 2), log.Mend())
	if got, _ := os.ReadFile(path.Name); string(got) != "wh" || !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%q, %v", got, err)
	}
}

func TestDeadAndFrozenDataNodesAreAvoided(t *testing.T) {
	node := func(alive bool) *pb.DatanodeInfo {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		if t.Cleanup(func() { _ = listener.Close() }); !alive {
			_ = listener.Close()
		}
		return &pb.DatanodeInfo{Id: &pb.DatanodeID{IpAddr: new("127.0.0.1"), XferPort: new(uint32(listener.Addr().(*net.TCPAddr).Port))}}
	}
	first, second, dead := node(true), node(true), node(false)
	var d deadNodes
	if d.suspect([]*pb.DatanodeInfo{first, dead}, false); len(d.list(t.Context())) != 1 || d.list(t.Context())[0] != dead {
		t.Error("only the dead one was to be avoided")
	}
	d.forgive()
	if d.suspect([]*pb.DatanodeInfo{first, second}, true); len(d.list(t.Context())) != 1 || d.list(t.Context())[0] != first {
		t.Error("the silent one was to be avoided")
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestAnInterruptThatEndsAPipeKeepsTheOldFile(t *testing.T) {
	path := Local(t.TempDir() + "/file")
	_ = path.WriteFile([]byte("whole"), 0o600)
	ctx, interrupt := context.WithCancel(t.Context())
	err := path.Receive(ctx, readerFunc(func(p []byte) (int, error) {
		interrupt()
		return copy(p, "part"), io.EOF
	}), 0o600, true)
	if kept, _ := os.ReadFile(path.Name); err == nil || string(kept) != "whole" {
		t.Errorf("%q, %v", kept, err)
	}
}
