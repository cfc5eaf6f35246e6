// Command chaos trains a PyTorch job on a real cluster through seeded faults, and checks that it ends as if there had been none.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"
	"time"

	"tony/e2e/lab"
)

func main() {
	seed := flag.Uint64("seed", 0, "decides the faults, their order and their victims; 0 draws one")
	count := flag.Int("faults", 50, "how many faults strike")
	only := flag.String("only", "", "a regular expression for the kinds of fault to use")
	stretch := flag.Float64("stretch", 1, "multiplies every deadline, for a slow or busy machine")
	flag.Parse()
	if *seed == 0 {
		*seed = 1 + rand.Uint64N(1e6)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	plan, err := draw(*seed, *count, *only)
	if err == nil {
		fmt.Printf("Seed %d, %d faults.\n", *seed, len(plan))
		if err = run(ctx, plan, stretched(*stretch)); err != nil {
			err = fmt.Errorf("FAILED: %w\nThe same faults again: make chaos SEED=%d FAULTS=%d ONLY='%s'", err, *seed, *count, *only)
		}
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// deadlines are far shorter than the defaults, so that fifty faults fit into minutes.
type deadlines struct {
	// expiry is YARN's patience with a silent node or master, and lease is tony's with a silent executor.
	expiry, lease time.Duration
	// hang must exceed the time that a rank takes to start, and grace the time that it takes to save.
	hang, grace time.Duration
}

func stretched(factor float64) deadlines {
	seconds := func(n float64) time.Duration { return time.Duration(n*factor*1000) * time.Millisecond }
	return deadlines{expiry: seconds(8), lease: seconds(4), hang: seconds(12), grace: seconds(3)}
}

const (
	// Each node has room for the whole job and one more master, so the job can do without a node that it avoids.
	ranks, fewestRanks       = 2, 1
	rankMemory, masterMemory = "1536m", "512m"
)

func startCluster(ctx context.Context, d deadlines) (*lab.Cluster, error) {
	return lab.Start(ctx, lab.Options{Preemption: true, Partitions: true, Settings: map[string]string{
		"yarn.scheduler.minimum-allocation-mb":                                  "512",
		"yarn.resourcemanager.am.max-attempts":                                  "1000",
		"yarn.resourcemanager.nodemanagers.heartbeat-interval-ms":               "250",
		"yarn.am.liveness-monitor.expiry-interval-ms":                           fmt.Sprint(d.expiry.Milliseconds()),
		"yarn.nm.liveness-monitor.expiry-interval-ms":                           fmt.Sprint(d.expiry.Milliseconds()),
		"yarn.resourcemanager.monitor.capacity.preemption.max_wait_before_kill": fmt.Sprint(3 * d.grace.Milliseconds()),
		// The job is over its share, and so can be preempted.
		"yarn.scheduler.capacity.root.default.capacity":                 "25",
		"yarn.scheduler.capacity.root.default.user-limit-factor":        "4",
		"yarn.scheduler.capacity.root." + lab.UrgentQueue + ".capacity": "75",
		// A DataNode finds a new NameNode at its next heartbeat, and a new ResourceManager grants nothing for this long.
		"dfs.heartbeat.interval": "1",
		"yarn.resourcemanager.work-preserving-recovery.scheduling-wait-ms": "2000",
	}})
}

func run(ctx context.Context, plan []planned, d deadlines) (err error) {
	cluster, err := startCluster(ctx, d)
	if err != nil {
		return err
	}
	defer cluster.Stop()
	defer func() {
		if err != nil {
			err = errors.Join(err, keepLogs(cluster))
		}
	}()
	u, err := newUser(cluster)
	if err != nil {
		return err
	}
	t, err := beginTrial(ctx, u, d)
	if err != nil {
		return err
	}
	defer t.abort(nil)
	for _, next := range plan {
		for _, fault := range t.leadingTo(next) {
			number := len(t.outcomes) + 1
			if err := t.undergo(fault); err != nil {
				return fmt.Errorf("fault %d, %s: %w", number, fault.name, err)
			}
		}
	}
	steps, err := t.finish()
	if err != nil {
		return err
	}
	if err := t.report(); err != nil {
		return err
	}
	return errors.Join(t.checkHistory(ctx), checkNothingLeft(ctx, cluster), checkWeights(ctx, u, t.id, steps))
}
