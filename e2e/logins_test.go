//go:build clusters

package e2e

import (
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tony/conf"
	"tony/e2e/lab"
	"tony/internal/hadoopauth"
)

func TestClustersWithEachLogin(t *testing.T) {
	s := startSite(t, lab.Options{Kerberos: conf.Privacy, KMS: true, OneNode: true, Settings: map[string]string{
		"dfs.encrypt.data.transfer":    "true",
		"dfs.data.transfer.protection": "",
	}})
	s.makeZone(t)
	s.as(t, "alice").run(0, "fs", "put", writeFiles(t, "greeting", "hello from HDFS\n")+"/greeting", "greeting")

	// The task reads with the tokens that the login got it.
	works := func(t *testing.T, u user, args ...string) {
		t.Helper()
		job := u.run(0, "submit", append(args, "--workers", "1", "--executes", "tony fs cat greeting; echo x | tony fs put --force - /zone/x")...)
		if job.prints("hello from HDFS"); strings.Contains(job.stderr.String(), "warning") {
			job.fail("it warned")
		}
		if status := s.as(t, "alice").expect(job.id(), "SUCCEEDED: worker:0 SUCCEEDED"); status.User != "alice" {
			t.Errorf("the job is %s's", status.User)
		}
	}
	t.Run("a collection of caches", func(t *testing.T) {
		caches := "DIR:" + t.TempDir()
		check(t, s.KDC.Run("bin/kinit", "-k", "-t", s.KDC.Keytab("alice"), "-c", caches, "alice"))
		works(t, s.anonymous(t).with("KRB5CCNAME="+caches))
	})
	t.Run("a trusted realm", func(t *testing.T) {
		config := writeFiles(t, "hosts.conf", "[domain_realm]\nlocalhost = LAB.TEST\n") + "/hosts.conf"
		works(t, s.as(t, "corp").with("KRB5_CONFIG="+config+":"+s.KDC.Config))
	})
	t.Run("the client's keytab", func(t *testing.T) { works(t, s.anonymous(t).with("KRB5_CLIENT_KTNAME="+s.KDC.Keytab("alice"))) })
	t.Run("the job's keytab", func(t *testing.T) { works(t, s.as(t, "bob"), "--keytab", s.KDC.Keytab("alice")) })
	t.Run("a proxy user", func(t *testing.T) {
		u := s.as(t, "oscar").with("HADOOP_PROXY_USER=alice")
		works(t, u)
		u.refuses("a job of alice must not be given the keytab of oscar", "--keytab", s.KDC.Keytab("oscar"))
	})
	t.Run("a token file alone", func(t *testing.T) {
		fetch := func(renewer, format string) user {
			path := t.TempDir() + "/tokens"
			source, _ := filepath.Abs("testdata/FetchTokens.java")
			_, err := s.RunAs("alice", source, renewer, format, path)
			check(t, err)
			return s.anonymous(t).with("HADOOP_TOKEN_FILE_LOCATION="+path, "KRB5_CONFIG="+os.DevNull)
		}
		for _, format := range []string{"WRITABLE", "PROTOBUF"} {
			u := fetch("yarn", format)
			calls := strings.Count(s.Log(lab.KerberosServer), "alice@")
			job := u.run(0, "submit", "--workers", "1", "--output", "/zone/"+format, "--executes", "tony fs cat greeting >$TONY_OUTPUT_DIR/copy")
			// The file still works, so the job's end has not cancelled its tokens.
			u.expect(job.id(), "SUCCEEDED: worker:0 SUCCEEDED")
			u.run(0, "fs", "cat", "/zone/"+format+"/worker-0/copy").prints("hello from HDFS")
			u.run(0, "kill", u.run(0, "submit", "--detach", "--workers", "1", "--", "sleep", "600").id()).says("KILLED")
			u.run(0, "doctor").prints("ok +credentials +alice, with 3 tokens")
			if strings.Count(s.Log(lab.KerberosServer), "alice@") != calls {
				t.Error("the KDC was called")
			}
			works(t, u.with("KRB5_CONFIG="+s.KDC.Config, "KRB5CCNAME="+s.KDC.Cache("bob")))
		}
		fetch("bob", "WRITABLE").run(1, "submit", "--workers", "1", "--", "true").says(`cannot renew the (HDFS_DELEGATION_TOKEN|kms-dt) token for "\S+" \(owner alice\S*, renewer "bob"\)`)
	})
	t.Run("an encryption zone", s.testEncryptionZone)
	t.Run("erasure coding", s.testErasureCoding)
	t.Run("safe mode", func(t *testing.T) {
		u := s.as(t, "alice")
		s.run(t, "hdfs.tools.DFSAdmin -safemode enter")
		u.run(1, "submit", "--workers", "1", "--", "true").says("HDFS is in safe mode .*hdfs dfsadmin -safemode get")
		job := u.start("submit", "--workers", "1", "--", "true")
		job.id()
		s.run(t, "hdfs.tools.DFSAdmin -safemode leave")
		job.exits(0)
	})
}

// makeZone makes /zone, whose key only alice may use.
func (s site) makeZone(t *testing.T) {
	check(t, s.path(t, "/zone").MkdirAll(0o777))
	s.run(t, "crypto.key.KeyShell create models -size 256")
	s.run(t, "hdfs.tools.CryptoAdmin -createZone -keyName models -path /zone")
}

func (s site) testEncryptionZone(t *testing.T) {
	u := s.as(t, "alice").with(changedConf(t, s.Cluster, "dfs.user.home.dir.prefix", "/zone"))
	runsTheCoreJob(t, u)

	// Hadoop's client and ours must read each other's files, and a zip is read out of order.
	content := strings.Repeat(rand.Text(), 20000)
	dir := writeFiles(t, "data/big", content)
	check(t, zipFolder(dir+"/data.zip", dir+"/data"))
	_, err := s.RunAs("alice", "org.apache.hadoop.fs.FsShell", "-put", dir+"/data.zip", "/zone/data.zip")
	check(t, err)
	u.run(0, "submit", "--workers", "1", "--resources", "hdfs:///zone/data.zip::data#archive", "--output", "/zone/out", "--executes", "cp data/big $TONY_OUTPUT_DIR")
	if read, err := s.RunAs("alice", "org.apache.hadoop.fs.FsShell", "-cat", "/zone/out/worker-0/big"); err != nil || read != content {
		t.Errorf("Hadoop read %d bytes of %d: %v", len(read), len(content), err)
	}
	if raw, err := fs.ReadFile(s.path(t, "/zone"), "out/worker-0/big"); err == nil {
		t.Errorf("the superuser, who may not use the key, read %d bytes", len(raw))
	}

	s.as(t, "bob").with(changedConf(t, s.Cluster, "dfs.user.home.dir.prefix", "/zone")).run(1, "submit", "--workers", "1", "--", "true").
		says("in an encryption zone, and the KMS did not give its key: .*not authorized.*the key models")
	// Its claim stays in cache-use, for a later prune.
	for _, pattern := range []string{"cache/*", "jobs/*", "history/*"} {
		if left, _ := fs.Glob(s.path(t, "/zone/bob/.tony"), pattern); len(left) > 0 {
			t.Errorf("left behind: %v", left)
		}
	}
}

func (s site) testErasureCoding(t *testing.T) {
	check(t, s.path(t, "/striped").MkdirAll(0o777))
	s.run(t, "hdfs.tools.ECAdmin -setPolicy -path /striped")
	s.run(t, "fs.FsShell -touchz /striped/theirs")
	u := s.as(t, "alice").with(changedConf(t, s.Cluster, "dfs.user.home.dir.prefix", "/striped"))
	runsTheCoreJob(t, u)
	if read := s.run(t, "fs.FsShell -cat /striped/alice/greeting"); read != "hello from HDFS\n" {
		t.Errorf("Hadoop read %q", read)
	}
	u.run(1, "fs", "cat", "/striped/theirs").says("it is erasure coded, which tony cannot read")
}

func TestClustersWhoseTokensExpire(t *testing.T) {
	const lifetime = 40 * time.Second
	s := startSite(t, lab.Options{Kerberos: conf.Privacy, KMS: true, OneNode: true, Settings: map[string]string{
		"dfs.namenode.delegation.token.max-lifetime":                  "40000",
		"dfs.namenode.delegation.token.renew-interval":                "20000",
		"hadoop.kms.authentication.delegation-token.max-lifetime.sec": "40",
		"ipc.client.connection.maxidletime":                           "1000",
	}})
	s.makeZone(t)
	check(t, s.KDC.Admin("modprinc", "-maxlife", "20 seconds", "alice")) // so that tickets run out too
	u := s.as(t, "alice")
	u.run(0, "fs", "put", writeFiles(t, "greeting", "hello from HDFS\n")+"/greeting", "/zone/greeting")

	dir := t.TempDir()
	submit := func(u user, name string, args ...string) *command {
		job := u.start("submit", append(args, "--json", "--workers", "1", "--output", "/zone/"+name, "--conf", "tony.waiter.instances=1", "--conf", "tony.application.prepare-stage=waiter",
			"--conf", "tony.waiter.command=cp $HADOOP_TOKEN_FILE_LOCATION "+dir+"/"+name+"; cd "+dir+"; echo waiting; until [ -e gate ]; do sleep 0.2; "+
				"cmp -s $HADOOP_TOKEN_FILE_LOCATION "+name+" || cp -n $HADOOP_TOKEN_FILE_LOCATION "+name+".second; done; tony fs cat /zone/greeting",
			"--resources", "hdfs:///zone/greeting", "--executes", s.fsShell()+" -cat /zone/greeting >$TONY_OUTPUT_DIR/copy")...)
		job.says(`\] waiting`)
		return job
	}
	kept, lapsed := submit(s.anonymous(t), "kept", "--keytab", s.KDC.Keytab("alice")), submit(u, "lapsed")
	lapsed.says("tokens expire by .*, in [34][0-9]s", "warning: the job's tokens expire at .*--keytab")
	first, err := hadoopauth.ReadCredentials(dir + "/lapsed")
	check(t, err)
	time.Sleep(time.Until(first.End()) + lifetime/8)

	// A program that holds the second tokens needs them renewed, although they have been replaced.
	s.anonymous(t).with("HADOOP_TOKEN_FILE_LOCATION="+dir+"/kept.second").run(0, "fs", "cat", "/zone/greeting")
	check(t, os.WriteFile(dir+"/gate", nil, 0o644))
	lapsed.exits(255).says("refuses the HDFS_DELEGATION_TOKEN token .*expired.*--keytab")
	if kept.exits(0).prints(`"state": "SUCCEEDED"`); strings.Contains(kept.stderr.String(), "warning") {
		kept.fail("it warned")
	}
	u.expect(kept.id(), "SUCCEEDED: worker:0 SUCCEEDED, waiter:0 SUCCEEDED")
	u.run(0, "fs", "cat", "/zone/kept/worker-0/copy").prints("hello from HDFS")
}
