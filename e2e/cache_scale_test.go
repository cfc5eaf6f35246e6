//go:build scale

package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"tony/e2e/lab"
)

func TestScaleCache(t *testing.T) {
	// The queue has room for one master, so a second job waits.
	s := startSite(t, lab.Options{Settings: map[string]string{"yarn.scheduler.capacity.maximum-am-resource-percent": "0.01"}})
	home := s.path(t, "/user/alice/.tony")
	check(t, home.Join("..").MkdirAll(0o777))
	dir := writeFiles(t, "running", "r", "queued", "for the queued job\n", "shared", "for all\n", "large", "")
	check(t, os.Truncate(dir+"/large", 256<<20))
	matching := func(pattern string) []string {
		names, _ := fs.Glob(home, pattern)
		return names
	}
	submit := func(u user, resources string, command ...string) *command {
		return u.start("submit", append([]string{"--detach", "--workers", "1", "--resources", resources, "--"}, command...)...)
	}
	// uploading returns a client that is stopped in the middle of its upload.
	uploading := func(u user, resources string, command ...string) *command {
		client := submit(u, resources, command...)
		// It makes these side by side, so the upload may be first.
		for _, name := range []string{"jobs/%s", "cache-use/claims/%s.*", "cache/tmp-%s.*/large"} {
			pattern := fmt.Sprintf(name, client.id())
			eventually(u.t, "there is "+pattern, func() bool { return len(matching(pattern)) > 0 })
		}
		check(u.t, client.cmd.Process.Signal(syscall.SIGSTOP))
		return client
	}

	t.Run("queued, running and uploading jobs survive", func(t *testing.T) {
		u := s.as(t, "alice")
		running := submit(u, dir+"/running", "sleep", "170").exits(0).id()
		queued := submit(u, dir+"/queued", "cat", "queued").exits(0).id()
		u.run(0, "kill", submit(u, dir+"/shared", "true").exits(0).id())
		slow := uploading(u, dir+"/shared,"+dir+"/large", "cat", "shared")
		u.run(0, "cache", "prune", "--all").says("removed 0 entries.*kept 4 ")
		if needs := u.cached(); !slices.Equal(needs["queued"], []string{queued}) || u.status(queued).State != "ACCEPTED" {
			t.Error("the cache holds", needs, "and the job is", u.status(queued).State)
		}
		check(t, slow.cmd.Process.Signal(syscall.SIGCONT))
		slow.exits(0)
		u.run(0, "kill", running)
		u.run(0, "wait", queued)
		u.run(0, "wait", slow.id())
		u.run(0, "cache", "prune", "--all").says("removed 5 entries")
	})

	t.Run("a killed upload is never used, and is cleared", func(t *testing.T) {
		u := s.as(t, "alice")
		killed := uploading(u, dir+"/large", "true")
		check(t, killed.cmd.Process.Kill())
		u.run(0, "submit", "--workers", "1", "--resources", dir+"/large", "--", "wc", "-c", "large").prints("268435456 large")
		u.run(0, "cache", "prune", "--all")
		if len(matching("cache/tmp-*/large")) != 1 {
			t.Fatal("an upload went that might have been alive")
		}
		touch := "fs.FsShell -touch -m -t " + time.Now().Add(-2*time.Hour).Format("20060102:150405")
		for _, name := range slices.Concat(matching("cache/tmp-*"), matching("jobs/*"), matching("cache-use/claims/*")) {
			touch += " " + home.Join(name).Name
		}
		s.run(t, touch)
		u.run(0, "cache", "prune", "--all").says("cleared .*/jobs/"+killed.id(), "cleared .*/tmp-"+killed.id())
		if left := slices.Concat(matching("cache/*/*"), matching("jobs/*"), matching("cache-use/claims/*")); len(left) > 0 {
			t.Error("these are left:", left)
		}
	})

	t.Run("racing submissions and prunes", func(t *testing.T) {
		u, removals := s.as(t, "alice"), 0
		for range 6 {
			var clients []*command
			for range 3 {
				clients = append(clients, submit(u, dir+"/shared", "cat", "shared"))
			}
			for slices.ContainsFunc(clients, func(c *command) bool { return c.running.Err() == nil }) {
				for _, prune := range []*command{u.start("cache", "prune", "--all"), u.start("cache", "prune", "--all")} {
					removals += strings.Count(prune.exits(0).stdout.String(), " shared ")
				}
			}
			for _, client := range clients {
				u.run(0, "wait", client.exits(0).id())
			}
		}
		t.Logf("prunes removed the entry %d times", removals)
	})

	t.Run("submissions work off a backlog", func(t *testing.T) {
		u := s.as(t, "alice")
		const backlog = 2000
		for i := range backlog {
			check(t, home.Join("cache", fmt.Sprintf("%016x%048d", i, 0)).MkdirAll(0o700))
		}
		left := func() int { return len(matching("cache/00000000*")) }
		s.run(t, "fs.FsShell -touch -m -t 20200101:000000 "+home.Name+"/cache/00000000*")
		check(t, home.Join("cache-use/prunes").RemoveAll())
		for _, kind := range []string{"prunes", "does not"} {
			began := time.Now()
			id := submit(u, dir+"/shared", "true").exits(0).id()
			t.Logf("a detached submission that %s took %s, and left %d of %d", kind, time.Since(began), left(), backlog)
			u.run(0, "kill", id)
		}
		check(t, home.Join("cache-use/prunes").RemoveAll())
		began, attached := time.Now(), u.start("submit", "--workers", "1", "--", "sleep", "170")
		eventually(t, "the backlog is gone", func() bool { return left() == 0 })
		t.Logf("an attached one removed the rest within %s", time.Since(began))
		u.run(0, "kill", attached.id())
	})

	t.Run("without the ResourceManager nothing goes", func(t *testing.T) {
		u := s.as(t, "alice")
		submit(u, dir+"/shared", "sleep", "170").exits(0)
		check(t, s.Kill(lab.ResourceManager))
		u.run(0, "cache", "prune", "--all").says("warning: every job .* counts as running", "removed 0 entries.*kept 2 ")
	})
}
