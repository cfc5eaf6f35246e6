package e2e

import (
	"strings"
	"testing"
)

const firstNode, secondNode = "127.0.0.11", "127.0.0.12"

// hosts runs a job, and returns where its tasks ran.
func hosts(u user, args ...string) string {
	u.t.Helper()
	var names []string
	for _, task := range u.status(u.run(0, "submit", append(args, "--", "true")...).id()).Tasks {
		names = append(names, task.Host)
	}
	return strings.Join(names, " ")
}

func checkConstraints(t *testing.T, u user) {
	apart := []string{"--workers", "2", "--conf", "tony.worker.placement-spec=notin,node,worker"}
	if got := strings.Fields(hosts(u, apart...)); got[0] == got[1] {
		t.Errorf("the workers share %s", got[0])
	}
	// Only two nodes can take a third, so the constraint is what holds it back.
	u.run(255, "submit", "--workers", "3", "--conf", "tony.containers.allocation-tags=t", "--conf", "tony.application.placement-spec=or(notin,node,t:cardinality,node,t,0,0)",
		"--conf", "tony.container.allocation.timeout=8s", "--", "true").says(`waiting for 1 of 3 worker containers .* that meet the placement-spec`)
}

// This test relabels a node and restarts the ResourceManager, so it is not parallel.
func TestLabelsAndPlacementSpecs(t *testing.T) {
	u := yarnUser(t)
	admin := func(args ...string) {
		t.Helper()
		c := cluster(t)
		if out, err := c.Java.Command(c.ConfDir, args...).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
	}
	const rmAdmin = "org.apache.hadoop.yarn.client.cli.RMAdminCLI"
	checkConstraints(t, u)
	admin("org.apache.hadoop.yarn.client.cli.NodeAttributesCLI", "-add", secondNode+":disk=ssd")
	if got := hosts(u, "--workers", "2", "--conf", "tony.worker.placement-spec=disk=ssd"); got != secondNode+" "+secondNode {
		t.Errorf("by attribute, the workers ran on %s", got)
	}

	t.Run("labels", func(t *testing.T) {
		u.t = t
		admin(rmAdmin, "-addToClusterNodeLabels", "fast")
		defer admin(rmAdmin, "-replaceLabelsOnNode", secondNode+"=")
		admin(rmAdmin, "-replaceLabelsOnNode", secondNode+"=fast")
		admin(rmAdmin, "-refreshQueues")
		both := []string{"--workers", "1", "--conf", "tony.evaluator.instances=1", "--conf"}
		for settings, want := range map[string]string{
			"tony.worker.node-label=fast":      secondNode + " " + firstNode,
			"tony.application.node-label=fast": secondNode + " " + secondNode,
			"tony.worker.node-label=fast --conf tony.containers.placement-spec=notin,node,none": secondNode + " " + firstNode,
		} {
			if got := hosts(u, append(both, strings.Fields(settings)...)...); got != want {
				t.Errorf("with %s the tasks ran on %s", settings, got)
			}
		}
		u.run(0, "submit", "--workers", "1", "--conf", "tony.am.node-label=fast", "--executes", "echo $AM_HOST $NM_HOST").prints(secondNode + " " + firstNode)
	})

	u.t = t
	defer restartResourceManager(t)
	defer editConf(t, "yarn-site.xml", "<value>scheduler<", "<value>placement-processor<")()
	restartResourceManager(t)
	checkConstraints(t, u)
}
