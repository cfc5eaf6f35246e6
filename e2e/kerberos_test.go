package e2e

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"tony/conf"
	"tony/e2e/lab"
	"tony/internal/kerberos"
)

func TestAKerberizedClusterUnderPrivacy(t *testing.T) {
	// Nodes keep what they have uploaded, so that it can be searched for secrets.
	s := startSite(t, lab.Options{Kerberos: conf.Privacy, Aggregation: true, Settings: map[string]string{"yarn.nodemanager.delete.debug-delay-sec": "600"}})
	check(t, s.path(t, "/tmp/logs").MkdirAll(0o1777)) // a node may not make it
	t.Run("the core job", func(t *testing.T) { runsTheCoreJob(t, s.as(t, "alice")) })
	t.Run("a task's own Hadoop client", func(t *testing.T) {
		job := s.as(t, "alice").run(0, "submit", "--workers", "1", "--executes", s.fsShell()+" -cat /user/alice/greeting")
		job.prints("hello from HDFS")
		job.says(`tokens expire by \d{4}-.*, in 7 days; a longer job needs --keytab`)
	})
	t.Run("nothing goes in clear", func(t *testing.T) {
		if inClear := s.wireShows(t); len(inClear) > 0 {
			t.Errorf("readable: %v", inClear)
		}
	})
	t.Run("doors", s.testDoors)
	t.Run("a replaced master", s.testAReplacedMaster)
	t.Run("secrets", s.testSecrets)
	t.Run("portal", s.testPortal)
	t.Run("bad logins", s.testBadLogins)
	t.Run("clock skew", s.testClockSkew)
	t.Run("doctor", func(t *testing.T) {
		s.as(t, "alice").run(0, "doctor", "--run").prints(`\Aok +configuration .*Kerberos with privacy\nok +credentials +alice, .*\nok +ResourceManager .*Hadoop 3.4.2, 2 running nodes\n` +
			`ok +HDFS .*\nok +queue .*\nok +GPU type .*8 GPUs.*\nok +calculator +Dominant.*\nok +history .*\nok +job .*\n\z`)
		s.anonymous(t).run(1, "doctor").prints(`failed +credentials .*run kinit.*\nskipped +ResourceManager +mend credentials first\n`)
		s.as(t, "oscar").run(1, "doctor").prints(`failed +HDFS .*home folder owned by oscar\nok +queue`)
	})
}

func (s site) testBadLogins(t *testing.T) {
	alice, nobody, dir := s.as(t, "alice"), s.anonymous(t), writeFiles(t, "junk", "\x05\x04junk")
	with := func(pairs ...string) user { return alice.with(changedConf(t, s.Cluster, pairs...)) }
	check(t, s.KDC.Run("bin/kinit", "-l", "1s", "-k", "-t", s.KDC.Keytab("alice"), "-c", dir+"/brief", "alice"))
	for _, name := range []string{"gone", "changed"} {
		check(t, s.KDC.Admin("addprinc", "-randkey", name))
		check(t, s.KDC.Admin("ktadd", "-k", dir+"/two.keytab", name))
	}
	check(t, s.KDC.Admin("delprinc", "gone"))
	check(t, s.KDC.Admin("cpw", "-randkey", "changed"))
	check(t, os.WriteFile(dir+"/dead.conf", fmt.Appendf(nil, "[realms]\nLAB.TEST = {\nkdc = %s\n}\n", deadAddress(t, false)), 0o644))

	nobody.with("HADOOP_USER_NAME=alice").refuses("needs Kerberos, and you have no ticket in .*/none; run kinit")
	nobody.with("KRB5CCNAME=" + dir + "/junk").refuses("cannot read the Kerberos ticket cache .*damaged.*run kinit")
	for _, cache := range []string{"KEYRING:persistent:1000", "KCM:"} {
		nobody.with("KRB5CCNAME=" + cache).refuses("cache is " + cache + ", and tony reads only caches in files; run: export KRB5CCNAME=FILE:")
	}
	nobody.refuses("has no key for bob, only for alice@LAB.TEST", "--keytab", s.KDC.Keytab("alice"), "--principal", "bob")
	nobody.refuses("holds changed@LAB.TEST, gone@LAB.TEST; choose one with --principal", "--keytab", dir+"/two.keytab")
	nobody.refuses("the KDC does not know gone@LAB.TEST", "--keytab", dir+"/two.keytab", "--principal", "gone")
	nobody.refuses("out of date for changed@LAB.TEST.*new keytab", "--keytab", dir+"/two.keytab", "--principal", "changed@LAB.TEST")
	nobody.refuses("junk is not a keytab", "--keytab", dir+"/junk")
	alice.with("KRB5_CONFIG=" + dir + "/dead.conf").refuses("no KDC answers at 127.*refused.*dead.conf")
	alice.with("HADOOP_TOKEN_FILE_LOCATION=" + dir + "/junk").refuses("not a Hadoop token file")
	alice.with("HADOOP_PROXY_USER=bob").refuses("does not let alice act for bob.*hadoop.proxyuser.alice")
	with("yarn.resourcemanager.principal", "yarn/_HOST@LAB.TEST").refuses("says that it is rm/localhost, and yarn.resourcemanager.principal expects yarn/localhost")
	with("yarn.resourcemanager.principal", "rm/_HOST@CORP.TEST").refuses("the KDC does not know the service krbtgt/CORP.TEST@LAB.TEST")
	with("dfs.namenode.kerberos.principal.pattern", "hdfs/*").refuses("says that it is nn/localhost, which does not match")
	with("hadoop.rpc.protection", "authentication,integrity").refuses(`hadoop.rpc.protection is "privacy" on the server and "authentication,integrity" here`)
	with("hadoop.security.authentication", "simple").refuses("needs Kerberos, and hadoop.security.authentication is not kerberos here")
	with("dfs.data.transfer.protection", ",").run(1, "fs", "cat", "greeting").says("dfs.data.transfer.protection")
	alice.refuses("tony.other.namenodes names hdfs://127.*cannot reach the NameNode", "--conf", "tony.other.namenodes=hdfs://"+deadAddress(t, false))
	eventually(t, "the ticket has expired", func() bool { return s.KDC.Run("bin/klist", "-s", "-c", dir+"/brief") != nil })
	nobody.with("KRB5CCNAME=" + dir + "/brief").refuses("ticket of alice@LAB.TEST expired at .*run kinit")
}

// The clock in a bubble stands at the year 2000, and the KDC's does not.
func (s site) testClockSkew(t *testing.T) {
	t.Setenv("KRB5CCNAME", s.KDC.Cache("alice"))
	synctest.Test(t, func(t *testing.T) {
		config, err := kerberos.ReadConfig(s.KDC.Config)
		check(t, err)
		fromCache, err := kerberos.FromCache(config)
		check(t, err)
		fromKeytab, err := s.KDC.LogIn("alice")
		check(t, err)
		for _, login := range []*kerberos.Login{fromCache, fromKeytab.Kerberos} {
			if err := login.Check(); err == nil || !strings.Contains(err.Error(), "clock is too far from that of the KDC") {
				t.Errorf("%s: %v", login.Source, err)
			}
		}
	})
}

func (s site) testSecrets(t *testing.T) {
	keytab, err := os.ReadFile(s.KDC.Keytab("alice"))
	check(t, err)
	secrets := []string{"hunter2-hunter2", base64.StdEncoding.EncodeToString(keytab)}
	args := []string{"--keytab", s.KDC.Keytab("alice"), "--workers", "1", "--shell_env", "HF_TOKEN=" + secrets[0], "--conf", "fs.s3a.secret.key=" + secrets[0]}
	u, copied := s.anonymous(t), t.TempDir()+"/tokens"
	plan := u.run(0, "submit", append(args, "--dry-run", "--json", "--", "true")...)
	job := u.run(255, "submit", append(args, "--executes", "cp $HADOOP_TOKEN_FILE_LOCATION "+copied+"; echo $HF_TOKEN >&2; exit 1")...)
	tokens, err := os.ReadFile(copied)
	check(t, err)
	for word, want := range map[string]bool{"HDFS_DELEGATION_TOKEN": true, "YARN_AM_RM_TOKEN": false, "tony.": false} {
		if strings.Contains(string(tokens), word) != want {
			t.Errorf("the task's token file has %s: %t", word, !want)
		}
	}

	texts := map[string]string{"the plan": plan.stdout.String() + plan.stderr.String(), "the client's messages": job.stderr.String(), "YARN's log": s.Log(lab.ResourceManager)}
	history := s.path(t, "/user/alice/.tony/history/intermediate/"+job.id())
	entries, err := history.ReadDir(".")
	check(t, err)
	for _, entry := range entries {
		data, err := fs.ReadFile(history, entry.Name())
		check(t, err)
		texts[entry.Name()] = string(data)
	}
	logs, _ := filepath.Glob(s.Dir + "/data/node*/log/" + job.id() + "/*/amstderr.log")
	if len(logs) != 1 || len(entries) < 3 {
		t.Fatal(logs, entries)
	}
	data, err := os.ReadFile(logs[0])
	check(t, err)
	texts["the master's log"] = string(data)
	for name, text := range texts {
		for i, secret := range secrets {
			if strings.Contains(text, secret) {
				t.Errorf("%s holds secret %d", name, i)
			}
		}
	}
}
