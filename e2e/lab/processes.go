package lab

import (
	"bytes"
	"fmt"
	"os"
	"strings"

	"tony/internal/process"
)

// Processes returns those that run in the cluster's containers.
func (c *Cluster) Processes() []process.Info { return containerProcesses(c.Dir) }

// containerProcesses knows a container by the folders that its NodeManager gave it.
func containerProcesses(dir string) []process.Info {
	return process.Family(func(p process.Info) bool {
		environ, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", p.PID))
		return bytes.Contains(append([]byte{0}, environ...), []byte("\x00LOCAL_DIRS="+dir+"/"))
	})
}

// CommandLine returns a process's words, or one empty word if it has ended.
func CommandLine(pid int) []string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return strings.Split(strings.TrimSuffix(string(text), "\x00"), "\x00")
}
