package e2e

import (
	"encoding/json"
	"errors"
	"io/fs"
	"slices"
	"testing"

	"tony/client"
	"tony/internal/hadoopauth"
	"tony/internal/store"
	"tony/yarnrpc"
)

// cached gives the jobs that need each entry, by its name.
func (u user) cached() map[string][]string {
	u.t.Helper()
	var cache client.Cache
	check(u.t, json.Unmarshal([]byte(u.run(0, "cache", "--json").stdout.String()), &cache))
	needs := map[string][]string{}
	for _, entry := range cache.Entries {
		needs[entry.Name] = entry.NeededBy
	}
	return needs
}

// A submission stops a prune by deleting the folder into which that would move an entry.
func TestNothingIsMovedIntoAFolderThatIsGone(t *testing.T) {
	t.Parallel()
	for _, dir := range []store.Path{store.Local(t.TempDir()), hdfs(t, t.TempDir())} {
		check(t, dir.Join("entry").MkdirAll(0o700))
		if err := dir.Join("entry").RenameTo(dir.Join("gone", "entry")); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: %v", dir.Prefix, err)
		}
	}
}

func TestAPruneKeepsWhatAJobNeedsUntilYARNHasKilledIt(t *testing.T) {
	t.Parallel()
	u, home := newcomer(t)
	id := u.run(0, "submit", "--detach", "--workers", "1", "--resources", writeFiles(t, "data", "x")+"/data", "--", "sleep", "170").id()
	staged := snapshot(t, home+"/.tony/cache")
	// Without its claims, the job is as one of an earlier release.
	for range 2 {
		u.run(0, "cache", "prune", "--all").says(`\Atony: removed 0 entries \(0 B\), and kept 2 that jobs need\n\z`)
		if needs := u.cached(); !slices.Equal(needs["data"], []string{id}) || !slices.Equal(staged, snapshot(t, home+"/.tony/cache")) {
			t.Fatal("the cache holds", needs)
		}
		check(t, hdfs(t, home+"/.tony/cache-use").RemoveAll())
	}

	parsed, err := yarnrpc.ParseApplicationID(id)
	check(t, err)
	manager := yarnrpc.NewClient(hadoopConf(t), hadoopauth.Identity{User: superuser(t)})
	defer manager.Close()
	check(t, manager.Kill(t.Context(), parsed, "by an administrator"))
	u.run(0, "cache", "prune", "--all").says("removed 2 entries")
	if _, err := hdfs(t, home+"/.tony/jobs/"+id).Stat(); !errors.Is(err, fs.ErrNotExist) || len(u.cached()) > 0 {
		t.Error("something is left:", err, u.cached())
	}
}
