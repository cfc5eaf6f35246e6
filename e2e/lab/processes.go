package lab

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"tony/internal/process"
)

// Processes returns those that run in the cluster's containers.
func (c *Cluster) Processes() []process.Info { return containerProcesses(c.Dir) }

// ProcessesOn returns those of one job's containers on one node.
func (c *Cluster) ProcessesOn(node Daemon, id string) []process.Info {
	return process.Family(func(p process.Info) bool {
		dirs := Variable(p.PID, "LOCAL_DIRS")
		return strings.HasPrefix(dirs, c.nodeDir(node)+"/") && strings.HasSuffix(dirs, "/"+id)
	})
}

// NodeOf returns the node whose container holds a process, or "" if none does.
func (c *Cluster) NodeOf(pid int) Daemon {
	for _, node := range c.nodes() {
		if slices.ContainsFunc(containerProcesses(c.nodeDir(node)), func(p process.Info) bool { return p.PID == pid }) {
			return node
		}
	}
	return ""
}

// Host returns a node's name, as YARN and history give it.
func (c *Cluster) Host(node Daemon) string {
	host, _, _ := strings.Cut(c.nodeAddress(node), ":")
	return host
}

func nodeNumber(node Daemon) string { return strings.TrimPrefix(string(node), "nodemanager") }

func (c *Cluster) nodeDir(node Daemon) string { return c.data("node" + nodeNumber(node)) }

func (c *Cluster) nodeAddress(node Daemon) string {
	return strings.ReplaceAll(c.Settings["yarn.nodemanager.address"], "${node}", nodeNumber(node))
}

// LoseNode ends a NodeManager and every process of its containers, as a power cut would. Revive brings the node back.
func (c *Cluster) LoseNode(node Daemon) error {
	if err := c.Kill(node); err != nil {
		return err
	}
	// All are stopped before any is killed, so that none lives to report another's death.
	for _, p := range containerProcesses(c.nodeDir(node)) {
		_ = syscall.Kill(p.PID, syscall.SIGSTOP) // it may have ended
	}
	for range 500 {
		if !killContainers(c.nodeDir(node)) {
			return nil
		}
		time.Sleep(20 * time.Millisecond)
	}
	return fmt.Errorf("the containers of the %s do not die", node)
}

// killContainers reports whether there was anything to kill.
func killContainers(dir string) bool {
	left := containerProcesses(dir)
	for _, p := range left {
		_ = syscall.Kill(p.PID, syscall.SIGKILL)
	}
	return len(left) > 0
}

// containerProcesses knows a container by the folders that its NodeManager gave it.
func containerProcesses(dir string) []process.Info {
	return process.Family(func(p process.Info) bool { return strings.HasPrefix(Variable(p.PID, "LOCAL_DIRS"), dir+"/") })
}

// Variable returns one of those that a process was started with, or "" if it has ended.
func Variable(pid int, name string) string {
	environ, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	_, rest, _ := bytes.Cut(append([]byte{0}, environ...), []byte("\x00"+name+"="))
	value, _, _ := bytes.Cut(rest, []byte{0})
	return string(value)
}

// CommandLine returns a process's words, or one empty word if it has ended.
func CommandLine(pid int) []string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return strings.Split(strings.TrimSuffix(string(text), "\x00"), "\x00")
}

// FirstArgument returns a process's, such as "appmaster" or "executor", or "" if it has none.
func FirstArgument(pid int) string {
	return append(CommandLine(pid), "")[1]
}
