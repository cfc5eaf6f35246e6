// Package nvidiatest provides a scripted stand-in for nvidia-smi, for tests and benchmarks.
//
// Its state is in files beside it, so a script or a task can change it too. Each file in the folder
// "loads" has lines of "DEVICE PERCENT MIB [PID]", where DEVICE is an index or a UUID. The file
// "fault" holds a [Fault], and "calls" gains a line for each run.
package nvidiatest

import (
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

//go:embed nvidia-smi.sh
var script []byte

// MemoryMB is the size of each device.
const MemoryMB = 16384

// Tool is an installed stand-in.
type Tool struct {
	// Dir is the value for tony.gpu-exec-path.
	Dir    string
	serial string
}

// Load is work on a device. The loads on one device add up.
type Load struct {
	Device, Utilization, MemoryMB int
	// PID, unless zero, is listed as the process that causes the load. While it is stopped only its
	// memory counts, and once it has ended nothing does.
	PID int
}

// Fault is a way for the tool to go wrong.
type Fault string

// The faults.
const (
	Healthy Fault = ""
	Hang    Fault = "hang"
	Fail    Fault = "fail"
	NoPmon  Fault = "no-pmon"
	// OldDriver is one from before MIG, which refuses a query that names it.
	OldDriver Fault = "old-driver"
)

// Install writes an nvidia-smi with idle devices into dir. Their UUIDs are new, so tests that run
// at once do not compete for devices.
func Install(dir string, devices int) (*Tool, error) {
	var id [10]byte
	_, _ = rand.Read(id[:]) // it never fails
	t := &Tool{dir, fmt.Sprintf("%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:])}
	if err := os.MkdirAll(filepath.Join(dir, "loads"), 0o755); err != nil {
		return nil, err
	}
	// A child forked meanwhile would hold the script open for writing, and it could not be run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return t, errors.Join(t.replace("devices", fmt.Sprintln(devices, MemoryMB, t.serial)), os.WriteFile(t.Path(), script, 0o755))
}

// Path names the program.
func (t *Tool) Path() string { return filepath.Join(t.Dir, "nvidia-smi") }

// UUID returns a device's.
func (t *Tool) UUID(device int) string { return fmt.Sprintf("GPU-%s-%012d", t.serial, device) }

// Set replaces the loads of its last call, all at once.
func (t *Tool) Set(loads ...Load) error {
	var lines strings.Builder
	for _, l := range loads {
		fmt.Fprintln(&lines, l.Device, l.Utilization, l.MemoryMB, l.PID)
	}
	return t.replace("loads/set", lines.String())
}

// Break sets the fault for runs that start from now on.
func (t *Tool) Break(fault Fault) error { return t.replace("fault", string(fault)+"\n") }

// Calls returns the arguments of each run that has begun.
func (t *Tool) Calls() []string {
	text, _ := os.ReadFile(filepath.Join(t.Dir, "calls")) // there is none before the first
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
}

func (t *Tool) replace(name, text string) error {
	draft := filepath.Join(t.Dir, "."+rand.Text())
	if err := os.WriteFile(draft, []byte(text), 0o644); err != nil {
		return err
	}
	return os.Rename(draft, filepath.Join(t.Dir, name))
}
