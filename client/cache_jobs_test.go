package client

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tony/conf"
	"tony/internal/api"
	"tony/internal/store"
)

// forgetful is a manager that knows no job.
type forgetful struct{ manager }

func (forgetful) list(context.Context, Filter) ([]Status, error) { return nil, nil }
func (forgetful) report(context.Context, string) (Status, error) { return Status{}, ErrUnknownJob }

func TestAPruneLeavesTheJobsOfOthersThatShareItsFolder(t *testing.T) {
	t.Setenv("TONY_CONF_DIR", t.TempDir())
	ours, theirs := &conf.Hadoop{ResourceManagers: []string{"ours:8032"}}, &conf.Hadoop{ResourceManagers: []string{"theirs:8032"}}
	for name, test := range map[string]struct {
		pruner *conf.Hadoop
		// plan is nil once a job has ended.
		plan         *api.Plan
		ran, cleared bool
	}{
		"a forgotten job of this cluster":    {pruner: ours, plan: &api.Plan{Hadoop: ours}, cleared: true},
		"a job of another cluster":           {pruner: ours, plan: &api.Plan{Hadoop: theirs}},
		"a running local job, on a cluster":  {pruner: ours, plan: &api.Plan{}, ran: true},
		"a finished local job, on a cluster": {pruner: ours, ran: true},
		"a cluster's job, locally":           {plan: &api.Plan{Hadoop: ours}},
		"a local job that never started":     {plan: &api.Plan{}, cleared: true},
	} {
		home, longAgo := t.TempDir(), time.Now().AddDate(0, 0, -2)
		dir, entry := filepath.Join(home, jobsDir, "application_1_0001"), filepath.Join(home, cacheDir, strings.Repeat("a", 64))
		err := errors.Join(os.MkdirAll(dir, 0o700), os.MkdirAll(entry, 0o700))
		if test.ran {
			err = errors.Join(err, os.Mkdir(dir+"/logs", 0o700))
		}
		if test.plan != nil {
			test.plan.Files = map[string][]api.File{"worker": {{URI: "file://" + entry + "/data"}}}
			data, _ := json.Marshal(test.plan)
			err = errors.Join(err, os.WriteFile(filepath.Join(dir, api.PlanFile), data, 0o600))
		}
		err = errors.Join(err, os.Chtimes(dir, longAgo, longAgo))
		c := &Cluster{manager: forgetful{}, hadoop: test.pruner, stores: store.OnThisMachine(), home: home}
		pruned, pruneErr := c.PruneCache(t.Context(), PruneOptions{All: true})
		if err := errors.Join(err, pruneErr); err != nil {
			t.Fatal(err)
		}
		_, gone := os.Stat(dir)
		if needed := test.plan != nil && !test.cleared; (gone != nil) != test.cleared || (pruned.Needed == 1) != needed {
			t.Errorf("%s: %+v, %v", name, pruned, gone)
		}
	}
}
