//go:build clusters

package e2e

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"tony/conf"
	"tony/e2e/lab"
	"tony/internal/api"
	"tony/internal/hadoopauth"
	"tony/internal/joblogs"
)

var asAlice = hadoopauth.Identity{User: "alice"}

// startLogSite opens the folder of aggregated logs to all, as an administrator would.
func startLogSite(t *testing.T, options lab.Options) site {
	s := startSite(t, options)
	s.run(t, "fs.FsShell -mkdir -p /tmp/logs")
	s.run(t, "fs.FsShell -chmod 1777 /tmp/logs")
	return s
}

func TestClustersLogsOfEachRelease(t *testing.T) {
	for release, layout := range map[string]string{"2.10": "logs*/", "3.3": "bucket-logs-*/0001/", "3.5": "bucket-logs-*/0001/"} {
		t.Run(release, func(t *testing.T) {
			s := startLogSite(t, lab.Options{Release: release, Aggregation: true, Settings: map[string]string{
				"yarn.nodemanager.log-aggregation.compression-type":                 "gz",
				"yarn.nodemanager.log-aggregation.roll-monitoring-interval-seconds": "3600",
				// With this a node redirects, where it would have said that it has no such log.
				"yarn.log.server.web-service.url": "http://" + deadAddress(t, false) + "/ws/v1/applicationhistory",
			}})
			u, logs := s.as(t, "alice"), storedLogs(t, s.Hadoop, asAlice)
			j := followsItsLogs(u, s.Cluster, logs, 2, "--gpus", "4")
			if files, _ := fs.Glob(s.path(t, "/tmp/logs/alice"), layout+j.id+"/*"); len(files) != 2 {
				t.Errorf("want a file of each format, got %v", files)
			} else {
				t.Log(files)
			}
			explainsAFailedMaster(u, logs, "alice")
		})
	}
}

func TestClustersLogsWithoutAggregation(t *testing.T) {
	s := startSite(t, lab.Options{OneNode: true, Settings: map[string]string{
		"yarn.nodemanager.log.retain-seconds":              "25",
		"yarn.nodemanager.health-checker.interval-ms":      "200",
		"yarn.nodemanager.disk-health-checker.interval-ms": "200",
	}})
	u, logs := s.as(t, "alice"), storedLogs(t, s.Hadoop, asAlice)
	explainsAFailedMaster(u, logs, "alice")
	j := startLoggingJob(u, 1)
	check(t, os.WriteFile(j.gate, nil, 0o644))
	u.run(0, "wait", j.id)
	j.isIn(logs)

	local := filepath.Join(s.Dir, "data/node1/local")
	check(t, os.Rename(local, local+".failed"))
	check(t, os.WriteFile(local, nil, 0o644))
	eventually(t, "the node is unhealthy", func() bool {
		var page struct{ ClusterMetrics struct{ UnhealthyNodes int } }
		check(t, lab.GetJSON(t.Context(), s.WebURL+"/ws/v1/cluster/metrics", &page))
		return page.ClusterMetrics.UnhealthyNodes == 1
	})
	holds(t, storedLogs(t, s.Hadoop, asAlice), j.workers[0], oddName, j.files[oddName])

	stray := j.workers[0]
	stray.Host = deadAddress(t, false)
	lacks(t, logs, stray, oddName, joblogs.ErrGone, "lists no live node on their host")

	eventually(t, "the node has deleted the logs", func() bool { return !exists(filepath.Join(s.Dir, "data/node1/log", j.id))() })
	lacks(t, logs, j.workers[0], oddName, joblogs.ErrGone, "yarn.nodemanager.log.retain-seconds.*yarn.log-aggregation-enable")
}

func TestClustersLogsUnderKerberosAndHTTPS(t *testing.T) {
	dir := t.TempDir()
	keytool := func(args ...string) {
		args = append(args, "-keystore", dir+"/keys", "-storepass", "secret", "-alias", "web")
		check(t, exec.Command(tool(t, "java")+"/home/bin/keytool", args...).Run())
	}
	keytool("-genkeypair", "-keyalg", "EC", "-dname", "CN=localhost", "-ext", "san=dns:localhost")
	keytool("-exportcert", "-rfc", "-file", dir+"/web.pem")
	t.Setenv("SSL_CERT_FILE", dir+"/web.pem") // Go reads it once, and no other test needs a public authority
	s := startLogSite(t, lab.Options{Kerberos: conf.Privacy, Aggregation: true, OneNode: true, Settings: map[string]string{
		"yarn.nodemanager.address":                  "localhost:0", // as in the principal of its web server
		"yarn.http.policy":                          "HTTPS_ONLY",
		"yarn.nodemanager.webapp.https.address":     "localhost:0",
		"yarn.resourcemanager.webapp.https.address": deadAddress(t, false),
		"ssl.server.keystore.location":              dir + "/keys",
		"ssl.server.keystore.password":              "secret",
	}})
	as := func(name string) *joblogs.Logs {
		identity, err := s.KDC.LogIn(name)
		check(t, err)
		return storedLogs(t, s.Hadoop, identity)
	}
	u, own := s.as(t, "alice"), as("alice")
	j := startLoggingJob(u, 1)
	for range 2 { // from the node, and then from HDFS
		j.isIn(own)
		holds(t, as("hdfs"), j.workers[0], oddName, j.files[oddName])
		lacks(t, as("bob"), j.workers[0], api.StdoutLog, fs.ErrPermission, "does not let bob view|no permission to read")
		j.end(own, s.Cluster)
	}

	// A viewer can read neither the plan nor the history, so YARN names the containers.
	id := u.detach("--workers", "1", "--conf", "tony.application.view-acls=oscar", "--executes", "echo shared; exec sleep 600")
	u.start("logs", "-f", id).prints("shared")
	s.as(t, "oscar").with("SSL_CERT_FILE="+dir+"/web.pem").start("logs", "-f", id).prints(`^\[container_\w+\] shared$`)
}
