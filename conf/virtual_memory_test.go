package conf

import (
	"os"
	"path/filepath"
	"testing"
)

func TestANodesLimitOnVirtualMemory(t *testing.T) {
	on, off := Property{Name: VirtualCheckKey, Value: "true"}, Property{Name: VirtualCheckKey, Value: "false"}
	polls := Property{Name: "yarn.nodemanager.resource.memory.enforced", Value: "false"}
	fair := Property{Name: "yarn.resourcemanager.scheduler.class", Value: "org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler"}
	for _, c := range []struct {
		settings []Property
		want     int
	}{
		{nil, 0},
		{[]Property{off, polls}, 0},
		{[]Property{polls}, 4300},
		{[]Property{on, {Name: "yarn.nodemanager.vmem-pmem-ratio", Value: "4"}, {Name: "yarn.scheduler.minimum-allocation-mb", Value: "512"}}, 6144},
		{[]Property{on, fair, {Name: "yarn.scheduler.increment-allocation-mb", Value: "100"}}, 3150},
		{[]Property{on, fair, {Name: "yarn.scheduler.minimum-allocation-mb", Value: "3000"}}, 6300},
	} {
		dir, settings, want := t.TempDir(), c.settings, c.want
		if got := VirtualLimitMB(dir, 1500); got != 0 {
			t.Errorf("without a file it is %d", got)
		}
		if err := os.WriteFile(filepath.Join(dir, "yarn-site.xml"), MarshalXML(settings), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := VirtualLimitMB(dir, 1500); got != want {
			t.Errorf("with %v it is %d, and not %d", settings, got, want)
		}
	}
}
