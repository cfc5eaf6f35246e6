// Command bench measures tony against skein and against the floor on one real cluster, and prints each speed
// and memory target with its result. Its flags select other benchmarks.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"tony/e2e/lab"
)

func main() {
	rounds := flag.Int("rounds", 0, "measured runs of the cheapest rows, of which the others get a share (default 15, and 11 for the other benchmarks)")
	only := flag.String("only", "", "comma-separated groups of the targets' rows: "+strings.Join(groupNames(), ", "))
	staging := flag.Bool("staging", false, "measure uploads and unpacking, in place of the targets")
	logs := flag.Bool("logs", false, "measure a task that prints a gigabyte, in place of the targets")
	recovers := flag.Bool("recovery", false, "measure a restart and the master's death, in place of the targets")
	gpus := flag.Bool("gpus", false, "measure competing gangs and a guest's yielding, in place of the targets")
	tables := flag.Bool("hive", false, "measure how long Hive tables take to resolve, in place of the targets")
	onHDFS := flag.Bool("hdfs", false, "keep those tables on HDFS, not in local files")
	flag.Parse()
	if *rounds < 0 || flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	switch repeats := cmp.Or(*rounds, 11); {
	case *tables:
		err = benchHive(ctx, repeats, *onHDFS)
	case *gpus:
		err = errors.Join(reportGangs(), benchYielding(ctx))
	case *staging:
		err = onCluster(ctx, func(cluster *lab.Cluster) error { return benchStaging(ctx, cluster) })
	case *logs:
		err = onCluster(ctx, func(cluster *lab.Cluster) error { return benchLogs(ctx, cluster, repeats) })
	case *recovers:
		err = onCluster(ctx, func(cluster *lab.Cluster) error { return benchRecovery(ctx, cluster, repeats) })
	default:
		err = benchTargets(ctx, cmp.Or(*rounds, defaultRounds), *only)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func onCluster(ctx context.Context, bench func(*lab.Cluster) error) error {
	cluster, err := lab.Start(ctx, lab.Options{Settings: map[string]string{"yarn.resourcemanager.am.max-attempts": fmt.Sprint(masterDeaths + 1)}})
	if err != nil {
		return err
	}
	defer cluster.Stop()
	return bench(cluster)
}
