package e2e

import (
	"context"
	"flag"
	"fmt"
	"os"
	"sync"
	"testing"

	"tony/conf"
	"tony/e2e/lab"
	"tony/internal/hadoopauth"
	"tony/internal/store"
)

// binary is the tony under test.
var binary string

var running *lab.Cluster

var startCluster = sync.OnceValue(func() (err error) {
	running, err = lab.Start(context.Background(), lab.Options{Aggregation: true, Settings: map[string]string{
		"yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": "100",
		"yarn.nodemanager.container-monitor.interval-ms":          "500",
		// Both memory checks are on by default, but Hadoop 3.4 skips them unless this is false.
		"yarn.nodemanager.resource.memory.enforced": "false",
		// Keys roll every minute, not every day. An interval must exceed three expiry times.
		"yarn.resourcemanager.am-rm-tokens.master-key-rolling-interval-secs": "61",
		"yarn.resourcemanager.nm-tokens.master-key-rolling-interval-secs":    "61",
		"yarn.am.liveness-monitor.expiry-interval-ms":                        "20000",
		"yarn.nm.liveness-monitor.expiry-interval-ms":                        "20000",
	}})
	return err
})

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "4") // most tests only wait
	flag.StringVar(&binary, "tony", "", "the absolute `path` of a binary to test, for a machine without Go")
	flag.Parse()
	os.Exit(runAll(m))
}

func runAll(m *testing.M) int {
	dir, err := os.MkdirTemp("", "tony-e2e-")
	if err == nil {
		defer os.RemoveAll(dir)
	}
	if err == nil && binary == "" {
		binary, err = lab.Build(dir)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer func() {
		if running != nil {
			running.Stop()
		}
	}()
	return m.Run()
}

func needHadoop(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves Hadoop out")
	}
}

// cluster returns the one Hadoop cluster that all tests share.
func cluster(t *testing.T) *lab.Cluster {
	t.Helper()
	needHadoop(t)
	check(t, startCluster())
	return running
}

func hadoopConf(t *testing.T) *conf.Hadoop {
	t.Helper()
	return cluster(t).Hadoop
}

// superuser is whoever started the NameNode.
func superuser(t *testing.T) string {
	user, err := hadoopauth.UserName()
	check(t, err)
	return user
}

// hdfs finds a location on the cluster as its superuser. A file: URI is on this machine.
func hdfs(t *testing.T, location string) store.Path {
	t.Helper()
	stores := cluster(t).Stores()
	t.Cleanup(func() { _ = stores.Close() })
	path, err := stores.Resolve(location)
	check(t, err)
	return path
}

func tool(t *testing.T, name string) string {
	dir, err := lab.Tool(name)
	check(t, err)
	return dir
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
