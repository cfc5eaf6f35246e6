//go:build frameworks

package e2e

import (
	"strings"
	"testing"
)

func TestFrameworksTakeBackOneWorker(t *testing.T) {
	for name, c := range map[string]struct{ args, proof, task string }{
		"tensorflow": {"--workers 1 --conf tony.chief.instances=1 --conf tony.ps.instances=1 --shell_env GRPC_FAIL_FAST=use_caller -- python parameter_servers.py " + t.TempDir(),
			`weight 2\.87\n(?s:.*)weight (2\.99|3\.00)$`, "worker:0"},
		"ray": {"--workers 2 --framework ray -- python ray_nodes.py", "a new node ran a task$", "worker:1"},
	} {
		t.Run(name, func(t *testing.T) {
			u := localUser(t)
			flags := []string{"--conf", "tony.am.retry-count=1", "--container_env", "PATH=" + tool(t, name) + "/env/bin:$PATH"}
			job := u.isolatedJob("testdata/rejoin", append(flags, strings.Fields(c.args)...)...).exits(0)
			job.prints(c.proof)
			if restarts := u.status(job.id()).Restarts; len(restarts) != 1 || restarts[0].Task != c.task {
				job.fail("the restarts are %+v", restarts)
			}
			leavesNothing(t, job.id())
		})
	}
}
