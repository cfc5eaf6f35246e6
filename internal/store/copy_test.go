package store

import (
	"errors"
	"io/fs"
	"sync/atomic"
	"syscall"
	"testing"
)

type guardedStore struct {
	Store
	mayCreate func() error
}

func (s guardedStore) Create(name string, perm fs.FileMode) (File, error) {
	if err := s.mayCreate(); err != nil {
		return nil, err
	}
	return s.Store.Create(name, perm)
}

func guarded(p Path, mayCreate func() error) Path {
	p.Store = guardedStore{p.Store, mayCreate}
	return p
}

func TestADeliveryNeedsRoomOnlyForWhatIsMissing(t *testing.T) {
	var room atomic.Int32
	from, to := Local(t.TempDir()), guarded(Local(t.TempDir()), func() error {
		if room.Add(-1) < 0 {
			return syscall.EDQUOT
		}
		return nil
	})
	names := []string{"a", "b", "c"}
	for _, name := range names {
		// An earlier run's file of the same size is no delivery.
		if err := errors.Join(from.Join(name).WriteFile([]byte("new"), 0o600), Local(to.Name).Join(name).WriteFile([]byte("old"), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	var delivery Delivery
	try := func(files int32, want error) {
		t.Helper()
		room.Store(files)
		if _, err := delivery.Try(t.Context(), from, to); !errors.Is(err, want) {
			t.Fatalf("with room for %d files it gives %v, want %v", files, err, want)
		}
	}
	try(2, syscall.EDQUOT)
	try(1, nil)
	if err := to.Join("b").RemoveAll(); err != nil {
		t.Fatal(err)
	}
	try(0, syscall.EDQUOT)
	try(1, nil)
	for _, name := range names {
		if text, err := fs.ReadFile(to, name); string(text) != "new" {
			t.Errorf("%s holds %q, %v", name, text, err)
		}
	}
}
