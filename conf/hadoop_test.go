package conf

import "testing"

func loadHadoop(t *testing.T, settings ...string) (*Hadoop, error) {
	t.Helper()
	dir := t.TempDir()
	write(t, dir, "core-site.xml", document("fs.defaultFS=hdfs://nn"))
	write(t, dir, "yarn-site.xml", document(settings...))
	return LoadHadoop(dir)
}

func TestResourceManagerAddresses(t *testing.T) {
	const rm = "yarn.resourcemanager."
	for _, c := range []struct{ settings, clients, masters []string }{
		{[]string{rm + "hostname= rm "}, []string{"rm:8032"}, []string{"rm:8030"}},
		{[]string{rm + "hostname=rm", rm + "address=${" + rm + "hostname}:8050"}, []string{"rm:8050"}, []string{"rm:8030"}},
		{
			[]string{rm + "ha.enabled=TRUE", rm + "ha.rm-ids=a, b", rm + "address=ignored:1", rm + "hostname.a=ha", rm + "hostname.b=hb", rm + "address.b=hb:9"},
			[]string{"ha:8032", "hb:9"}, []string{"ha:8030", "hb:8030"},
		},
	} {
		h, err := loadHadoop(t, c.settings...)
		if err != nil {
			t.Fatal(err)
		}
		same(t, [][]string{h.ResourceManagers, h.Schedulers}, [][]string{c.clients, c.masters})
	}
}

func TestAClusterThatCannotBeUsedIsRefused(t *testing.T) {
	_, err := loadHadoop(t, "hadoop.security.authentication=tbds")
	wantError(t, err, "simple, kerberos", "yarn-site.xml")
	_, err = loadHadoop(t, "hadoop.rpc.protection=private")
	wantError(t, err, "hadoop.rpc.protection", "privacy")
	_, err = LoadHadoop(t.TempDir())
	wantError(t, err, "fs.defaultFS", "--local")
}

func TestAWrongConfDirIsNotPassedOver(t *testing.T) {
	t.Setenv("HADOOP_CONF_DIR", "/no/such/folder")
	t.Setenv("YARN_CONF_DIR", t.TempDir())
	_, err := FindHadoopDir()
	wantError(t, err, "$HADOOP_CONF_DIR is /no/such/folder")
}

func TestSecuritySettings(t *testing.T) {
	h, err := loadHadoop(t, "hadoop.security.authentication= KERBEROS ", "hadoop.rpc.protection=Privacy, integrity", "dfs.data.transfer.protection=privacy,integrity", "yarn.admin.acl= ops,root")
	if err != nil {
		t.Fatal(err)
	}
	s := h.Security
	same(t, []any{s.Kerberos, s.Protection, s.DataTransfer, s.Admins}, []any{true, []Protection{Privacy, Integrity}, Integrity, ACL{Groups: []string{"ops", "root"}}})
}

func TestTheLongestMountPointWins(t *testing.T) {
	const table = "fs.viewfs.mounttable.a.b."
	h, err := loadHadoop(t, table+"link./data/=hdfs://one/sets/", table+"link./data/v1.link=hdfs://two", table+"linkFallback=hdfs://three/rest", "fs.viewfs.mounttable.default.name.key=a.b")
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"/data": "hdfs://one/sets/", "/data/x/../y": "hdfs://one/sets/y", "/data/v1.link/z": "hdfs://two/z", "/database": "hdfs://three/rest/database", "/": "hdfs://three/rest/",
	} {
		got, _ := h.MountTables[""].Target(name)
		same(t, got, want)
	}
}

func TestOnlyARealHostIsTakenForTheProxy(t *testing.T) {
	const rm = "yarn.resourcemanager."
	for want, settings := range map[string][]string{
		"a":         {rm + "address=a:8032"},
		"b":         {rm + "hostname=b", rm + "webapp.address=0.0.0.0:8088", "yarn.web-proxy.address=0.0.0.0:9099"},
		"c":         {rm + "hostname=b", "yarn.web-proxy.address=c"},
		"localhost": {},
	} {
		h, err := loadHadoop(t, settings...)
		if err != nil {
			t.Fatal(err)
		}
		same(t, h.WebProxies, []string{want})
	}
}

func TestLogFolders(t *testing.T) {
	h, err := loadHadoop(t, "yarn.log-aggregation-enable=true", "yarn.http.policy=https_only", "yarn.nodemanager.remote-app-log-dir-suffix=logs",
		"yarn.log-aggregation.TFile.remote-app-log-dir=/tmp/logs", "yarn.log-aggregation.IFile.remote-app-log-dir=hdfs://other/logs",
		"yarn.log-aggregation.IFile.remote-app-log-dir-suffix=yarn/indexed")
	if err != nil {
		t.Fatal(err)
	}
	same(t, []any{h.LogDir, h.OtherLogDirs, h.LogNests, h.HTTPS}, []any{"/tmp/logs", []string{"hdfs://other/logs"}, []string{"yarn"}, true})
}
