//go:build gpus

package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"

	"tony/conf"
	"tony/e2e/lab"
	"tony/yarnrpc"
)

const (
	packed, spreadOut = "--conf=tony.worker.placement=pack", "--conf=tony.worker.placement=spread"
	insisting         = "--conf=tony.application.placement-wait=10m"
)

// layoutSettings has placement constraints off, as Hadoop does, and the nodes in two racks.
func layoutSettings(t *testing.T, more map[string]string) map[string]string {
	settings := map[string]string{
		"yarn.resourcemanager.placement-constraints.handler": "disabled",
		"net.topology.node.switch.mapping.impl":              "org.apache.hadoop.net.TableMapping",
		"net.topology.table.file.name":                       writeFiles(t, "racks", firstNode+" /left\n"+secondNode+" /right\n") + "/racks",

		"yarn.cluster.max-application-priority":          "10",
		"yarn.resource-types":                            "yarn.io/gpu,example.com/tpu,scratch",
		"yarn.resource-types.scratch.units":              "G",
		"yarn.nodemanager.resource-type.scratch":         "2T",
		"yarn.nodemanager.resource-type.example.com/tpu": "2",
	}
	maps.Copy(settings, more)
	return settings
}

// hostLetters gives the hosts of a job's tasks as letters, in the order of their first use, such as "aabb".
func hostLetters(u user, id string) (letters string) {
	u.t.Helper()
	var seen []string
	for _, task := range u.status(id).Tasks {
		if !slices.Contains(seen, task.Host) {
			seen = append(seen, task.Host)
		}
		letters += string(rune('a' + slices.Index(seen, task.Host)))
	}
	return letters
}

// lies checks that a job succeeds with its layout.
func (c *command) lies(want string) {
	c.user.t.Helper()
	if got := hostLetters(c.user, c.exits(0).id()); got != want || strings.Contains(c.stderr.String(), "relaxed") || strings.Contains(c.stderr.String(), "no effect") {
		c.fail("the tasks lie as %s, want %s", got, want)
	}
}

func oneGPUEach(workers int, args ...string) []string {
	return slices.Concat([]string{"--workers", fmt.Sprint(workers), "--gpus", "1"}, args)
}

// occupy holds some GPUs of each node until leave is called.
func occupy(u user, gpus int) (leave func()) {
	u.t.Helper()
	g := newGate(u.t)
	job := u.start("submit", "--workers", "2", "--gpus", fmt.Sprint(gpus), spreadOut, insisting, "--executes", "echo up; "+g.wait())
	job.prints(`worker:1\] up`)
	return func() {
		g.open(u.t)
		job.lies("ab")
	}
}

// checkLayouts holds on every scheduler and release.
func checkLayouts(t *testing.T, s site) {
	t.Run("pack and spread", func(t *testing.T) {
		u := s.as(t, "alice")
		u.start("submit", oneGPUEach(4, packed, "--", "true")...).lies("aaaa")
		u.start("submit", oneGPUEach(4, spreadOut, "--", "true")...).lies("aabb")
	})
	t.Run("other resources", func(t *testing.T) {
		u, g := s.as(t, "alice"), newGate(t)
		// Only the TPUs keep the third worker from the first node.
		job := u.start("submit", "--workers", "3", packed, "--conf=tony.worker.yarn-resource.example.com/tpu=1", "--conf=tony.worker.yarn-resource.scratch=300",
			"--conf=tony.application.priority=7", "--executes", "echo up; "+g.wait())
		job.prints(`worker:2\] up`)
		report := s.report(t, job.id())
		if report.Used.Others != "example.com/tpu=3,scratch=900" || (report.Priority != 7 && !s.Fair) {
			t.Errorf("the job holds %q at priority %d", report.Used.Others, report.Priority)
		}
		g.open(t)
		if got := hostLetters(u, job.exits(0).id()); got != "aab" && got != "abb" {
			t.Errorf("the tasks lie as %s", got)
		}
	})
}

func (s site) report(t *testing.T, id string) yarnrpc.Report {
	t.Helper()
	rm := yarnrpc.NewClient(s.Hadoop, s.Admin)
	defer rm.Close()
	parsed, err := yarnrpc.ParseApplicationID(id)
	check(t, err)
	report, err := rm.Report(t.Context(), parsed)
	check(t, err)
	return report
}

func TestGPUsArePackedAndSpread(t *testing.T) {
	s := startSite(t, lab.Options{Settings: layoutSettings(t, map[string]string{
		"yarn.resourcemanager.opportunistic-container-allocation.enabled":  "true",
		"yarn.nodemanager.opportunistic-containers-max-queue-length":       "10",
		"yarn.resourcemanager.work-preserving-recovery.scheduling-wait-ms": "1000",
	})})
	checkLayouts(t, s)
	checkRoomEndsABackOff(t, s, false)
	t.Run("the whole job", func(t *testing.T) {
		u, servers := s.as(t, "alice"), []string{"--conf=tony.application.placement=pack", "--conf=tony.ps.instances=2"}
		u.start("submit", oneGPUEach(4, append(servers, "--", "true")...)...).lies("aaaaaa")
		job := u.run(0, "submit", oneGPUEach(4, append(servers, "--conf=tony.ps.placement=spread", "--", "true")...)...)
		if got := hostLetters(u, job.id()); got != "aaaaab" && got != "aaaaba" {
			t.Errorf("with the servers spread, the tasks lie as %s", got)
		}
	})
	t.Run("another job is in the way", func(t *testing.T) {
		u := s.as(t, "alice")
		leave := occupy(u, 2)
		hasty := u.run(0, "submit", oneGPUEach(4, packed, "--conf=tony.application.placement-wait=2s", "--", "true")...)
		hasty.says(`placement is relaxed after 2s .*: pack would put worker on 1 node, and the free room lies on 2$`)
		if got := hostLetters(u, hasty.id()); got != "aabb" {
			t.Errorf("the tasks lie as %s", got)
		}

		job := u.start("submit", oneGPUEach(4, packed, insisting, "--", "true")...)
		job.says("waiting for 4 of 4 worker containers")
		if status := u.run(0, "status", job.id()).stdout.String(); !strings.Contains(status, "placement") {
			t.Errorf("the status does not blame the placement:\n%s", status)
		}
		if held := s.report(t, job.id()).Used.GPUs; held > 0 {
			t.Errorf("the waiting job holds %d GPUs", held)
		}
		check(t, s.Restart(t.Context(), lab.ResourceManager))
		leave()
		job.lies("aaaa")
	})
	t.Run("replacements and growth", func(t *testing.T) {
		for layout, want := range map[string]string{packed: "aaaa", spreadOut: "aabb"} {
			u, g := s.as(t, "alice"), newGate(t)
			job := u.start("submit", oneGPUEach(2, layout, insisting, "--min-workers", "2", "--executes", "echo $JOB_NAME in $CONTAINER_ID of $TASK_NUM after $ATTEMPT_NUMBER; "+g.wait())...)
			victim := job.prints(`worker:1\] worker in (\w+) of 2 after 0`)
			awaitKeepable(t, s.Cluster, victim)
			awaitKeepable(t, s.Cluster, job.prints(`worker:0\] worker in (\w+) of 2 after 0`))
			signalMaster(t, job.id(), syscall.SIGKILL)
			job.says("has found 2 of 2 running tasks")
			for _, p := range processesOf(job.id()) {
				if lab.Variable(p.PID, "CONTAINER_ID") == victim && lab.FirstArgument(p.PID) == "executor" {
					check(t, syscall.Kill(p.PID, syscall.SIGKILL))
				}
			}
			job.prints(`worker:1\] .* of 2 after 1`)
			if got := hostLetters(u, job.id()); got != want[1:3] {
				t.Errorf("with %s, the replaced tasks lie as %s", layout, got)
			}
			u.run(0, "scale", job.id(), "worker=4")
			job.prints(`worker:3\] .* of 4 `)
			g.open(t)
			job.lies(want)
		}
	})
	t.Run("opportunistic", func(t *testing.T) {
		job := runOpportunists(s.as(t, "alice"))
		job.says("extra has opportunistic containers")
		container := job.prints(`extra:0\] in (\w+)`)
		if !slices.ContainsFunc([]lab.Daemon{lab.NodeManager1, lab.NodeManager2}, func(node lab.Daemon) bool {
			return strings.Contains(s.Log(node), "Opportunistic container "+container)
		}) {
			t.Errorf("no node took %s for opportunistic", container)
		}
	})
	t.Run("labels", func(t *testing.T) {
		u := s.as(t, "alice")
		s.run(t, "yarn.client.cli.RMAdminCLI -addToClusterNodeLabels fast")
		s.run(t, "yarn.client.cli.RMAdminCLI -replaceLabelsOnNode "+secondNode+"=fast")
		s.run(t, "yarn.client.cli.RMAdminCLI -refreshQueues")
		job := u.start("submit", oneGPUEach(2, "--conf=tony.application.placement=spread", "--conf=tony.worker.node-label=fast", "--conf=tony.ps.instances=2", "--", "true")...)
		if job.lies("aabb"); u.status(job.id()).Tasks[0].Host != secondNode {
			t.Error("the workers are not on the labelled node")
		}
	})
}

func TestGPUsArePackedOnOtherClusters(t *testing.T) {
	// The nodes' queues keep their default length of 0.
	opportunistic := map[string]string{"yarn.resourcemanager.opportunistic-container-allocation.enabled": "true"}
	for name, options := range map[string]lab.Options{
		"Kerberos and the Fair scheduler": {Kerberos: conf.Privacy, Fair: true},
		"Hadoop 2.10":                     {Release: "2.10"},
	} {
		t.Run(name, func(t *testing.T) {
			options.Settings = layoutSettings(t, opportunistic)
			s := startSite(t, options)
			checkLayouts(t, s)
			checkRoomEndsABackOff(t, s, options.Fair)
			if s.KDC != nil {
				s.as(t, "alice").run(0, "submit", "--workers", "1", packed, "--executes",
					"/bin/grep -q HDFS_DELEGATION $HADOOP_TOKEN_FILE_LOCATION && ! /bin/grep -q RM_DELEGATION $HADOOP_TOKEN_FILE_LOCATION").lies("a")
			}
			runOpportunists(s.as(t, "alice")).says(map[string]string{
				"2.10": "opportunistic roles get ordinary containers from now on, since .* would not queue",
				"":     "extra has ordinary containers, since the cluster grants no opportunistic ones",
			}[options.Release])
		})
	}
}
