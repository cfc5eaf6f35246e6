//go:build clusters

package e2e

import (
	"os"
	"strings"
	"testing"

	"tony/conf"
	"tony/e2e/lab"
)

func TestClustersWithStandbys(t *testing.T) {
	s := startSite(t, lab.Options{Kerberos: conf.Privacy, HA: true, OneNode: true, Settings: map[string]string{
		// An interval must exceed three expiry times.
		"yarn.resourcemanager.am-rm-tokens.master-key-rolling-interval-secs": "76",
		"yarn.am.liveness-monitor.expiry-interval-ms":                        "25000",
	}})
	check(t, s.path(t, "/data/shared").MkdirAll(0o777))
	u := s.as(t, "alice")

	// Its workers are asked for only after the gate has opened, and so of the other ResourceManager.
	gate := t.TempDir() + "/gate"
	job := u.start("submit", "--workers", "2", "--output", "/data/shared/out", "--conf", "tony.waiter.instances=1",
		"--conf", "tony.application.prepare-stage=waiter", "--conf", "tony.waiter.command=echo waiting $$; until [ -e "+gate+" ]; do sleep 0.2; done; echo same $$",
		"--executes", "tony fs cat greeting >$TONY_OUTPUT_DIR/copy")
	pid, id := job.prints(`waiting (\d+)`), job.id()
	rolls := func() int {
		return strings.Count(s.Log(lab.ResourceManager), "AMRMTokenSecretManager: Activating next master key")
	}
	before := rolls()

	t.Run("viewfs", func(t *testing.T) {
		u := s.as(t, "alice")
		runsTheCoreJob(t, u)
		u.run(0, "fs", "ls", "greeting").prints("hdfs://lab/people/alice/greeting")
		u.run(0, "fs", "put", writeFiles(t, "set", "the other name space\n")+"/set", "viewfs://view/data/shared/set")
		both := u.run(0, "submit", "--workers", "1", "--resources", "viewfs://view/data/shared/set", "--executes", "cat set; "+s.fsShell()+" -cat /user/alice/greeting /data/shared/set")
		both.prints("the other name space\n(?s:.*)hello from HDFS\n.*the other name space")
		u.refuses("viewfs://view/elsewhere is not within a mount point; use a path below one of /data, /user", "--output", "/elsewhere")
		u.refuses("hdfs:///x names no NameNode", "--output", "hdfs:///x")
		s.as(t, "hdfs").run(1, "fs", "rm", "-r", "/data").says("viewfs mount point /data, which tony does not delete")
		u.refuses("no file in .* has a mount table for viewfs://typo", "--output", "viewfs://typo/x")
	})
	t.Run("other NameNodes", func(t *testing.T) {
		// One nameservice here is dead, and nothing may wait for it.
		u := s.as(t, "alice").with(changedConf(t, s.Cluster, "fs.defaultFS", "hdfs://lab", "dfs.user.home.dir.prefix", "/people",
			"dfs.nameservices", "dead,lab", "dfs.ha.namenodes.dead", "a", "dfs.namenode.rpc-address.dead.a", deadAddress(t, true)))
		read := []string{"--workers", "1", "--", "tony", "fs", "cat", s.OtherFS + "/sets/shared/set"}
		u.run(255, "submit", read...).says("there is no token for it .*tony.other.namenodes")
		u.run(0, "submit", append([]string{"--conf", "tony.other.namenodes=" + s.OtherFS}, read...)...).prints("the other name space")
		u.with(changedConf(t, s.Cluster, "fs.defaultFS", "hdfs://lab:8020", "dfs.user.home.dir.prefix", "/people",
			"yarn.log-aggregation-enable", "true", "yarn.nodemanager.remote-app-log-dir", s.OtherFS+"/logs")).run(0, "submit", read...)
		// No DNS server is asked about a name with two dots in a row.
		u.run(1, "fs", "ls", "hdfs://la..b/").says("hdfs://la..b is neither a host nor one of the HA nameservices in .*: dead, lab")
	})
	t.Run("only standbys", func(t *testing.T) {
		u := s.as(t, "alice")
		u.run(1, "fs", "ls", "hdfs://"+s.Hadoop.Nameservices["lab"][1]+"/").says(`no NameNode is active \(.*it is a standby\); name the nameservice`)
		u.with(changedConf(t, s.Cluster, "yarn.resourcemanager.ha.rm-ids", "rm2")).refuses("ResourceManager is unavailable.*not a standby")
		u.with(changedConf(t, s.Cluster, "yarn.resourcemanager.address.rm1", deadAddress(t, false))).refuses("no ResourceManager is active .*yarn.resourcemanager.ha.rm-ids")
	})
	t.Run("a frozen first replica", func(t *testing.T) {
		frozen := deadAddress(t, true)
		s.as(t, "alice").with(changedConf(t, s.Cluster, "yarn.resourcemanager.ha.rm-ids", "rm0,rm1", "yarn.resourcemanager.address.rm0", frozen,
			"dfs.ha.namenodes.lab", "nn0,nn1", "dfs.namenode.rpc-address.lab.nn0", frozen)).run(0, "status", id).prints("waiter:0 +RUNNING")
	})

	// From here on the master's first token opens nothing, and the failover makes it redial.
	eventually(t, "the master's key has rolled", func() bool { return rolls() > before })
	// Each block is on both DataNodes, the history's too, and for ten minutes each new one will be meant for both.
	check(t, s.Kill(lab.SecondDataNode))
	check(t, s.Kill(lab.NameNode))
	duringOutage := u.start("fs", "put", writeFiles(t, "late", "x")+"/late", "late")
	check(t, s.Activate(t.Context(), lab.StandbyNameNode))
	duringOutage.exits(0)
	check(t, s.Kill(lab.ResourceManager))
	duringOutage = u.start("status", id)
	check(t, s.Activate(t.Context(), lab.StandbyResourceManager))
	duringOutage.exits(0)

	check(t, os.WriteFile(gate, nil, 0o644))
	if job.exits(0).prints("same " + pid); strings.Contains(job.stderr.String(), "warning") {
		job.fail("it warned")
	}
	status := u.expect(id, "SUCCEEDED: worker:0 SUCCEEDED, worker:1 SUCCEEDED, waiter:0 SUCCEEDED")
	if !strings.HasPrefix(status.Tasks[0].Container, "container_e") || status.Tasks[0].Container[:13] == status.Tasks[2].Container[:13] {
		t.Errorf("the workers' containers are not the second ResourceManager's: %v", status.Tasks)
	}
	u.run(0, "fs", "ls", status.History).prints(`SUCCEEDED\.jhist$`)
	u.run(0, "fs", "cat", "/data/shared/out/worker-1/copy").prints("hello from HDFS")
	u.run(0, "submit", "--workers", "1", "--", "true")
}
