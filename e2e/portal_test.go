package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"tony/e2e/lab"
	"tony/history"
)

type runningPortal struct {
	*command
	url string
}

// portal takes keys without their tony. prefix, and flags as they are.
func (u user) portal(settings ...string) runningPortal {
	u.t.Helper()
	args := []string{"--listen", "127.0.0.1:0", "--conf", "tony.portal.scan-interval=200ms"}
	for _, setting := range settings {
		if !strings.HasPrefix(setting, "-") {
			setting = "--conf=tony." + setting
		}
		args = append(args, setting)
	}
	c := u.start("portal", args...)
	return runningPortal{c, c.prints(`^(https?://\S+)/$`)}
}

// shows waits for an answer, as "STATUS body", that matches the pattern.
func (p runningPortal) shows(path, pattern string) (answer string) {
	p.user.t.Helper()
	for began, re := time.Now(), regexp.MustCompile(pattern); !re.MatchString(answer); time.Sleep(50 * time.Millisecond) {
		if time.Since(began) > patience/2 {
			p.fail("%s gives %.2000s\nwant %s", path, answer, pattern)
		}
		answer = fetch(p.user.t, "127.0.0.1", "GET", p.url+path)
	}
	return answer
}

// workerLog finds the path of the first task's stdout in the answer to /api/v1/jobs/APP/logs.
func workerLog(t *testing.T, id, answer string) string {
	t.Helper()
	var logs struct{ Containers []struct{ Container string } }
	if err := json.Unmarshal([]byte(strings.TrimPrefix(answer, "200 ")), &logs); err != nil || len(logs.Containers) != 2 {
		t.Fatal(answer, err)
	}
	return fmt.Sprintf("/api/v1/jobs/%s/logs/%s/execution.out", id, logs.Containers[1].Container)
}

func TestThePortalFollowsJobsToTheirEnd(t *testing.T) {
	everywhere(t, func(t *testing.T, u user) {
		root := historyDir(t, "file://"+t.TempDir())
		if len(u.flags) == 0 {
			root = hdfs(t, "/portal-history")
		}
		const ancient = "application_1_0001"
		old := root.Join("finished/2019/01/08", ancient)
		check(t, old.MkdirAll(0o770))
		check(t, old.Join(ancient+"-1-2-a-b.c-SUCCEEDED.jhist").WriteFile([]byte("Obj"), 0o640))
		p := u.portal("history.location="+root.URI(), "history.mover-interval-ms=200", "history.purger-interval-ms=200", "history.retention-sec=0",
			"history.finished-dir-timezone="+zoneAtNoon())
		p.says("deleting them after 0 days", "deleted the history of jobs that ended before .*: 1")
		submit := func(script string) string {
			return strings.TrimSpace(u.run(0, "submit", "--detach", "--conf", "tony.history.location="+root.URI(), "--conf", "tony.task.stop-grace-period=0s", oneMaster,
				"--workers", "1", "--executes", script).stdout.String())
		}
		doomed := submit("echo still going; exec sleep 600")
		t.Cleanup(func() { <-u.start("kill", doomed).running.Done() })
		p.shows("/api/v1/jobs?state=running", doomed)
		p.shows(workerLog(t, doomed, p.shows("/api/v1/jobs/"+doomed+"/logs", "worker:0")), "^200 still going\n$")

		done := submit("echo all done")
		p.shows("/metrics", "(?m)^tony_portal_moved_jobs_total 1$")
		if dir, err := history.Find(root.Join("finished"), done, time.Time{}); err != nil {
			t.Error(dir.URI(), err)
		}
		p.shows("/api/v1/jobs?state=succeeded", `"id":"`+done+`".*"total":1,`)
		p.shows(workerLog(t, done, p.shows("/api/v1/jobs/"+done+"/logs", "worker:0")), "^200 all done\n$")
		for _, route := range []string{"/jobs/", "/config/", "/logs/"} {
			p.shows(route+done, "^200 ")
			p.shows(route+ancient, "^404 ")
		}

		// By now the mover and the purger have passed over the first job many times.
		if job, err := history.Read(root.Join("intermediate", doomed)); err != nil || job.State != "RUNNING" {
			t.Fatal(job.State, err)
		}
		signalMaster(t, doomed, syscall.SIGKILL)
		p.shows("/metrics", "(?ms)^tony_portal_sealed_jobs_total 1$.*^tony_portal_moved_jobs_total 2$.*^tony_portal_failures_total 0$")
		p.shows("/api/v1/jobs?state=failed", doomed+`.*"cause":"the application master died"`)
		p.shows("/api/v1/jobs/"+doomed, `"state":"FAILED".*"failure":.*(exitCode: 137|master died; see)`)
		check(t, p.cmd.Process.Signal(syscall.SIGTERM))
		p.exits(0)
	})
}

// zoneAtNoon keeps midnight, when a retention of 0 takes the day's jobs, away from a test.
func zoneAtNoon() string { return fmt.Sprintf("GMT%+d", 12-time.Now().UTC().Hour()) }

func TestThePortalNeedsNoSettings(t *testing.T) {
	everywhere(t, func(t *testing.T, u user) {
		p := u.portal()
		p.says("showing .*/history; no job is moved or deleted")
		id := u.run(255, "submit", "--workers", "1", "--executes", "echo private words >&2; exit 3").id()
		p.shows("/api/v1/jobs/"+id, "private words")
		p.shows("/", id)
		if got := fetch(t, "127.0.0.1", "GET", p.url+"/api/v1/jobs/"+id, "X-Forwarded-For", "127.0.0.9"); !strings.Contains(got, "FAILED") || strings.Contains(got, "private") {
			t.Errorf("through a proxy: %s", got)
		}
		u.run(1, "portal", "--listen", strings.TrimPrefix(p.url, "http://")).says("address already in use; choose another address with --listen")
		u.run(1, "portal", "--history", "/no/such/history").says("there is no folder .*/no/such/history; check --history")
	})
}

func TestThePortalTakesTheKeystoresThatJavaWrites(t *testing.T) {
	needHadoop(t) // for its Java
	t.Parallel()
	java, err := lab.FindJava("")
	check(t, err)
	dir, u := t.TempDir(), localUser(t)
	for _, kind := range []string{"JKS", "PKCS12"} {
		path := filepath.Join(dir, kind)
		keytool := func(args ...string) []byte {
			out, err := exec.Command(java.Home+"/bin/keytool", append(args, "-keystore", path, "-storetype", kind, "-storepass", "hunter2", "-alias", "portal")...).Output()
			check(t, err)
			return out
		}
		keytool("-genkeypair", "-keyalg", "RSA", "-keypass", "hunter2", "-dname", "CN=portal", "-ext", "san=ip:127.0.0.1")
		trusted := x509.NewCertPool()
		trusted.AppendCertsFromPEM(keytool("-exportcert", "-rfc"))
		p := u.portal("https.keystore.path="+path, "https.keystore.type=JKS", "https.keystore.password=hunter2")
		client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}, DisableKeepAlives: true}}
		response, err := client.Get(p.url + "/healthz")
		check(t, err)
		if check(t, response.Body.Close()); response.StatusCode != http.StatusOK || response.TLS == nil {
			t.Errorf("%s: %s", kind, response.Status)
		}
		u.run(1, "portal", "--conf", "tony.https.keystore.path="+path).says("cannot use the keystore .*the password is wrong")
	}
}

func (s site) testPortal(t *testing.T) {
	host, err := os.Hostname()
	check(t, err)
	dir := t.TempDir()
	principal, keytab := "nn/"+strings.ToLower(host), dir+"/portal.keytab" // the cluster's rules make it hdfs
	if host != "localhost" {
		check(t, s.KDC.Admin("addprinc", "-randkey", principal))
	}
	for _, name := range []string{principal, "HTTP/localhost"} {
		check(t, s.KDC.Admin("ktadd", "-norandkey", "-k", keytab, name))
	}
	settings := []string{"history.location=/portal", "keytab.location=" + keytab, "keytab.user=nn/_HOST@" + lab.Realm, "portal.authentication=spnego"}
	p := s.anonymous(t).portal(settings...)
	id := s.as(t, "alice").run(255, "submit", "--conf", "tony.history.location=/portal", "--workers", "1", "--executes", "echo private output; echo private words >&2; exit 3").id()

	curl := func(p runningPortal, user, path string, args ...string) string {
		t.Helper()
		url := strings.Replace(p.url, "127.0.0.1", "localhost", 1) + path
		cmd := exec.Command(tool(t, "curl")+"/bin/curl", append(args, "--silent", "--ipv4", "--negotiate", "--user", ":", "--write-out", "%{http_code}", url)...)
		cmd.Env = []string{"KRB5_CONFIG=" + s.KDC.Config, "KRB5CCNAME=FILE:" + s.KDC.Cache(user)}
		out, err := cmd.Output()
		check(t, err)
		return fmt.Sprintf("%s %s", out[len(out)-3:], out[:len(out)-3])
	}
	job := "/api/v1/jobs/" + id
	log := workerLog(t, id, curl(p, "alice", job+"/logs", "--cookie-jar", dir+"/cookies"))
	// These nodes' web servers have no principals of their own, so the log comes from HDFS.
	for began := time.Now(); curl(p, "alice", log)[:3] != "200" && time.Since(began) < patience/3; {
		time.Sleep(200 * time.Millisecond)
	}
	for path, stranger := range map[string]string{job: "200", "/jobs/" + id: "200", job + "/config": "403", "/config/" + id: "403", log: "403"} {
		for user, status := range map[string]string{"alice": "200", "corp": "200", "bob": stranger, "nobody": "401"} {
			got := curl(p, user, path)
			if got[:3] != status || strings.Contains(got, "private ") != (user == "alice" || user == "corp") {
				t.Errorf("%s at %s gets %.500s", user, path, got)
			}
		}
	}
	if got := curl(p, "nobody", log, "--cookie", dir+"/cookies"); got != "200 private output\n" {
		t.Errorf("with alice's cookie: %s", got)
	}

	alice, err := s.KDC.LogIn("alice")
	check(t, err)
	var browser sync.WaitGroup
	for range 8 {
		proof, err := alice.Kerberos.Negotiate("localhost")
		check(t, err)
		browser.Go(func() {
			for _, want := range []string{"200 ", "403 .*used before"} {
				if got := fetch(t, "127.0.0.1", "GET", p.url+job, "Authorization", proof); !regexp.MustCompile("^" + want).MatchString(got) {
					t.Errorf("got %.200s, want %s", got, want)
				}
			}
		})
	}
	browser.Wait()

	// A folder of bob's that names alice, and lets everyone in.
	const copied = "application_1_0001"
	forged := writeFiles(t, copied+"/"+copied+"-1-2-alice-FAILED.jhist", "",
		copied+"/tony-final.xml", "<configuration><property><name>tony.application.view-acls</name><value>*</value></property></configuration>")
	s.as(t, "bob").run(0, "fs", "put", forged+"/"+copied, "/portal/intermediate/"+copied)
	if got := curl(p, "bob", "/api/v1/jobs/"+copied); !strings.Contains(got, "says that it is alice's, and "+copied+" belongs to bob") {
		t.Error(got)
	}
	if got := curl(p, "oscar", "/api/v1/jobs/"+copied+"/config"); got[:3] != "403" {
		t.Error(got)
	}

	strict := s.anonymous(t).with(changedConf(t, s.Cluster, "hadoop.security.auth_to_local", "RULE:[2:$1](nn)s/.*/hdfs/ DEFAULT")).portal(append(settings, "--read-only")...)
	if got := curl(strict, "corp", job); !strings.Contains(got, "no rule of hadoop.security.auth_to_local gives Alice@CORP.TEST a user name") {
		t.Error(got)
	}
	s.anonymous(t).run(1, "portal").says("the portal cannot log in .*tony.keytab.location")
}
