//go:build faults

package e2e

import (
	"errors"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"tony/e2e/lab"
)

// The other tests of faults show little unless the lab's faults are what they claim to be.
func TestFaultsOfTheLabAreReal(t *testing.T) {
	s := startSite(t, lab.Options{Partitions: true, Preemption: true})
	u := s.as(t, "alice")
	u.run(0, "fs", "put", writeFiles(t, "greeting", "hello\n")+"/greeting", "greeting")

	// The probe tries HDFS whenever it is asked to, and its job waits out any cut.
	ask := t.TempDir() + "/ask"
	check(t, s.Signal(lab.NodeManager2, syscall.SIGSTOP))
	job := u.start("submit", "--queue", lab.UrgentQueue, "--workers", "1", "--conf", "tony.worker.memory=3g", "--conf", "tony.task.max-missed-heartbeats=600", "--executes",
		"echo task $$; while sleep 0.1; do [ -e "+ask+" ] || continue; timeout 3 tony fs cat greeting; echo $? >"+ask+".result; rm "+ask+"; done")
	id := job.id()
	eventually(t, "the master is on the first node", func() bool { return len(s.ProcessesOn(lab.NodeManager1, id)) > 0 })
	check(t, s.Signal(lab.NodeManager2, syscall.SIGCONT))
	if node := s.NodeOf(job.pid(`task (\d+)$`)); node != lab.NodeManager2 {
		t.Fatalf("the task is on %q", node)
	}
	_, port, _ := strings.Cut(s.Settings["yarn.nodemanager.address"], ":")
	for _, c := range []struct {
		name       string
		change     func() error
		node, hdfs bool
	}{{"cut", s.Cut, false, false}, {"cut from all but HDFS", s.CutAllButHDFS, false, true}, {"healed", s.Heal, true, true}} {
		check(t, c.change())
		conn, err := net.DialTimeout("tcp", s.Host(lab.NodeManager2)+":"+port, time.Second)
		var silence net.Error
		if err == nil {
			_ = conn.Close()
		}
		if (err == nil) != c.node || (err != nil && (!errors.As(err, &silence) || !silence.Timeout())) {
			t.Errorf("%s: dialling the node: %v", c.name, err)
		}
		check(t, os.WriteFile(ask, nil, 0o644))
		eventually(t, "the task has tried HDFS", func() bool { return !exists(ask)() })
		if status, _ := os.ReadFile(ask + ".result"); (string(status) == "0\n") != c.hdfs {
			t.Errorf("%s: reading from HDFS ended with %s", c.name, status)
		}
	}

	check(t, s.LoseNode(lab.NodeManager2))
	if lost, kept := s.ProcessesOn(lab.NodeManager2, id), s.ProcessesOn(lab.NodeManager1, id); len(lost) > 0 || len(kept) == 0 {
		t.Errorf("the lost node has %v, and the other %v", lost, kept)
	}
	check(t, s.Revive(lab.NodeManager2))
	check(t, s.AwaitReady(t.Context()))
}
