package hadoopauth

import (
	"os"
	"strings"
	"testing"
	"time"

	"tony/conf"
)

func TestShortNames(t *testing.T) {
	const rules = `
		RULE:[2:$1@$0](rm@\QA.TEST\E$)s/.*/yarn/
		RULE:[1:$1@$0](.*@CORP\.TEST)s/@.*///L RULE:[2:$2;$1](ops;.*)s/^ops;(.*)/$1x/
		RULE:[1:$1@$0](.*@DOTS\.TEST)s/[.@]/_/g
		DEFAULT
		RULE:[1:$1]s/a/b/`
	for principal, want := range map[string]string{
		"rm/host@A.TEST": "yarn", "alice@A.TEST": "alice", "alice/host@A.TEST": "alice", "Alice@CORP.TEST": "alice", "bob/ops@B.TEST": "bobx",
		"a.b@DOTS.TEST": "a_b_DOTS_TEST", "anna@B.TEST": "bnna", "anna": "anna", "svc/host@B.TEST": "svc",
	} {
		if got, guessed, err := shortName(rules, "A.TEST", principal); got != want || guessed != (want == "svc") {
			t.Errorf("%s is %q, want %s: %v", principal, got, want, err)
		}
	}
	for _, bad := range []string{"RULE:nonsense", `RULE:[1:$1]s/(?!a)//`} {
		if _, _, err := shortName(bad, "", "a@B"); err == nil || !strings.Contains(err.Error(), "auth_to_local") {
			t.Errorf("%s: %v", bad, err)
		}
	}
}

func TestAServerMustBeWhomTheConfigurationNames(t *testing.T) {
	for _, c := range []struct{ name, pattern, claimed, want string }{
		{"rm/_HOST@A", "", "rm/localhost", "rm/localhost@A"},
		{"rm/fixed", "", "rm/fixed", "rm/fixed"},
		{"rm/_HOST@A", "", "rm/other", "expects rm/localhost"},
		{"rm/_HOST@A", "", "mallory/localhost", "expects rm/localhost"},
		{"", "", "rm/localhost", "is not set"},
		{"", "*", "nn/any", "nn/any"},
		{"nn/_HOST@A", "{hdfs,nn}/*@A", "nn/any", "nn/any@A"},
		{"nn/_HOST@A", "{hdfs,nn}/*@A", "dn/any", "does not match"},
	} {
		got, err := CheckServer(t.Context(), conf.ServerPrincipal{Key: "key", Name: c.name, Pattern: c.pattern}, "LocalHost:1", c.claimed)
		if got != c.want && (err == nil || !strings.Contains(err.Error(), c.want) || c.want == c.claimed) {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func TestTheRenewerIsExpandedFromAHostThatOnlyAnIdNames(t *testing.T) {
	dir := t.TempDir()
	properties := []conf.Property{{Name: "fs.defaultFS", Value: "hdfs://nn"}}
	for _, setting := range strings.Fields("principal=rm/_HOST@A.TEST ha.enabled=true ha.rm-ids=a,b hostname.a=RM-A.example hostname.b=rm-b.example") {
		name, value, _ := strings.Cut(setting, "=")
		properties = append(properties, conf.Property{Name: "yarn.resourcemanager." + name, Value: value})
	}
	if err := os.WriteFile(dir+"/yarn-site.xml", conf.MarshalXML(properties), 0o644); err != nil {
		t.Fatal(err)
	}
	hadoop, err := conf.LoadHadoop(dir)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := Renewer(hadoop); got != "rm/rm-a.example@A.TEST" {
		t.Error(got, err)
	}
}

func delegationToken(kind, service, owner string, end time.Time) Token {
	id := appendFields([]byte{0}, []byte(owner), []byte("yarn"), nil)
	return Token{appendLength(appendLength(id, 1), int(end.UnixMilli())), []byte("hush"), kind, service}
}

func TestATokenFileAloneNamesTheUser(t *testing.T) {
	end, tokens := time.UnixMilli(1_900_000_000_000), Credentials{}.Clone()
	tokens.Put(delegationToken(HDFSToken, "ha-hdfs:a", "alice@A.TEST", end.Add(time.Hour)))
	tokens.Put(delegationToken(KMSToken, "kms://http@k/kms", "alice", end))
	tokens.Put(delegationToken(ResourceManagerToken, "10.0.0.1:8032,10.0.0.2:8032", "alice", end.Add(-time.Hour)))
	path := t.TempDir() + "/tokens"
	if err := os.WriteFile(path, tokens.Marshal(), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, value := range map[string]string{TokenFileVariable: path, "KRB5_CONFIG": os.DevNull, "KRB5CCNAME": path + ".none", "KRB5_CLIENT_KTNAME": "", "HADOOP_USER_NAME": "root"} {
		t.Setenv(name, value)
	}
	id, err := logIn(conf.Security{Kerberos: true}, nil)
	if err != nil || id.User != "alice" || !id.Credentials.End().Equal(end) {
		t.Fatal(id, err)
	}
	find := id.Credentials.Find
	if find(ResourceManagerToken, "10.0.0.2:8032") == nil || find(ResourceManagerToken, "10.0.0.2:803") != nil || find(HDFSToken, "ha-hdfs:b") != nil {
		t.Error("a token is found by the wrong service")
	}
}
