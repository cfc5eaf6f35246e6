package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"
)

func TestACopyClearsOnlyWhatAKilledWriterLeftLongAgo(t *testing.T) {
	from, to := Local(t.TempDir()), Local(t.TempDir())
	old, young, users := to.Join("a").temporary(), to.Join("b").temporary(), to.Join(".tony-notes")
	longAgo := time.Now().Add(-abandonedAfter - time.Minute)
	err := errors.Join(from.Join("file").WriteFile(nil, 0o600), old.WriteFile(nil, 0o600), young.WriteFile(nil, 0o600), users.WriteFile(nil, 0o600),
		from.Join("c").temporary().WriteFile(nil, 0o600), os.Chtimes(old.Name, longAgo, longAgo), os.Chtimes(users.Name, longAgo, longAgo))
	if _, copyErr := Copy(t.Context(), from, to, false); err != nil || copyErr != nil {
		t.Fatal(err, copyErr)
	}
	if entries, _ := to.ReadDir("."); len(entries) != 3 {
		t.Errorf("the target should gain only the whole file, and holds %v", entries)
	}
	for path, stays := range map[Path]bool{old: false, young: true, users: true} {
		if _, err := path.Stat(); (err == nil) != stays {
			t.Errorf("%s should stay: %t, and its status is: %v", filepath.Base(path.Name), stays, err)
		}
	}
}

func TestAProbeDoesNotWaitForSilentDataNodes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answer := make(chan struct{})
		folder := guarded(Local(t.TempDir()), func() error {
			<-answer
			return fs.ErrClosed
		})
		err := folder.Probe()
		close(answer)
		if entries, _ := folder.ReadDir("."); err != nil || len(entries) > 0 {
			t.Errorf("it gives %v, and leaves %v", err, entries)
		}
	})
}
