package stage

import "golang.org/x/sys/unix"

// File systems that are not part of Linux.
const (
	zfsMagic    = 0x2fc12fc1
	lustreMagic = 0x0bd00bd0
	gpfsMagic   = 0x47504653
)

func timekeepingOf(path string) timekeeping {
	var system unix.Statfs_t
	if unix.Statfs(path, &system) != nil {
		return noChangeTimes
	}
	switch uint32(system.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, zfsMagic:
		return ownClock
	case unix.NFS_SUPER_MAGIC, unix.CEPH_SUPER_MAGIC, lustreMagic, gpfsMagic:
		return serversClock
	}
	return noChangeTimes // tmpfs too, which may never note a write through a memory mapping
}

// watchMappings starts to write a file's changed pages out. The next write to one of them through a
// memory mapping then changes the file's times, as otherwise only the first does.
func watchMappings(fd int) error {
	return unix.SyncFileRange(fd, 0, 0, unix.SYNC_FILE_RANGE_WAIT_BEFORE|unix.SYNC_FILE_RANGE_WRITE)
}
