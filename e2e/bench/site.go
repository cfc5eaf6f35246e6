package main

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"tony/conf"
	"tony/e2e/lab"
	"tony/internal/watch"
	"tony/yarnrpc"
)

const (
	// loneWorkerMB is more than half of a node, so that under any launcher no two such workers share one.
	loneWorkerMB = 40 << 10
	cleanUpLimit = 2 * time.Minute
)

// site is a cluster of two nodes with default heartbeats, and the launchers that run on it.
type site struct {
	*lab.Cluster
	tony, floor, skein *launcher
	// leaked holds the applications' folders that a node has failed to delete.
	leaked []string
}

func startSite(ctx context.Context, kerberos conf.Protection, tony, floor string) (*site, error) {
	cluster, err := lab.Start(ctx, lab.Options{Kerberos: kerberos, Settings: map[string]string{"yarn.scheduler.maximum-allocation-mb": "65536"}})
	if err != nil {
		return nil, err
	}
	return &site{Cluster: cluster, tony: tonyLauncher(cluster, tony), floor: floorLauncher(cluster, floor), skein: skeinLauncher(cluster)}, nil
}

// awaitCleanUp waits until the nodes have ended the last run's containers, and deleted its files.
func (s *site) awaitCleanUp(ctx context.Context) error {
	for deadline := time.Now().Add(cleanUpLimit); ; {
		folders, _ := filepath.Glob(filepath.Join(s.Dir, "data/node*/local/usercache/*/appcache/*"))
		folders = slices.DeleteFunc(folders, func(folder string) bool { return slices.Contains(s.leaked, folder) })
		switch late := time.Now().After(deadline); {
		case len(folders) > 0 && late:
			progress("the nodes have not deleted %s", folders)
			s.leaked = append(s.leaked, folders...)
		case len(folders) == 0 && len(s.Processes()) == 0:
			return nil
		case late:
			return errors.New("the last run's containers have not ended")
		}
		if err := watch.Sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
}

// setHeartbeats returns at the moment when a run with this offset must start. Waiting would not do: a node sends
// a heartbeat whenever a container ends, and counts from there, so each job leaves its nodes in step. One that has
// been suspended for a whole period sends a heartbeat as it resumes, and the next a period later.
func (s *site) setHeartbeats(ctx context.Context, at offset) (err error) {
	nodes := []lab.Daemon{lab.NodeManager1, lab.NodeManager2}
	if at[1] < at[0] {
		slices.Reverse(nodes)
		slices.Reverse(at[:])
	}
	for _, node := range nodes {
		err = errors.Join(err, s.Signal(node, syscall.SIGSTOP))
	}
	start := time.Now().Add(2*heartbeat - at[0])
	for i, node := range nodes {
		time.Sleep(time.Until(start.Add(at[i] - heartbeat)))
		err = errors.Join(err, s.Signal(node, syscall.SIGCONT))
	}
	return errors.Join(err, watch.Sleep(ctx, time.Until(start)))
}

// killAll ends what a failed run has left.
func (s *site) killAll(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	rm := yarnrpc.NewClient(s.Hadoop, s.Admin)
	defer rm.Close()
	reports, err := rm.Reports(ctx, yarnrpc.Filter{States: []string{"SUBMITTED", "ACCEPTED", "RUNNING"}})
	for _, report := range reports {
		err = errors.Join(err, rm.Kill(ctx, report.ID, "its run of the benchmark failed"))
	}
	return err
}
