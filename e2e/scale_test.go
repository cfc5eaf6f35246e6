package e2e

import (
	"strings"
	"testing"
)

func TestScalingIsCheckedAndTheNewTasksCanBeNamed(t *testing.T) {
	t.Parallel()
	u := localUser(t)
	job := u.start("submit", "--workers", "1", "--min-workers", "1", "--framework", "pytorch",
		"--conf", "tony.reader.instances=3", "--conf", "tony.reader.min-instances=1", "--conf", "tony.task.max-total-instances=4",
		"--executes", `echo one of $WORLD_SIZE; exec sleep 600`)
	job.prints(`^\[reader:2\] one of 4`)
	id := job.id()
	u.run(1, "scale", id, "2").says("several elastic roles")
	u.run(1, "scale", id, "reader=1", "worker=0").says("tony.worker.min-instances is 1")
	u.run(1, "scale", id, "worker=2").says("would ask for 5, and tony.task.max-total-instances is 4")
	if strings.Contains(job.stderr.String(), "restart") {
		job.fail("a target that was refused took effect")
	}

	// The workers fit only once the readers have shrunk.
	u.run(0, "scale", id, "worker=2", "reader=1", "--json").prints(`(?s)"targets".*"reader",\s+"instances": 1.*"worker",\s+"instances": 2`)
	job.prints(`^\[worker:1\] one of 3`)
	u.run(0, "logs", id, "worker").prints(`^\[worker:1\] one of 3`)
	u.run(0, "exec", id, "worker:1", "--", "printenv", "TASK_INDEX").prints("^1$")
	u.run(0, "top", id, "worker:1").prints("^worker:1 ")
	u.run(0, "kill", id)
	u.run(1, "scale", id, "worker=1").says("has ended: KILLED")
}
