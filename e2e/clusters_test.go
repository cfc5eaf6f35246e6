//go:build clusters

package e2e

import (
	"cmp"
	"fmt"
	"testing"

	"tony/conf"
	"tony/e2e/lab"
)

// The support table in docs/testing.md lists these rows.
func TestClustersOfEachRelease(t *testing.T) {
	for _, options := range []lab.Options{
		{Release: "2.10", Kerberos: conf.Privacy, KMS: true},
		{Release: "2.10", Fair: true},
		{Release: "3.3", Kerberos: conf.Integrity, WeakKey: true},
		{Release: "3.3", Fair: true, Settings: map[string]string{"hadoop.rpc.protection": "privacy"}},
		{Kerberos: conf.Authentication, Settings: map[string]string{"hadoop.security.token.service.use_ip": "false", "yarn.nodemanager.hostname": "localhost"}, OneNode: true},
		{Kerberos: conf.Privacy, Fair: true},
		{Release: "3.5", Kerberos: conf.Privacy},
		{Release: "3.5", Fair: true},
	} {
		scheduler := map[bool]string{false: "capacity", true: "fair"}[options.Fair]
		t.Run(fmt.Sprintf("%s %s %s", cmp.Or(options.Release, "3.4"), scheduler, cmp.Or(options.Kerberos, "simple")), func(t *testing.T) {
			s := startSite(t, options)
			u := s.as(t, "alice")
			runsTheCoreJob(t, u)
			takesBatches(t, s.Cluster)
			u.run(0, "doctor").prints(`ok +ResourceManager .*Hadoop ` + cmp.Or(options.Release, "3.4") + `.*\n.*\nok +queue.*\nok +GPU type.*\nok +calculator`)
			if options.Kerberos == "" {
				return
			}
			u.run(0, "submit", "--workers", "1", "--executes", s.fsShell()+" -cat /user/alice/greeting").prints("hello from HDFS")
			if options.KMS {
				s.makeZone(t)
				runsTheCoreJob(t, u.with(changedConf(t, s.Cluster, "dfs.user.home.dir.prefix", "/zone")))
			}
			// Below privacy, this shows that the taps can see.
			if inClear := s.wireShows(t); len(inClear) != map[bool]int{false: 3}[options.Kerberos == conf.Privacy] {
				t.Errorf("readable: %v", inClear)
			}
			other := map[bool]conf.Protection{true: conf.Integrity, false: conf.Privacy}[options.Kerberos == conf.Privacy]
			u.with(changedConf(t, s.Cluster, "hadoop.rpc.protection", string(other))).refuses(fmt.Sprintf("is %q on the server and %q here", options.Kerberos, other))
		})
	}
}

func TestClustersTooOld(t *testing.T) {
	s := startSite(t, lab.Options{Release: "2.9", OneNode: true})
	u := s.as(t, "alice")
	u.refuses("the cluster runs Hadoop 2.9.2, and tony needs 2.10 or newer")
	u.with(changedConf(t, s.Cluster, "yarn.resourcemanager.webapp.address", deadAddress(t, false))).refuses("runs Hadoop 2.9 or older")
}
