package joblogs

import (
	"path"
	"strings"
	"testing"
)

func FuzzNames(f *testing.F) {
	f.Add("container_e07_1_0001_01_000002")
	f.Add("execution.out")
	f.Fuzz(func(t *testing.T, name string) {
		const job = "application_1_0001"
		isContainer := checkContainer(job, name) == nil
		if isContainer && !strings.Contains(name, "_1_0001_") {
			t.Errorf("it passes for a container of %s", job)
		}
		if dir, base := path.Split(path.Join("/logs", name)); (isContainer || checkFileName(name) == nil || checkOwner(name) == nil) && (dir != "/logs/" || base != name) {
			t.Errorf("it leads to %s%s", dir, base)
		}
	})
}
