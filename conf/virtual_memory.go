package conf

import (
	"path/filepath"
	"strconv"
)

// VirtualCheckKey has a node kill containers that reserve too much address space.
const VirtualCheckKey = "yarn.nodemanager.vmem-check-enabled"

// VirtualLimitMB returns the address space that a node with the configuration folder dir allows a
// container that was asked for with askedMB. It is 0 if there is no limit, or the folder does not tell.
func VirtualLimitMB(dir string, askedMB int) int {
	var site Config
	if dir == "" || site.AddFile(filepath.Join(dir, "yarn-site.xml")) != nil {
		return 0
	}
	v := &values{config: &site}
	// The check is on by default, but Hadoop 3.4 skips it unless enforcedKey is false, so silence proves nothing.
	const enforcedKey = "yarn.nodemanager.resource.memory.enforced"
	polls := v.text(enforcedKey) != "" && !v.enabled(enforcedKey)
	if !v.enabled(VirtualCheckKey) && (v.text(VirtualCheckKey) != "" || !polls) {
		return 0
	}
	least, _ := parseInteger(v.text("yarn.scheduler.minimum-allocation-mb")) // the fair scheduler's can be above its grain
	return int(min(readVirtualRatio(v)*float64(max(least, roundUp(askedMB, readGrain(v)))), 1<<30))
}

func readVirtualRatio(v *values) float64 {
	ratio, err := strconv.ParseFloat(v.text("yarn.nodemanager.vmem-pmem-ratio"), 64)
	if err != nil || !(ratio >= 1) {
		return 2.1
	}
	return min(ratio, 1<<30)
}
