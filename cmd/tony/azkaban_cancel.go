package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"tony/client"
	"tony/conf"
	"tony/internal/watch"
)

const (
	// Azkaban sends KILL 30 s after TERM. Tasks get cancelGrace of that, and this process ends by cancelLimit.
	cancelGrace = 18 * time.Second
	cancelLimit = 25 * time.Second

	guardFlag = "guard"
	// guardPatience outlasts a ResourceManager's restart, and inFlight a submission that is on its way.
	guardPatience = 15 * time.Minute
	inFlight      = 5 * time.Second
)

// limitCancellation ends this process in time, whatever it is waiting for. The guard does the rest.
func limitCancellation() {
	time.AfterFunc(cancelLimit, func() { os.Exit(exitJobFailed) }) // the message may block too
	time.Sleep(cancelLimit - time.Second)
	say("the cluster has not confirmed the cancellation; tony goes on trying to kill the job, in the background")
}

func (r *azkabanRun) cancel(ctx context.Context, job *client.Job) (client.Status, error) {
	const reason = "cancelled in Azkaban"
	say("killing %s, which was %s", job.ID(), reason)
	graceful, stop := context.WithTimeout(ctx, cancelGrace)
	defer stop()
	if status, err := job.Kill(graceful, reason); err == nil {
		return status, nil
	}
	return job.ForceKill(ctx, reason)
}

// guard is a second process, which kills the job if this one ends without dismissing it. Azkaban signals only its own child.
type guard struct {
	process  *exec.Cmd
	lifeline io.WriteCloser
	// record names the job to a retry.
	record string
}

// recordPath is in the execution's folder, which all attempts share. It is empty outside Azkaban.
func (r *azkabanRun) recordPath() string {
	execution, job := r.properties["azkaban.flow.execid"], cmp.Or(r.properties["azkaban.flow.nested.path"], r.properties["azkaban.job.id"])
	if execution == "" || job == "" {
		return ""
	}
	return fmt.Sprintf("_job.%x.tony", sha256.Sum256([]byte(execution+" "+job)))
}

func (r *azkabanRun) postGuard(id string) (*guard, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	g := &guard{process: exec.Command(program, "azkaban", fmt.Sprintf("--local=%t", r.c.Bool("local")), "--"+guardFlag, id), record: r.recordPath()}
	g.process.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if g.lifeline, err = g.process.StdinPipe(); err != nil {
		return nil, err
	}
	// It must have read the properties and the tokens before Azkaban can delete them.
	ready, err := g.process.StdoutPipe()
	if err == nil {
		err = g.process.Start()
	}
	if err == nil {
		_, err = ready.Read(make([]byte, 1))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot start the process that kills the job if this one dies: %w", err)
	}
	if g.record != "" {
		if err := os.WriteFile(g.record, []byte(id), 0o644); err != nil {
			say("warning: a retry will not know of this attempt: %v", err)
		}
	}
	return g, nil
}

func (g *guard) dismiss() {
	if g != nil {
		_ = g.process.Process.Kill() // it has nothing to tidy
		_ = g.process.Wait()
		_ = os.Remove(g.record)
	}
}

// standGuard is the guard's whole life.
func (r *azkabanRun) standGuard(request conf.Request) error {
	cluster, err := openCluster(r.c, request)
	if err != nil {
		return err
	}
	defer cluster.Close()
	job, err := cluster.Job(r.c.String(guardFlag))
	if err != nil {
		return err
	}
	fmt.Println("ready")
	_, _ = io.Copy(io.Discard, os.Stdin) // however it ends, the other process is gone
	ctx, cancel := context.WithTimeout(r.c.Context, guardPatience)
	defer cancel()
	for began := time.Now(); ; {
		_, err := job.ForceKill(ctx, "killed because its Azkaban job has ended")
		if err == nil || (errors.Is(err, client.ErrUnknownJob) && time.Since(began) > inFlight) || watch.Sleep(ctx, max(time.Second, time.Since(began)/4)) != nil {
			return err
		}
	}
}

// killEarlierAttempt keeps a retry from running beside a job that outlived both its client and its guard.
func (r *azkabanRun) killEarlierAttempt(ctx context.Context, cluster *client.Cluster) error {
	id, _ := os.ReadFile(r.recordPath())
	if len(id) == 0 {
		return nil // no attempt has got as far as submitting
	}
	job, err := cluster.Job(string(id))
	if err != nil {
		return fmt.Errorf("%s should name the earlier attempt (%w); execute the flow again", r.recordPath(), err)
	}
	say("making sure that the earlier attempt has ended")
	if _, err := job.Kill(ctx, "killed because Azkaban has retried its job"); err != nil && !errors.Is(err, client.ErrUnknownJob) {
		return fmt.Errorf("the earlier attempt, %s, may still be running: %w", job.ID(), err)
	}
	return nil
}
