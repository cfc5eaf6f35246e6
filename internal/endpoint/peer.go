package endpoint

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"runtime"
	"strconv"
	"strings"
)

// IsOwnCall reports whether a connection within this machine was made by this process's user, or by
// root. Loopback alone is open to everyone who can log in. Only Linux tells, so elsewhere any such call passes.
func IsOwnCall(caller, server netip.AddrPort) bool {
	if !caller.Addr().IsLoopback() || runtime.GOOS != "linux" {
		return caller.Addr().IsLoopback()
	}
	uid, found := ownerOf(caller, server)
	return found && (uid == 0 || uid == os.Getuid())
}

func ownerOf(caller, server netip.AddrPort) (uid int, found bool) {
	const local, remote, owner, inode = 1, 2, 7, 9
	for name, size := range map[string]int{"/proc/net/tcp": 4, "/proc/net/tcp6": 16} {
		table, _ := os.ReadFile(name)
		from, to := kernelForm(caller, size), kernelForm(server, size)
		for line := range strings.Lines(string(table)) {
			// A socket that has been closed has no inode, and is listed as root's.
			if f := strings.Fields(line); len(f) > inode && f[local] == from && f[remote] == to && f[inode] != "0" {
				uid, err := strconv.Atoi(f[owner])
				return uid, err == nil
			}
		}
	}
	return 0, false
}

// kernelForm writes an address of 4 or 16 bytes as /proc does.
func kernelForm(address netip.AddrPort, size int) (text string) {
	bytes := address.Addr().As16()
	for at := len(bytes) - size; at < len(bytes); at += 4 {
		text += fmt.Sprintf("%08X", binary.NativeEndian.Uint32(bytes[at:]))
	}
	return fmt.Sprintf("%s:%04X", text, address.Port())
}
