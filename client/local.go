package client

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"tony/conf"
	"tony/internal/api"
	"tony/internal/localjob"
	"tony/internal/nvidia"
	"tony/internal/store"
	"tony/internal/watch"
	"tony/yarnrpc"
)

// localManager runs each job's master as a detached process, with a folder under dir.
type localManager struct{ dir string }

func (localManager) close() {}

// explainWait has nothing to add, as this machine grants every container at once.
func (localManager) explainWait(context.Context, Status) {}

func (localManager) admit(ctx context.Context, job *conf.Job) (string, error) {
	job.Queue = "local"
	if lack := lackOfGPUs(ctx, *job); lack != "" {
		job.Warnings = append(job.Warnings, lack)
	}
	if slices.ContainsFunc(job.Roles, func(r conf.Role) bool { return r.Runtime.Docker() }) {
		job.Warnings = append(job.Warnings, "a local job does not use Docker: its tasks run directly on this machine")
	}
	if len(job.Network.Interfaces) > 0 {
		job.Network.Interfaces, job.Warnings = nil, append(job.Warnings, "a local job stays on loopback, so it ignores tony.network-interface")
	}
	if job.NodeLabel+job.MasterLabel != "" || slices.ContainsFunc(job.Roles, func(r conf.Role) bool { return r.NodeLabel != "" || r.Placement != nil }) {
		job.Warnings = append(job.Warnings, "a local job has one node, so it ignores node labels and placement specs")
	}
	if job.Scheduling.Layout != "" || slices.ContainsFunc(job.Roles, func(r conf.Role) bool { return r.Layout != "" }) {
		job.Warnings = append(job.Warnings, "a local job has one node, so it ignores pack and spread")
	}
	if slices.ContainsFunc(job.Roles, func(r conf.Role) bool { return r.Size.Others != "" }) {
		job.Warnings = append(job.Warnings, "a local job reserves no YARN resources, so it ignores tony.ROLE.yarn-resource")
	}
	return yarnrpc.ApplicationID{ClusterStart: time.Now().UnixMilli(), Sequence: 1 + rand.Int32N(9999)}.String(), nil
}

// listLimit is short, since the executors ask again, and tell of an nvidia-smi that fails.
const listLimit = 2 * time.Second

// lackOfGPUs warns of a machine with fewer than the job's largest stage asks for.
func lackOfGPUs(ctx context.Context, job conf.Job) string {
	byStage, asked := map[conf.Stage]int{}, 0
	for _, r := range job.Roles {
		byStage[r.Stage] += r.Instances * r.Size.GPUs
		asked = max(asked, byStage[r.Stage])
	}
	if asked == 0 || job.Borrow != "" || !job.AssignGPUs || !job.Sampling.GPUs {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, listLimit)
	defer cancel()
	devices, err := nvidia.List(ctx, job.Sampling.GPUTool)
	has, wants := "this machine has", "the job asks for "+conf.Plural(asked, "GPU")
	if _, limited := os.LookupEnv(nvidia.VisibleVariable); limited {
		has = nvidia.VisibleVariable + " leaves"
	}
	switch {
	case errors.Is(err, nvidia.ErrNoTool):
		return wants + ", and this machine has no nvidia-smi, so none is assigned"
	case err != nil || len(devices) >= asked:
		return ""
	case len(devices) == 0:
		return fmt.Sprintf("%s, and %s none", wants, has)
	}
	return fmt.Sprintf("%s, and %s %d, so tasks share them or get fewer", wants, has, len(devices))
}

func (l localManager) launch(_ context.Context, plan api.Plan, binary, planFile api.File, _ delegation) error {
	dir := filepath.Join(l.dir, plan.ID)
	lock, err := localjob.Lock(dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	logPath := filepath.Join(dir, localjob.MasterLog)
	if err := os.MkdirAll(filepath.Dir(logPath), 0o700); err != nil {
		return err
	}
	log, err := os.Create(logPath)
	if err != nil {
		return err
	}
	defer log.Close()
	record := localjob.Record{ID: plan.ID, Name: plan.Job.Name, User: plan.User, State: api.StateAccepted, Started: time.Now()}
	if err := localjob.Write(dir, record); err != nil {
		return err
	}
	_, _, program := conf.SplitURI(binary.URI)
	_, _, planPath := conf.SplitURI(planFile.URI)
	cmd := exec.Command(program, "appmaster", "--plan", planPath)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = dir, log, log, []*os.File{lock}
	if key := os.Getenv(store.KeyVariable); key != "" && !filepath.IsAbs(key) {
		cmd.Env = append(cmd.Environ(), store.KeyVariable+"="+filepath.Join(plan.Origin, key))
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // it outlives this process and its terminal
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }() // the record tells how it ended
	return nil
}

func (l localManager) report(_ context.Context, id string) (Status, error) {
	r, err := localjob.Read(filepath.Join(l.dir, id))
	if errors.Is(err, fs.ErrNotExist) {
		return Status{}, fmt.Errorf("%w %s; tony list --local shows the jobs in %s", ErrUnknownJob, id, l.dir)
	}
	s := Status{ID: r.ID, Name: r.Name, User: r.User, Queue: "local", State: r.State, Started: r.Started, Finished: r.Finished, master: r.Address}
	s.Diagnostics, s.History = api.SplitDiagnostics(r.Diagnostics)
	s.concluded = !r.Died && s.Ended()
	if !s.Ended() {
		s.Page = r.Page
	}
	return s, err
}

func (l localManager) list(ctx context.Context, _ Filter) (jobs []Status, err error) {
	entries, err := os.ReadDir(l.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		// A folder without a readable record spoils only its own row.
		if status, err := l.report(ctx, entry.Name()); err == nil {
			jobs = append(jobs, status)
		}
	}
	return jobs, err
}

// kill ends the master. Its executors die with it, and their watchdogs end the tasks.
func (l localManager) kill(ctx context.Context, id, diagnostics string) error {
	ctx, cancel := context.WithTimeout(ctx, quickCall)
	defer cancel()
	dir := filepath.Join(l.dir, id)
	for killed := false; ; {
		r, err := localjob.Read(dir)
		if err != nil || !r.Finished.IsZero() {
			return err
		}
		if r.PID > 0 && !killed {
			// A job that keeps the disk full must still die.
			if err := localjob.MarkKilled(dir, diagnostics); err != nil && !store.IsFull(err) {
				return err
			}
			// The master holds the job's lock, so the id is still its own.
			killed = syscall.Kill(r.PID, syscall.SIGKILL) == nil
		}
		if err := watch.Sleep(ctx, watch.PollPause(0)); err != nil {
			return fmt.Errorf("the application master of %s did not end: %w", id, err)
		}
	}
}
