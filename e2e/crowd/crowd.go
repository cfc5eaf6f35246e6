// Package crowd runs the real application master, as a process of its own, for more tasks than one machine
// can hold. The ResourceManager, the nodes and the executors are simulated in the calling process. They speak the
// real protocols: Hadoop's RPC with tokens, and one TLS connection for each task. Local files stand in for HDFS.
package crowd

import (
	"context"
	"os"
	"time"

	"tony/conf"
	"tony/internal/watch"
)

// settling lets the last reports of a phase arrive, so that its CPU includes them.
const settling = time.Second

// Options describes a PyTorch job whose workers have one GPU each.
type Options struct {
	// Tony is the binary's path.
	Tony  string
	Tasks int
	// Idle is how long the tasks run before one fails.
	Idle time.Duration
	// Settings change the job.
	Settings []conf.Property
}

// Phase is what a part of the job cost. CPU is the master's.
type Phase struct{ Time, CPU time.Duration }

// Measures are of one run.
type Measures struct {
	Launch, Restart, Shutdown Phase
	// IdleCores and IdleReports are the master's load, for each second of Options.Idle.
	IdleCores, IdleReports float64
	// LongestSilence is the most of its lease that any executor used while its master lived.
	LongestSilence time.Duration
	// The peaks are the master's, in bytes.
	PeakResident, PeakVirtual int64
}

// Run launches a job, restarts its gang, and has it succeed.
func Run(ctx context.Context, options Options) (Measures, error) {
	dir, err := os.MkdirTemp("", "tony-crowd-")
	if err != nil {
		return Measures{}, err
	}
	defer os.RemoveAll(dir)
	j, err := Prepare(dir, options)
	if err != nil {
		return Measures{}, err
	}
	defer j.Close()
	return j.Measure(ctx)
}

// Measure takes a job that has not been launched through what [Run] does.
func (j *Job) Measure(ctx context.Context) (m Measures, err error) {
	if m.Launch, err = j.measure(ctx, j.Launch); err != nil {
		return m, err
	}
	if j.options.Idle > 0 {
		before, _ := j.counts()
		cpu, seconds := j.master.cpu(), j.options.Idle.Seconds()
		if err := watch.Sleep(ctx, j.options.Idle); err != nil {
			return m, err
		}
		after, _ := j.counts()
		m.IdleCores, m.IdleReports = (j.master.cpu()-cpu).Seconds()/seconds, float64(after-before)/seconds
	}
	if m.Restart, err = j.measure(ctx, j.Restart); err != nil {
		return m, err
	}
	m.Shutdown, err = j.measure(ctx, j.Finish)
	_, m.LongestSilence = j.counts()
	m.PeakResident, m.PeakVirtual = j.master.peakResident.Load(), j.master.peakVirtual.Load()
	return m, err
}

func (j *Job) measure(ctx context.Context, step func(context.Context) error) (Phase, error) {
	var before time.Duration
	if j.master != nil {
		before = j.master.cpu()
	}
	began := time.Now()
	if err := step(ctx); err != nil {
		return Phase{}, err
	}
	took := time.Since(began)
	select {
	case <-j.master.exited:
	case <-time.After(settling):
	}
	return Phase{took, j.master.cpu() - before}, nil
}
