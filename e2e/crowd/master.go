package crowd

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"tony/internal/api"
	"tony/internal/hadoopauth"
	"tony/internal/process"
)

// master is one process of tony appmaster.
type master struct {
	command *exec.Cmd
	// exited is closed once err is set.
	exited chan struct{}
	err    error
	// The peaks come from /proc, since the kernel's account of a child includes its parent's memory at the fork.
	peakResident, peakVirtual atomic.Int64
}

// startMaster does what a node would for the attempt's first container.
func startMaster(tony, dir string, attempt int) (*master, error) {
	credentials := hadoopauth.Credentials{}.Clone()
	credentials.Put(hadoopauth.TokenFrom(token(hadoopauth.MasterToken)))
	tokenFile := filepath.Join(dir, "container_tokens")
	if err := os.WriteFile(tokenFile, credentials.Marshal(), 0o600); err != nil {
		return nil, err
	}
	log, err := os.Create(filepath.Join(dir, fmt.Sprintf("master-%d.log", attempt)))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	m := &master{command: exec.Command(tony, "appmaster", "--plan", filepath.Join(jobDir(dir), api.PlanFile)), exited: make(chan struct{})}
	m.command.Stderr, m.command.SysProcAttr = log, process.Dependent()
	m.command.Env = append(os.Environ(), hadoopauth.TokenFileVariable+"="+tokenFile, "NM_HOST="+loopback,
		fmt.Sprintf("CONTAINER_ID=container_%s_%02d_000001", strings.TrimPrefix(jobID, "application_"), attempt))
	if err := m.command.Start(); err != nil {
		return nil, err
	}
	go func() {
		m.err = m.command.Wait()
		close(m.exited)
	}()
	go m.followMemory()
	return m, nil
}

func (m *master) kill() {
	_ = m.command.Process.Kill() // it may have exited
	<-m.exited
}

func (m *master) followMemory() {
	for {
		m.readMemory()
		select {
		case <-m.exited:
			return
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (m *master) readMemory() {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", m.command.Process.Pid))
	for name, peak := range map[string]*atomic.Int64{"VmHWM:": &m.peakResident, "VmPeak:": &m.peakVirtual} {
		var kib int64
		_, rest, _ := strings.Cut(string(status), name)
		if _, err := fmt.Sscan(rest, &kib); err == nil {
			peak.Store(max(peak.Load(), kib<<10))
		}
	}
}

// cpu adds up the threads' own clocks, which are finer than the process's ticks.
func (m *master) cpu() (total time.Duration) {
	select {
	case <-m.exited:
		return m.command.ProcessState.UserTime() + m.command.ProcessState.SystemTime()
	default:
	}
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", m.command.Process.Pid))
	for _, thread := range threads {
		var spent time.Duration
		text, _ := os.ReadFile(thread)
		_, _ = fmt.Sscan(string(text), &spent)
		total += spent
	}
	return total
}
