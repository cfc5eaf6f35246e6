//go:build faults

package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"testing"

	"tony/e2e/lab"
)

// onSmallDisk runs a script for which $DISK holds 4 MiB. The command fill uses that up, and rm $DISK/fill frees it.
func onSmallDisk(t *testing.T, script string) *command {
	t.Helper()
	tools := writeFiles(t, "fill", "#!/bin/sh\ncat /dev/zero >$DISK/fill 2>/dev/null || true\n")
	check(t, os.Chmod(tools+"/fill", 0o755))
	check(t, os.Symlink(binary, tools+"/tony"))
	u := localUser(t).with("DISK="+t.TempDir(), "PATH="+tools+":"+os.Getenv("PATH"))
	return u.spawn("unshare", "--map-root-user", "--mount", "sh", "-ec", "mount -t tmpfs -o size=4m none $DISK\n"+script).exits(0)
}

func TestFaultsFullDisk(t *testing.T) {
	t.Run("at submission", func(t *testing.T) {
		onSmallDisk(t, `export TONY_HOME=$DISK; fill
			tony submit --local --workers 1 -- true || echo status $? >&2
			rm $DISK/fill; tony submit --local --workers 1 -- true`).
			says(`cannot stage the job: .*no space left on device; delete old jobs in .*\nstatus 1$`)
	})
	t.Run("a job that fills it has its verdict", func(t *testing.T) {
		onSmallDisk(t, `export TONY_HOME=$DISK
			tony submit --local --workers 1 -- sh -c 'fill; seq 10000'
			tony list --local >&2`).
			says("worker:0 goes on, but its output is lost until room is made", `^application_\S+ +SUCCEEDED`)
	})
	t.Run("results stay where they were", func(t *testing.T) {
		onSmallDisk(t, `tony submit --local --workers 1 --output $DISK -- sh -c 'fill; echo weights >$TONY_OUTPUT_DIR/model' 2>$TONY_HOME/said && exit 1
			cat $(sed -n 's/.*they are still in //p' $TONY_HOME/said | head -1)/model
			tony submit --local --workers 1 --output $DISK -- true 2>&1 | grep 'cannot be written.*delete files there'`).
			prints("^weights$")
	})
	t.Run("a download replaces nothing", func(t *testing.T) {
		c := onSmallDisk(t, `echo old >$DISK/model; echo new >$TONY_HOME/model; fill
			tony fs get --local --force $TONY_HOME/model $DISK && exit 1
			cat $DISK/model; ls -A $DISK`)
		c.says("no space left on device; delete files there")
		c.prints(`\Aold\nfill\nmodel\n\z`)
	})
}

func TestFaultsQuotas(t *testing.T) {
	s, gates := startSite(t, lab.Options{OneNode: true}), t.TempDir()
	u := s.as(t, "alice")
	for _, folder := range []string{"/user/alice", "/out"} {
		check(t, s.path(t, folder).MkdirAll(0o777))
	}
	admin := func(words string) { s.run(t, "hdfs.tools.DFSAdmin "+words) }
	submit := []string{"--workers", "1", "--memory", "256m", "--output", "/out", "--conf", "tony.am.retry-count=1", "--executes",
		fmt.Sprintf(`echo up; until [ -e %s/go ]; do sleep 0.1; done; [ $ATTEMPT_NUMBER = 1 ] && cd $TONY_OUTPUT_DIR && for f in a b c d e f; do echo $f >$f; done`, gates)}

	admin("-setQuota 1 /user/alice")
	u.run(1, "submit", submit...).says("cannot stage the job: .*NameSpace quota.*; run tony cache prune")
	admin("-clrQuota /user/alice")
	admin("-setSpaceQuota 1m /out")
	u.run(1, "submit", submit...).says("cannot be written .*DiskSpace quota.*; delete files there")
	admin("-clrSpaceQuota /out")

	job := u.start("submit", submit...)
	job.prints("up")
	admin("-setSpaceQuota 1m /user/alice /out")
	check(t, os.WriteFile(gates+"/go", nil, 0o644))
	job.says("to save its state.*DiskSpace quota.*; delete files there")
	admin("-clrSpaceQuota /user/alice")
	job.says("worker:0 has finished, and waits up to 5 minutes for room")
	admin("-setQuota 5 /out")         // two folders and three files
	admin("-setSpaceQuota 200m /out") // which is room for one open file
	eventually(t, "three files have arrived", func() bool {
		arrived, _ := fs.Glob(s.path(t, "/out"), "worker-0/?")
		return len(arrived) == 3
	})
	admin("-setQuota 8 /out") // all six, and no second copy of any
	job.exits(0)
	if saved, _ := fs.Glob(s.path(t, "/out"), "worker-0/*"); len(saved) != 6 {
		t.Error("the results are", saved)
	}
	if recorded := holdsOneHistory(t, s.path(t, u.status(job.id()).History)); len(recorded.Restarts) != 1 {
		t.Errorf("history has the restarts %v", recorded.Restarts)
	}
}
