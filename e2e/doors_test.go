package e2e

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"tony/e2e/lab"
	"tony/internal/api"
)

// fetch makes a request from a loopback address, and gives the answer as "STATUS body".
func fetch(t *testing.T, from, method, url string, header ...string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader("{}"))
	check(t, err)
	for pair := range slices.Chunk(header, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	dialer := &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(from)}}
	client := http.Client{Timeout: patience, Transport: &http.Transport{DialContext: dialer.DialContext, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}}
	response, err := client.Do(request)
	check(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(t, err)
	return fmt.Sprint(response.StatusCode, " ", string(body))
}

func (s site) testDoors(t *testing.T) {
	const first, last = 19990, 19999
	alice, bob := s.as(t, "alice"), s.as(t, "bob")
	job := alice.start("submit", "--workers", "1", "--src_dir", writeFiles(t, "a", "private"), "--shell_env", "HF_TOKEN=hunter2-hunter2",
		"--conf", "tony.application.view-acls=oscar", "--conf", fmt.Sprintf("tony.port-range=%d-%d", first, last), "--executes", "echo at $AM_HOST:$AM_PORT; exec sleep 600")
	control, id := job.prints(`at (\S+)`), job.id()
	expect := func(what, got, want string) {
		t.Helper()
		if !strings.HasPrefix(got, want[:3]) || !strings.Contains(got, want[4:]) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %.300s, want %s", what, got, want)
		}
	}

	for _, route := range []string{api.RouteFeed, api.RouteKill, api.RouteReport, api.RouteOrder, api.RouteOutput, api.RouteJournal, api.RouteTasks, api.RouteSession, api.RouteAnswer} {
		method, path, _ := strings.Cut(route, " ")
		for _, token := range []string{"", "Bearer owner.00"} {
			expect(route, fetch(t, "127.0.0.1", method, "https://"+control+path, "Authorization", token), "403 the token does not open")
		}
	}

	var web string
	for port := first; port <= last; port++ {
		address := "127.0.0.1:" + strconv.Itoa(port)
		if conn, err := net.Dial("tcp", address); err == nil && conn.Close() == nil && !strings.HasSuffix(control, ":"+strconv.Itoa(port)) {
			web = "http://" + address
		}
	}
	viaProxy := func(name, page string) string {
		identity, err := s.KDC.LogIn(name)
		check(t, err)
		proof, err := identity.Kerberos.Negotiate("localhost")
		check(t, err)
		return fetch(t, "127.0.0.1", "GET", s.WebURL+"/proxy/"+id+page+"?proxyapproved=true", "Authorization", proof, "Cookie", "proxy-user=alice")
	}
	expect("the index", viaProxy("bob", "/"), "200 "+id)
	for page, content := range map[string]string{"/log": "running 1 task", "/config": "tony.application.view-acls", "/configuration": "tony.application.view-acls", "/logs": "at " + control} {
		for _, viewer := range []string{"alice", "oscar", "hdfs"} {
			expect(viewer+" at "+page, viaProxy(viewer, page), "200 "+content)
		}
		expect("bob at "+page, viaProxy("bob", page), "403 bob may not see")
		expect("no login at "+page, fetch(t, "127.0.0.1", "GET", s.WebURL+"/proxy/"+id+page), "401 ")
		expect("no name at "+page, fetch(t, "127.0.0.1", "GET", web+page), "403 did not say who you are")
		expect("past the proxy at "+page, fetch(t, "127.0.0.99", "GET", web+page, "Cookie", "proxy-user=alice"), "403 only YARN's proxy")
		expect("a change at "+page, fetch(t, "127.0.0.1", "PUT", web+page, "Cookie", "proxy-user=alice"), "405 ")
	}

	alice.run(0, "exec", id, "--", "cat", "a").prints("private")
	alice.run(0, "logs", id).prints("at " + control)
	for _, command := range []string{"exec", "forward"} {
		bob.run(1, command, id).says("alice's job, and only its owner can reach its tasks; you are bob")
	}
	bob.run(1, "logs", id).says("no permission to read .*/alice|bob may not view the job")

	bob.run(1, "kill", id).says("bob cannot perform operation MODIFY_APP.*only a job's owner")
	for _, private := range []string{"jobs", "jobs/" + id + "/job.json", "cache", "history/intermediate/" + id} {
		bob.run(1, "fs", "ls", "/user/alice/.tony/"+private).says("permission denied")
	}

	// Neither the master nor the executor has left its credentials where a neighbour could read them.
	folders := s.Dir + "/data/node*/local/usercache/alice/appcache/" + id + "/container_*/"
	scripts, _ := filepath.Glob(folders + "launch_container.sh")
	if left, _ := filepath.Glob(folders + "container_tokens"); len(left) > 0 || len(scripts) != 2 {
		t.Errorf("found %v beside %v", left, scripts)
	}

	// While its task trains, an executor's one socket is that to the master.
	executors := 0
	for _, p := range processesOf(id) {
		if lab.FirstArgument(p.PID) == "executor" {
			executors++
			eventually(t, "the executor has one socket", func() bool {
				links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", p.PID))
				return len(slices.DeleteFunc(links, func(link string) bool {
					target, _ := os.Readlink(link)
					return !strings.HasPrefix(target, "socket:")
				})) == 1
			})
		}
	}
	if alice.expect(id, "RUNNING: worker:0 RUNNING"); executors != 1 {
		t.Errorf("found %d executors", executors)
	}
	bob.run(0, "status", id).says("the job is alice's")
	bob.refuses(`output is .*/user/alice/out, and it cannot be written \(Permission denied: user=bob`, "--dry-run", "--output", "/user/alice/out")
	s.as(t, "hdfs").run(0, "kill", id).says("as hdfs, and so without the grace period")
	job.exits(255).says("killed by tony kill, as hdfs")
}

func TestWithoutKerberosTheProxyPassesOnTheNameThatAViewerGives(t *testing.T) {
	t.Parallel()
	job := yarnUser(t).start("submit", "--workers", "1", "--executes", "echo ready; exec sleep 600")
	job.prints("ready")
	for query, want := range map[string]string{"": "403 dr.who may not see", "?user.name=bob": "403 bob may not see", "?user.name=" + superuser(t): "200 "} {
		if got := fetch(t, "127.0.0.1", "GET", cluster(t).WebURL+"/proxy/"+job.id()+"/config"+query); !strings.HasPrefix(got, want) {
			t.Errorf("%q: got %.200s", query, got)
		}
	}
}
