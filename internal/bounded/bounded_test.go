package bounded

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAFileIsReadWholeOrRefused(t *testing.T) {
	const limit = 1 << 20
	path := filepath.Join(t.TempDir(), "full")
	if err := os.WriteFile(path, make([]byte, limit), 0o600); err != nil {
		t.Fatal(err)
	}
	if data, err := ReadFile(path, limit); err != nil || len(data) != limit {
		t.Errorf("got %d bytes, %v", len(data), err)
	}
	if _, err := ReadFile("/dev/zero", limit); err == nil || err.Error() != "read /dev/zero: it is larger than 1 MiB" {
		t.Errorf("got %v", err)
	}
}
