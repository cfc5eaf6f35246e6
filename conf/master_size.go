package conf

import (
	"fmt"
	"math"
)

const masterMemoryKey = "tony.am.memory"

// What a master needs. These are about twice its measured peaks, but for the address space, which hardly varies.
const (
	masterBaseMB    = 64
	masterKBPerTask = 128
	// masterReservedMB is the address space that Go's runtime takes and never touches.
	masterReservedMB = 1450
	// configCopies are made in reading the plan, and in writing history.
	configCopies = 8
	// A launch holds several copies of the tickets under way. Each has the configuration, and they stop at maxLaunchMB.
	launchCopies = 4
	maxLaunchMB  = 32

	masterStepMB = 256
)

// MasterFit is what decides how many tasks a master's container holds. It is zero for a local job, whose master has none.
type MasterFit struct {
	GrainMB int
	// VirtualRatio is the address space that nodes allow for each byte of memory, or 0 for any.
	VirtualRatio float64
	ConfigBytes  int
}

// needMB returns the least container in which a master of so many tasks passes both of a node's checks.
func (f MasterFit) needMB(tasks int) int {
	resident := masterBaseMB + tasks*masterKBPerTask>>10 + configCopies*f.ConfigBytes>>20 + launchCopies*min(tasks*f.ConfigBytes>>20, maxLaunchMB)
	if f.VirtualRatio == 0 {
		return resident
	}
	return max(resident, int(math.Ceil(float64(masterReservedMB+resident)/f.VirtualRatio)))
}

func roundUp(n, step int) int { return (n + step - 1) / step * step }

// masterLacks returns the size that the master needs for so many tasks, or 0 if it has that.
func (j Job) masterLacks(tasks int) (mb int) {
	f := j.MasterFit
	if f.GrainMB == 0 || f.needMB(tasks) <= roundUp(j.Master.MemoryMB, f.GrainMB) {
		return 0
	}
	return roundUp(f.needMB(tasks), masterStepMB)
}

// sizeMaster never lowers the master's memory, and never refuses a job. It leaves caps aside: a site's would
// enlarge every elastic job's master, and CheckScale refuses a size that has no room.
func (j *Job) sizeMaster(hadoop *Hadoop, config *Config) {
	// Unlike a node, a client cannot tell that the check is off unless its files say so.
	site := &values{config: &hadoop.config}
	j.MasterFit = MasterFit{GrainMB: hadoop.GrainMB, ConfigBytes: config.bytes()}
	if site.text(VirtualCheckKey) == "" || site.enabled(VirtualCheckKey) {
		j.MasterFit.VirtualRatio = readVirtualRatio(site)
	}
	tasks := j.TaskCount()
	need := j.masterLacks(tasks)
	if need == 0 {
		return
	}
	what := "the master's memory"
	// With a role of its own, the key is the size of that role's task.
	if p := config.properties[masterMemoryKey]; config.isSet(p.Name) && j.Role(MasterRole).Instances == 0 {
		what = fmt.Sprintf("%s (from %s)", p.Name, p.Source)
	}
	j.Warnings = append(j.Warnings, fmt.Sprintf("%s is raised from %s to %s, since YARN might kill a smaller master of %s",
		what, FormatMemory(j.Master.MemoryMB), FormatMemory(need), Plural(tasks, "task")))
	j.Master.MemoryMB = need
}

// MasterWarning is empty unless the master has less memory than the job needs, as when a scheduler's maximum has cut it down.
func (j Job) MasterWarning() string {
	need := j.masterLacks(j.TaskCount())
	if need == 0 {
		return ""
	}
	return fmt.Sprintf("the master of %s should have %s, and the scheduler grants a container at most %s, so YARN may kill it; "+
		"use fewer tasks, or have an administrator raise yarn.scheduler.maximum-allocation-mb", Plural(j.TaskCount(), "task"), FormatMemory(need), FormatMemory(j.Master.MemoryMB))
}
