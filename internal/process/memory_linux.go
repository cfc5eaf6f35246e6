package process

import (
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"golang.org/x/sys/unix"
)

// ShedMemory gives back what only start-up needed: free heap, and the pages of the binary that
// have been touched so far. Those are shared among processes, yet YARN charges them to each
// container in full. The ones that are still in use come back from the page cache.
func ShedMemory() {
	debug.FreeOSMemory()
	maps, _ := os.ReadFile("/proc/self/smaps")
	var start, end uintptr
	var readOnlyFile bool
	for line := range strings.Lines(string(maps)) {
		switch fields := strings.Fields(line); {
		case len(fields) >= 5 && !strings.HasSuffix(fields[0], ":"):
			_, err := fmt.Sscanf(fields[0], "%x-%x", &start, &end)
			readOnlyFile = err == nil && !strings.Contains(fields[1], "w") && fields[4] != "0"
		case readOnlyFile && len(fields) >= 2 && fields[0] == "Anonymous:" && fields[1] == "0":
			// No page here differs from the file's, so dropping them loses nothing.
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_DONTNEED)
		}
	}
}
