// Command cluster runs the test cluster until it is interrupted, for trying tony on real Hadoop.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"tony/e2e/lab"
)

const bucket = "lab"

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// Without aggregation, a Kerberized cluster serves no logs of finished jobs.
	options := lab.Options{Aggregation: true, Settings: map[string]string{}}
	flag.StringVar(&options.Release, "release", "", "2.9, 2.10, 3.3 or 3.5, in place of 3.4")
	flag.StringVar((*string)(&options.Kerberos), "kerberos", "", "secure the cluster: authentication, integrity or privacy")
	flag.BoolVar(&options.Fair, "fair", false, "use the Fair scheduler")
	flag.BoolVar(&options.HA, "ha", false, "add standbys, a second name space and viewfs")
	flag.BoolVar(&options.KMS, "kms", false, "add a KMS, which needs -kerberos")
	flag.BoolVar(&options.Hive, "hive", false, "add a Hive metastore and HiveServer2")
	flag.BoolVar(&options.Preemption, "preemption", false, "add the queue "+lab.UrgentQueue+", which can take half of the cluster back")
	gcs := flag.Bool("gcs", false, "add an emulator of Cloud Storage, with the bucket gs://"+bucket)
	flag.Func("set", "give a Hadoop `key=value`; repeat it for more", func(setting string) error {
		key, value, ok := strings.Cut(setting, "=")
		if !ok {
			return errors.New("write it as key=value")
		}
		options.Settings[key] = value
		return nil
	})
	flag.Parse()
	options.Hive = options.Hive || flag.Arg(0) == "hive"
	fmt.Fprintln(os.Stderr, "Starting Hadoop.")
	if *gcs {
		emulator, err := lab.StartGCS(ctx, bucket)
		if err != nil {
			return err
		}
		defer emulator.Stop()
		options.Jars = emulator.Connector
		maps.Copy(options.Settings, emulator.Settings())
	}
	cluster, err := lab.Start(ctx, options)
	if err != nil {
		return err
	}
	defer cluster.Stop()
	variables := "HADOOP_CONF_DIR=" + cluster.ConfDir
	if k := cluster.KDC; k != nil {
		variables += " KRB5_CONFIG=" + k.Config + " KRB5CCNAME=" + k.Cache("alice")
	}
	fmt.Printf(`Hadoop is running: two nodes, each with %d counted GPUs. Its web page is %s.
In another terminal:

  export %s
  bin/tony submit --workers 2 --gpus 2 --src_dir examples/linear-regression -- python3 train.py

Ctrl-C stops the cluster and deletes its files.
`, lab.GPUsPerNode, cluster.WebURL, variables)
	if options.Hive {
		fmt.Println("Hive is running too. That folder's hive-site.xml has its addresses.")
	}
	<-ctx.Done()
	return nil
}
