package stage

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAWriteThroughAnOldMappingIsNoticed(t *testing.T) {
	dir, probe := tree{"f": "1"}.create(t), t.TempDir()+"/probe"
	var system unix.Statfs_t
	if must(t, unix.Statfs(dir, &system)); system.Type == unix.OVERLAYFS_SUPER_MAGIC {
		t.Skip("overlayfs does not pass sync_file_range on")
	}
	file, err := os.OpenFile(dir+"/f", os.O_RDWR, 0)
	must(t, err)
	defer file.Close()
	mapped, err := unix.Mmap(int(file.Fd()), 0, 1, unix.PROT_WRITE, unix.MAP_SHARED)
	must(t, err)
	sources, err := Tree(dir, PackOptions{})
	environment, envErr := Tree(dir, PackOptions{Environment: true})
	must(t, err, envErr)
	for _, item := range []Item{File(dir + "/f"), sources, environment} {
		m := newMachine(t)
		m.kept = timekeepingOf(dir)
		for range 3 {
			mapped[0]++
			awaitTick(t, probe)
			m.run(t, item)
		}
	}
	must(t, unix.Munmap(mapped))
}
