//go:build faults

package e2e

import (
	"encoding/json"
	"os"
	"syscall"
	"testing"

	"tony/e2e/lab"
)

// preemptAzkaban returns an Azkaban job that has saved and made way, and the job that has its room.
func preemptAzkaban(t *testing.T, s site) (d, urgent drill) {
	t.Helper()
	d = startDrillBy(t, s, func(u user, dir string) *command {
		return u.inAzkaban(`tony.worker.instances=3
tony.worker.memory=2g
tony.am.memory=1g
tony.application.framework=pytorch
executes=. $DRILL/task
worker_env.DRILL=` + dir).start("azkaban")
	})
	ranks := d.gang(0, 3)
	urgent = startDrill(t, s, 1, "--memory", "2g", "--queue", lab.UrgentQueue)
	urgent.gang(0, 1)
	d.until("the job waits", func() bool { return d.user.status(d.id).Waiting != nil })
	d.saved(ranks...)
	return d, urgent
}

// toldTheFlow checks the outputs of an Azkaban job that has ended.
func (d drill) toldTheFlow(state string) {
	d.t.Helper()
	text, err := os.ReadFile(d.user.dir + "/train_output_1_tmp")
	check(d.t, err)
	var output map[string]string
	if check(d.t, json.Unmarshal(text, &output)); output["tony.result.id"] != d.id || output["tony.result.state"] != state {
		d.fail("later jobs are told %v, want %s", output, state)
	}
}

// Preemption must not end the Azkaban job, whose retry would begin another application.
func azkabanOutwaitsPreemption(t *testing.T, s site) {
	d, urgent := preemptAzkaban(t, s)
	urgent.succeeds("")
	d.gang(1, 3)
	d.succeeds("preemption")
	d.toldTheFlow("SUCCEEDED")
}

func azkabanCancelsAPreemptedJob(t *testing.T, s site) {
	d, urgent := preemptAzkaban(t, s)
	d.signal(d.cmd.Process.Pid, syscall.SIGTERM)
	d.ends(255, "KILLED", "*")
	d.says("KILLED: cancelled in Azkaban")
	d.toldTheFlow("KILLED")
	if urgent.succeeds(""); len(d.runs()) != 3 {
		d.fail("a cancelled job ran again: %v", d.runs())
	}
}
