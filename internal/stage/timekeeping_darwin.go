package stage

import "golang.org/x/sys/unix"

func timekeepingOf(path string) timekeeping {
	var system unix.Statfs_t
	if unix.Statfs(path, &system) != nil {
		return noChangeTimes
	}
	switch unix.ByteSliceToString(system.Fstypename[:]) {
	case "apfs", "hfs":
		return ownClock
	case "nfs":
		return serversClock
	}
	return noChangeTimes
}

// watchMappings has no cheap counterpart here.
func watchMappings(int) error { return nil }
