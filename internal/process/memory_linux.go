package process

import (
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// pieceBytes trades resident pages against mappings. An idle executor has 14 MB of the binary resident
// with no pieces, 11 MB with pieces of 64 KiB, 7 MB with these, and 4 MB with four times as many.
var pieceBytes = uintptr(max(16<<10, os.Getpagesize()))

type addresses struct{ start, end uintptr }

func (a addresses) advise(advice uintptr) {
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, a.start, a.end-a.start, advice) // a refusal only leaves more resident
}

// ShedMemory gives back what only start-up needed: free heap, and the pages of the binary that
// have been touched so far. Those are shared among processes, yet YARN charges them to each
// container in full. The ones that are still in use come back from the page cache.
func ShedMemory() {
	binary := binaryInPieces()
	debug.FreeOSMemory()
	for _, mapping := range binary {
		mapping.advise(unix.MADV_DONTNEED)
	}
}

// binaryInPieces splits the binary's mappings, and returns them as they were. With each page that is
// touched, the kernel maps 64 KiB around it, or a whole large folio, but nothing past the end of a
// mapping. Neighbours stay apart if their flags differ, and core files omit these pages anyway.
var binaryInPieces = sync.OnceValue(func() []addresses {
	binary := unchangedMappings()
	for _, mapping := range binary {
		for start := (mapping.start/pieceBytes + 1) * pieceBytes; start < mapping.end; start += 2 * pieceBytes {
			addresses{start, min(start+pieceBytes, mapping.end)}.advise(unix.MADV_DONTDUMP)
		}
	}
	return binary
})

// unchangedMappings gives the binary's read-only ones in which no page differs from the file's, so that dropping them loses nothing.
func unchangedMappings() (found []addresses) {
	maps, _ := os.ReadFile("/proc/self/smaps")
	program, _ := os.Readlink("/proc/self/exe")
	var mapping addresses
	var readOnlyBinary bool
	for line := range strings.Lines(string(maps)) {
		switch first, rest, _ := strings.Cut(line, " "); {
		case !strings.HasSuffix(first, ":"):
			_, err := fmt.Sscanf(first, "%x-%x", &mapping.start, &mapping.end)
			// Any other file could be unmapped later, and its addresses used for the heap.
			readOnlyBinary = err == nil && strings.HasPrefix(rest, "r-") && strings.HasSuffix(rest, " "+program+"\n") && program != ""
		case readOnlyBinary && first == "Anonymous:" && strings.TrimSpace(rest) == "0 kB":
			found = append(found, mapping)
		}
	}
	return found
}
