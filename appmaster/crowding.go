package appmaster

import (
	"fmt"
	"syscall"
	"time"

	"tony/conf"
)

const (
	// heartbeatsPerSecond is what a whole job sends, as long as its deadlines allow.
	heartbeatsPerSecond = 1000
	// Within one deadline an executor must miss a report, and then read the job's folder, which may take half of it.
	beatsPerDeadline = 4
	// Progress is heard of one heartbeat late, and so is its end.
	beatsPerHang = 10
	// spareFiles are for nodes, file systems, sessions and viewers.
	spareFiles = 512
)

// heartbeatInterval lengthens the job's own with its size. The deadline stays, so a dead task is noticed as soon.
func heartbeatInterval(job conf.Job) time.Duration {
	interval := min(time.Duration(job.TaskCount())*time.Second/heartbeatsPerSecond, job.HeartbeatDeadline/beatsPerDeadline)
	if job.HangTimeout > 0 {
		interval = min(interval, job.HangTimeout/beatsPerHang)
	}
	return max(interval, job.HeartbeatInterval)
}

// checkOpenFiles refuses a job whose last tasks could never connect. Go has already raised the limit as far as it goes.
func checkOpenFiles(tasks int) error {
	var limit syscall.Rlimit
	need := uint64(tasks + min(tasks, spareFiles))
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil || limit.Cur >= need {
		return err
	}
	return fmt.Errorf("%s need %d open files, and its node allows %d; use fewer, larger tasks, or ask the cluster's administrator to raise the NodeManager's ulimit -n",
		conf.Plural(tasks, "task"), need, limit.Cur)
}
