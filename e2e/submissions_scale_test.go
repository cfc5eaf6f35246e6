//go:build scale

package e2e

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"time"

	"tony/e2e/lab"
	"tony/history"
	"tony/internal/store"
)

func TestScaleSubmissionsAtOnce(t *testing.T) {
	t.Run("local", func(t *testing.T) {
		home := t.TempDir()
		submitsAtOnce(t, localUser(t).with("TONY_HOME="+home), store.Local(home))
	})
	t.Run("yarn", func(t *testing.T) {
		s := startSite(t, lab.Options{})
		check(t, s.path(t, "/user/alice").MkdirAll(0o777))
		submitsAtOnce(t, s.as(t, "alice"), s.path(t, "/user/alice/.tony"))
	})
}

// submitsAtOnce starts with a cold cache. Half of the jobs share their sources, and each of the rest has its own.
func submitsAtOnce(t *testing.T, u user, home store.Path) {
	const jobs = 50
	u.extraTime = 10 * time.Minute
	word := func(job int) string { return fmt.Sprint("word", max(job, jobs/2-1)) }
	var clients []*command
	sources := map[string]string{}
	for job := range jobs {
		if sources[word(job)] == "" {
			sources[word(job)] = writeFiles(t, "word", word(job)+"\n")
		}
		clients = append(clients, u.start("submit", "--workers", "1", "--memory", "256m", "--conf", "tony.am.memory=256m", "--src_dir", sources[word(job)], "--", "cat", "word"))
	}
	for job, client := range clients {
		client.exits(0).prints(`\] ` + word(job) + "$")
		if recorded, err := history.Read(home.Join("history/intermediate", client.id())); err != nil || recorded.Damage != nil || recorded.State != "SUCCEEDED" {
			client.fail("its history is %+v: %v", recorded, err)
		}
	}
	packed, _ := fs.Glob(home, "cache/*/folder.tar.gz")
	uploads, _ := fs.Glob(home, "cache/tmp-*")
	nested, _ := fs.Glob(home, "cache/*/tmp-*")
	if len(packed) != len(sources) || len(uploads)+len(nested) > 0 {
		t.Errorf("%d sources have %d entries, and have left: %s", len(sources), len(packed), strings.Join(append(uploads, nested...), " "))
	}
}
