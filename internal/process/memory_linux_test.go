package process

import (
	"encoding/binary"
	"os"
	"slices"
	"strings"
	"testing"
	"unsafe"
)

// resident counts the bytes of some addresses that are mapped now.
func resident(t *testing.T, a addresses) (bytes uintptr) {
	t.Helper()
	const entryBytes, present = 8, 1 << 63
	page := uintptr(os.Getpagesize())
	entries := make([]byte, (a.end-a.start)/page*entryBytes)
	file, err := os.Open("/proc/self/pagemap")
	if err == nil {
		defer file.Close()
		_, err = file.ReadAt(entries, int64(a.start/page*entryBytes))
	}
	if err != nil {
		t.Fatal(err)
	}
	for entry := range slices.Chunk(entries, entryBytes) {
		if binary.NativeEndian.Uint64(entry)&present != 0 {
			bytes += page
		}
	}
	return bytes
}

func TestAPageOfTheBinaryComesBackWithFewOthers(t *testing.T) {
	// The linker puts a constant among the read-only data, and nothing else reads this one.
	const a = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
	const b = a + a + a + a + a + a + a + a + a + a + a + a + a + a + a + a
	const c = b + b + b + b + b + b + b + b + b + b + b + b + b + b + b + b
	text := c + c + c + c + c + c + c + c + c + c + c + c + c + c + c + c + c + c + c + c + c + c + c + c
	start := (uintptr(unsafe.Pointer(unsafe.StringData(text)))/pieceBytes + 2) * pieceBytes
	inner := addresses{start, start + (uintptr(len(text))/pieceBytes-3)*pieceBytes}
	if strings.Count(text, "x") != 0 || resident(t, inner) != inner.end-inner.start {
		t.Fatal("reading it did not make it resident")
	}
	if ShedMemory(); resident(t, inner) != 0 {
		t.Fatalf("%d bytes are left", resident(t, inner))
	}
	if middle := len(text) / 2; !strings.Contains(a, text[middle:middle+1]) {
		t.Error("it has changed")
	}
	if bytes := resident(t, inner); bytes == 0 || bytes > pieceBytes {
		t.Errorf("one byte brought %d back", bytes)
	}
}
