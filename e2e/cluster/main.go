// Command cluster runs the test cluster until it is interrupted, for trying tony on real Hadoop.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"tony/e2e/lab"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	fmt.Fprintln(os.Stderr, "Starting Hadoop.")
	cluster, err := lab.Start(ctx, nil)
	if err != nil {
		return err
	}
	defer cluster.Stop()
	fmt.Printf(`Hadoop is running: two nodes, each with %d counted GPUs. Its web page is %s.
In another terminal:

  export HADOOP_CONF_DIR=%s
  bin/tony submit --workers 2 --gpus 2 --src_dir examples/linear-regression -- python3 train.py

Ctrl-C stops the cluster and deletes its files.
`, lab.GPUsPerNode, cluster.WebURL, cluster.ConfDir)
	<-ctx.Done()
	return nil
}
