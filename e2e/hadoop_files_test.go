package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tony/e2e/lab"
)

func TestATasksOwnHadoopClientWorksFromItsClasspath(t *testing.T) {
	t.Parallel()
	check(t, hdfs(t, "/greeting").WriteFile([]byte("hello from HDFS\n"), 0o644))
	java := filepath.Join(cluster(t).Java.Home, "bin", "java")
	job := yarnUser(t).run(0, "submit", "--workers", "1", "--memory", "4g", "--executes",
		`ls *-site.xml; [[ $CLASSPATH != *\** ]] && `+java+` -Xmx128m -XX:TieredStopAtLevel=1 org.apache.hadoop.fs.FsShell -cat /greeting`)
	job.prints(`core-site.xml\n.*hdfs-site.xml\n.*yarn-site.xml\n(?s:.*)hello from HDFS`)
}

func TestAJobMayBringItsFilesFromAnywhere(t *testing.T) {
	t.Parallel()
	u, home := newcomer(t)
	dir := t.TempDir()
	address := "<value>" + hadoopConf(t).ResourceManagers[0] + "<"
	check(t, lab.WriteXML(dir+"/yarn.xml", map[string]string{"yarn.resourcemanager.address": hadoopConf(t).ResourceManagers[0]}))
	check(t, lab.WriteXML(dir+"/job.xml", map[string]string{"tony.worker.instances": "1", "tony.application.tags": "team:vision"}))
	u.run(0, "fs", "put", dir+"/job.xml", "job.xml")

	// The cluster's own file is wrong, and the job's mends it.
	u = u.with(confWith(t, "yarn.resourcemanager.address", deadAddress(t, false)))
	job := u.run(0, "submit", "--conf_file", "hdfs://"+home+"/job.xml", "--conf", "tony.application.yarn-conf-path="+dir+"/yarn.xml",
		"--executes", "cat yarn-site.xml; echo mine | tony fs put - from-task")
	job.prints(address)
	u.run(0, "fs", "cat", home+"/from-task").prints("mine") // the task acted as the job's user, not the node's
	var report struct {
		App struct{ ApplicationTags string }
	}
	if check(t, lab.GetJSON(t.Context(), cluster(t).WebURL+"/ws/v1/cluster/apps/"+job.id(), &report)); report.App.ApplicationTags != "team:vision" {
		t.Errorf("the tags are %q", report.App.ApplicationTags)
	}
}

// No Docker engine runs here. These nodes' default executor passes the variables on and ignores them.
func TestDockersVariablesReachTheLaunchContext(t *testing.T) {
	t.Parallel()
	const image, mounts = "registry.example:5000/ml/torch:2.1", "/etc/passwd:/etc/passwd:ro,/data:/data:rw"
	job := yarnUser(t).run(0, "submit", "--workers", "1", "--conf", "tony.docker.enabled=true", "--conf", "tony.docker.containers.image=base",
		"--conf", "tony.docker.worker.image="+image, "--conf", "tony.docker.containers.mount="+mounts,
		"--executes", `grep -h 'export YARN_CONTAINER_RUNTIME' launch_container.sh; grep -h DOCKER_IMAGE= ${LOCAL_DIRS/node?/node?}/*_000001/launch_container.sh`)
	job.says("does not list docker")
	job.prints(`DOCKER_IMAGE="base"`)
	var variables []string
	for line := range strings.Lines(job.stdout.String()) {
		if _, pair, ok := strings.Cut(strings.TrimSpace(line), "export "); ok && !strings.Contains(pair, `"base"`) {
			variables = append(variables, strings.ReplaceAll(pair, `"`, ""))
		}
	}
	want := "requested: true\nimage: " + image + "\nmounts: 2\n"
	if got := java(t, append([]string{"testdata/DockerRequest.java"}, variables...)...); got != want {
		t.Errorf("Hadoop's Docker runtime reads %v as:\n%s", variables, got)
	}
}

func TestNoNodeUnpacksAZipTwice(t *testing.T) {
	t.Parallel()
	u, home := newcomer(t)
	dir := writeFiles(t, "env/lib/data", "rows")
	check(t, os.Symlink("data", dir+"/env/lib/link"))
	check(t, zipFolder(dir+"/env.zip", dir+"/env"))
	u.run(0, "fs", "put", dir+"/env.zip", "env.zip")
	for _, env := range []string{dir + "/env.zip", "hdfs://" + home + "/env.zip"} {
		copies := map[string]bool{}
		for round := range 3 {
			job := u.run(0, "submit", "--workers", "1", "--python_venv", env, "--", "readlink", "-f", "venv/lib/link")
			if copies[job.prints(`(/.*/data)$`)] = true; round > 0 && strings.Contains(job.stderr.String(), "uploading") {
				job.fail("it uploaded again")
			}
		}
		if len(copies) > 2 {
			t.Errorf("two nodes hold %v", copies)
		}
	}
}
