//go:build integrations

package e2e

import (
	"context"
	"errors"
	"io"
	"strconv"
	"testing"

	"golang.org/x/sync/errgroup"

	"tony/internal/stage"
)

// activeJobs has every job that has a folder running.
type activeJobs struct{ stage.Jobs }

func (activeJobs) Fates(context.Context, []string) map[string]stage.Fate { return nil }
func (activeJobs) Planned(string) ([]string, bool)                       { return nil, true }

func TestIntegrationGCSCacheIsPrunedBesideSubmissions(t *testing.T) {
	home, ctx := startCloud(t).path("gs://other/alice"), t.Context()
	keeper := stage.Keeper{Cache: stage.Cache{Dir: home.Join("cache")}, JobsDir: home.Join("jobs"), Jobs: activeJobs{}}
	item, removals := stage.File(writeFiles(t, "data", "content")+"/data"), 0
	prune := func() error {
		pruned, err := keeper.Prune(ctx, stage.PruneOptions{})
		removals += len(pruned.Removed)
		return err
	}
	for round := range 30 {
		found, err := keeper.Cache.Find(ctx, item)
		check(t, err)
		var racing errgroup.Group
		racing.Go(prune)
		for range round % 15 * 2 { // each round's claim meets the prune at another step
			_, _ = home.Stat()
		}
		folder := keeper.JobsDir.Join("job" + strconv.Itoa(round))
		cache, claim := keeper.Cache.Claim(ctx, "job"+strconv.Itoa(round), []string{found.Path.URI()}, func() error { return folder.MkdirAll(0o700) })
		staged, err := cache.Publish(ctx, item, found, io.Discard)
		claim.Stop()
		check(t, errors.Join(err, racing.Wait(), prune()))
		if info, err := staged.Path.Stat(); err != nil || !info.ModTime().Equal(staged.Info.ModTime()) {
			t.Fatal("in round", round, "the job lost its file:", err)
		}
		check(t, folder.RemoveAll())
	}
	t.Log("prunes won", removals, "races")
	check(t, prune())
	if left := filesIn(t, home); len(left) > 0 {
		t.Error("these are left:", left)
	}
}
