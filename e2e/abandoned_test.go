package e2e

import (
	"strings"
	"testing"
)

func TestAnOldUploadThatIsStillOpenIsNotAbandoned(t *testing.T) {
	t.Parallel()
	dir := hdfs(t, "/"+t.Name())
	left, live := dir.Join(".tony-"+strings.Repeat("A", 26)), dir.Join(".tony-"+strings.Repeat("B", 26))
	check(t, dir.MkdirAll(0o755))
	check(t, left.WriteFile(nil, 0o600))
	upload, err := live.Create(0o600)
	check(t, err)
	defer upload.Close()
	site{cluster(t)}.run(t, "fs.FsShell -touch -m -t 20200101:000000 "+left.Name+" "+live.Name)

	dir.ClearAbandoned()
	if entries, err := dir.ReadDir("."); len(entries) != 1 || dir.Join(entries[0].Name()).Name != live.Name {
		t.Error(entries, err)
	}
}
