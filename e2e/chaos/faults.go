package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"tony/e2e/lab"
	"tony/internal/api"
	"tony/internal/process"
)

// effect is what a fault may do to the ranks.
type effect int

const (
	// unnoticed faults change no rank's process.
	unnoticed effect = iota
	// warned ranks restart, and lose no step.
	warned
	// sudden faults restart the ranks from their last checkpoint.
	sudden
)

type kind struct {
	name string
	// weight is how many of 50 faults are of this kind. The slow ones are rare.
	weight int
	effect effect
	// cause is what history must give for the restart, if there is one.
	cause  api.RestartCause
	strike step
}

type step func(*trial) error

const cutOff = "node cut off"

var nodeLost = kind{"node lost", 1, sudden, api.ByFault, loseNode}

var kinds = []kind{
	{"rank killed", 8, sudden, api.ByFailure, killRank},
	{"executor killed", 5, sudden, api.ByFault, killExecutor},
	{"executor frozen", 3, sudden, api.ByFault, signalExecutor(syscall.SIGSTOP)},
	{"rank hung", 2, sudden, api.ByHang, signalRank(syscall.SIGSTOP)},
	nodeLost,
	{"NodeManager restarted", 2, sudden, api.ByFault, restartNodeManager},
	{cutOff, 1, sudden, api.ByFault, cut((*lab.Cluster).Cut)},
	{cutOff + " from all but HDFS", 2, sudden, api.ByFault, cut((*lab.Cluster).CutAllButHDFS)},
	{"preempted", 2, warned, api.ByPreemption, preempt},
	{"scaled down and up", 2, warned, api.ByResize, scaleDown},
	{"master killed", 6, unnoticed, "", inTurn(killMaster, outlastLease)},
	{"ResourceManager restarted", 2, unnoticed, "", inTurn(takeDown(lab.ResourceManager), bringBack(lab.ResourceManager))},
	{"NameNode away", 2, unnoticed, "", inTurn(takeDown(lab.NameNode), outlastLease, bringBack(lab.NameNode))},
	{"client killed", 3, unnoticed, "", killClient},
	{"rank killed, then an executor as it restarts", 2, sudden, api.ByFailure, inTurn(killRank, asItRestarts(killExecutor))},
	{"executor killed, then the master", 3, sudden, api.ByFault, inTurn(killExecutor, aMomentLater, killMaster)},
	{"master killed, then a rank", 3, sudden, api.ByFailure, inTurn(killMaster, aMomentLater, killRank)},
	{"rank killed with the NameNode away", 1, sudden, api.ByFailure, inTurn(takeDown(lab.NameNode), killRank, bringBack(lab.NameNode))},
}

var killRank, killExecutor = signalRank(syscall.SIGKILL), signalExecutor(syscall.SIGKILL)

// leadingTo returns a fault after any other that it needs. Only the second node can be cut off, and losing the first moves the ranks there.
func (t *trial) leadingTo(fault planned) []planned {
	onSecond := func(r rank) bool { return t.cluster.NodeOf(r.pid) == lab.NodeManager2 }
	if strings.HasPrefix(fault.name, cutOff) && !slices.ContainsFunc(t.settled, onSecond) {
		return []planned{{nodeLost, fault.seed}, fault}
	}
	return []planned{fault}
}

func inTurn(steps ...step) step {
	return func(t *trial) error {
		for _, next := range steps {
			if err := next(t); err != nil {
				return err
			}
		}
		return nil
	}
}

func aMomentLater(t *trial) error { return t.sleepUpTo(500 * time.Millisecond) }

// outlastLease waits until a rank whose lease was not renewed would be dead.
func outlastLease(t *trial) error { return t.sleep(t.lease + time.Second) }

func asItRestarts(next step) step {
	return func(t *trial) (err error) {
		if t.settled, err = t.awaitRestart(); err != nil {
			return err
		}
		return inTurn(aMomentLater, next)(t)
	}
}

func (t *trial) victim() rank { return t.settled[t.random.IntN(len(t.settled))] }

func (t *trial) victimNode() lab.Daemon {
	node := t.cluster.NodeOf(t.victim().pid)
	t.note("    %s; the master is on %s", node, t.cluster.NodeOf(t.master()))
	return node
}

// find returns the job's process whose first argument is word, in a container or in any, or else 0.
func (t *trial) find(word, container string) int {
	all := append(t.cluster.ProcessesOn(lab.NodeManager1, t.id), t.cluster.ProcessesOn(lab.NodeManager2, t.id)...)
	if i := slices.IndexFunc(all, func(p process.Info) bool {
		return lab.FirstArgument(p.PID) == word && (container == "" || lab.Variable(p.PID, "CONTAINER_ID") == container)
	}); i >= 0 {
		return all[i].PID
	}
	return 0
}

func (t *trial) master() int { return t.find("appmaster", "") }

func send(pid int, signal syscall.Signal) error {
	if pid == 0 {
		return errors.New("the process to strike is not there")
	}
	return syscall.Kill(pid, signal)
}

func signalRank(signal syscall.Signal) step {
	return func(t *trial) error { return send(t.victim().pid, signal) }
}

func signalExecutor(signal syscall.Signal) step {
	return func(t *trial) error { return send(t.find("executor", t.victim().container), signal) }
}

func killMaster(t *trial) error {
	old := t.master()
	t.mastersKilled++
	t.repairs = append(t.repairs, func() error {
		return t.await("there is another master", func() bool { return !slices.Contains([]int{0, old}, t.master()) })
	})
	return send(old, syscall.SIGKILL)
}

func killClient(t *trial) error {
	if err := t.client.Process.Kill(); err != nil {
		return err
	}
	<-t.exit
	if err := t.attach("wait", t.id); err != nil {
		return err
	}
	return t.sleep(time.Second)
}

func takeDown(name lab.Daemon) step { return func(t *trial) error { return t.cluster.Kill(name) } }

func bringBack(name lab.Daemon) step {
	return func(t *trial) error {
		if err := t.cluster.Revive(name); err != nil {
			return err
		}
		return t.cluster.AwaitReady(t.ctx)
	}
}

func loseNode(t *trial) error {
	node := t.victimNode()
	t.repairs = append(t.repairs, func() error { return bringBack(node)(t) })
	return t.cluster.LoseNode(node)
}

// restartNodeManager leaves its containers running, and the new NodeManager knows nothing of them.
func restartNodeManager(t *trial) error {
	node := t.victimNode()
	return inTurn(takeDown(node), bringBack(node))(t)
}

func cut(how func(*lab.Cluster) error) step {
	return func(t *trial) error {
		t.note("    the master is on %s", t.cluster.NodeOf(t.master()))
		t.repairs = append(t.repairs, t.cluster.Heal, func() error { return t.cluster.AwaitReady(t.ctx) })
		return how(t.cluster)
	}
}

// preempt submits to the other queue a job that leaves room for one rank.
func preempt(t *trial) error {
	rival, err := t.run(t.ctx, submission(3, "--detach", "--queue", lab.UrgentQueue, "--", "sleep", "600")...)
	t.repairs = append(t.repairs, func() error {
		_, err := t.run(t.ctx, "kill", rival)
		return err
	})
	return err
}

func scaleDown(t *trial) error {
	scale := func(size int) error {
		_, err := t.run(t.ctx, "scale", t.id, fmt.Sprint("worker=", size))
		return err
	}
	t.repairs = append(t.repairs, func() error {
		if _, err := t.awaitSize(fewestRanks); err != nil {
			return err
		}
		return scale(ranks)
	})
	return scale(fewestRanks)
}
