// Package lab runs a real Hadoop cluster on loopback: a NameNode, a DataNode, a ResourceManager,
// and two NodeManagers that each count four GPUs. Options add a KDC, standbys, a KMS and Hive. It works on Linux.
package lab

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"tony/conf"
	"tony/internal/hadoopauth"
	"tony/internal/ipc"
	"tony/internal/store"
	"tony/internal/watch"
	"tony/yarnrpc"
)

const (
	// GPUsPerNode are counted by the scheduler, and no device stands behind them.
	GPUsPerNode = 4
	// UrgentQueue comes with Preemption.
	UrgentQueue = "urgent"
	// SmallNodeMB is each node's memory under Preemption.
	SmallNodeMB = 4096
	startLimit  = 5 * time.Minute
)

// Options describes a cluster. Its settings are Hadoop's defaults wherever those can work.
type Options struct {
	// Release is 2.9, 2.10, 3.3 or 3.5, or empty for 3.4.
	Release string
	// Kerberos, unless empty, secures the cluster at that level, and turns its ACLs on.
	Kerberos conf.Protection
	Fair     bool
	// HA gives the ResourceManager and the NameNode a standby each. It also adds a second
	// DataNode, and a second name space, which a viewfs table mounts at /data.
	HA bool
	// KMS and WeakKey need Kerberos.
	KMS bool
	// WeakKey gives the ResourceManager only an RC4 key, as an old Active Directory would.
	WeakKey bool
	OneNode bool
	// Aggregation has the first node upload the logs of finished jobs as TFiles, and the second as IndexedFiles.
	// Under Kerberos, nodes cannot even serve logs without it.
	Aggregation bool
	// Hive adds a metastore and HiveServer2, with hive-site.xml in ConfDir.
	Hive bool
	// Preemption adds UrgentQueue beside the default queue, each with half of the cluster, and shrinks
	// each node to SmallNodeMB. A queue takes back its half 3 s after it has given notice.
	Preemption bool
	// Partitions puts the second node in a network namespace of its own, for Cut and Heal.
	Partitions bool
	// Jars is a class path that follows Hadoop's own.
	Jars string
	// Settings go to the site file that their names suggest.
	Settings map[string]string
}

// Cluster is a running cluster. Its methods must not be called concurrently with those that start or end a daemon.
type Cluster struct {
	Options
	Java Java
	// Dir holds everything, and ConfDir is the value for $HADOOP_CONF_DIR.
	Dir     string
	ConfDir string
	// WebURL is the first ResourceManager's.
	WebURL string
	// OtherFS is the URI of the second name space.
	OtherFS string
	Hadoop  *conf.Hadoop
	// Admin is the superuser of HDFS and YARN.
	Admin hadoopauth.Identity
	// KDC is nil without Kerberos.
	KDC *KDC
	// Metastore is nil without Hive.
	Metastore *Metastore

	hiveServer string
	kmsAddress string
	ports      portPicker
	lock       *os.File
	daemons    map[Daemon]running
	// farSide holds the second node's namespace open. It is nil without Partitions.
	farSide *exec.Cmd
	// failed ends when a daemon exits unasked.
	failed context.Context
	fail   context.CancelCauseFunc
}

// Start brings up a cluster, with homes on HDFS for its superuser, alice and bob.
func Start(ctx context.Context, options Options) (_ *Cluster, err error) {
	java, err := FindJava(options.Release)
	if err != nil {
		return nil, err
	}
	if options.Jars != "" {
		java.Jars += ":" + options.Jars
	}
	c, err := newCluster(options)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			c.Stop()
		}
	}()
	c.Java = java
	if c.Partitions {
		if err := c.wire(); err != nil {
			return nil, err
		}
	}
	if c.Kerberos == "" {
		c.Admin.User, err = hadoopauth.UserName()
	} else {
		err = c.startKDC(ctx)
	}
	if err != nil {
		return nil, err
	}
	if err := c.configure(); err != nil {
		return nil, err
	}
	if c.KDC != nil && c.Aggregation {
		if err := c.replaceSecureIO(c.Java); err != nil {
			return nil, err
		}
	}
	if c.Hadoop, err = conf.LoadHadoop(c.ConfDir); err != nil {
		return nil, err
	}
	if err := c.startDaemons(ctx); err != nil {
		return nil, err
	}
	if err := c.AwaitReady(ctx); err != nil {
		return nil, err
	}
	if err = c.makeHomes(); err == nil && c.Hive {
		err = c.startHive(ctx)
	}
	return c, err
}

func newCluster(options Options) (c *Cluster, err error) {
	c = &Cluster{Options: options, daemons: map[Daemon]running{}}
	c.failed, c.fail = context.WithCancelCause(context.Background())
	c.Dir, c.lock, err = claimDir()
	c.ConfDir = filepath.Join(c.Dir, "conf")
	return c, err
}

// Stores opens the cluster's file systems as its superuser.
func (c *Cluster) Stores() *store.Stores { return store.New(c.Hadoop, c.Admin, ipc.Attended) }

// makeHomes does what an administrator would.
func (c *Cluster) makeHomes() error {
	stores := c.Stores()
	defer stores.Close()
	home, err := stores.Resolve(".")
	if err == nil {
		err = home.MkdirAll(0o755)
	}
	if err != nil {
		return err
	}
	// Each makes their own, and so owns it.
	if err := home.Join("..", "..", "opening").MkdirAll(0o777); err != nil {
		return err
	}
	for _, name := range []string{"alice", "bob"} {
		identity := hadoopauth.Identity{User: name}
		if c.KDC != nil {
			if identity, err = c.KDC.LogIn(name); err != nil {
				return err
			}
		}
		own := store.New(c.Hadoop, identity, ipc.Attended)
		defer own.Close()
		made, err := own.Resolve(home.Join("..", "..", "opening", name).URI())
		if err == nil {
			err = errors.Join(made.MkdirAll(0o755), home.Store.Rename(made.Name, home.Join("..", name).Name))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Stop ends the daemons and their containers, and removes the cluster's files.
func (c *Cluster) Stop() {
	for _, daemon := range c.daemons {
		_ = daemon.Kill() // it may have exited
	}
	removeCluster(c.Dir)
	c.unwire()
	_ = c.lock.Close()
}

// await repeats a check until it passes, or until a daemon has exited.
func (c *Cluster) await(ctx context.Context, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	for {
		failure := check(ctx)
		if failure == nil {
			return nil
		}
		if err := cmp.Or(context.Cause(c.failed), watch.Sleep(ctx, 200*time.Millisecond)); err != nil {
			return fmt.Errorf("the cluster did not start: %w: %w", failure, err)
		}
	}
}

func listening(addresses ...string) func(context.Context) error {
	return func(context.Context) error {
		for _, address := range addresses {
			conn, err := net.DialTimeout("tcp", address, 2*time.Second)
			if err != nil {
				return err
			}
			_ = conn.Close()
		}
		return nil
	}
}

// AwaitReady waits until HDFS takes a file and every node has joined.
func (c *Cluster) AwaitReady(ctx context.Context) error {
	return c.await(ctx, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		rm := yarnrpc.NewClient(c.Hadoop, c.Admin)
		defer rm.Close()
		if running, err := rm.Nodes(ctx); err != nil || len(running) < len(c.nodes()) {
			return cmp.Or(err, errors.New("a NodeManager is missing"))
		}
		// The ResourceManager goes on listing a node that has died. A node that is told to pick its port is not asked.
		for _, node := range c.nodes() {
			if err := listening(c.nodeAddress(node))(ctx); err != nil && !strings.HasSuffix(c.nodeAddress(node), ":0") {
				return err
			}
		}
		if c.KMS {
			if err := listening(c.kmsAddress)(ctx); err != nil {
				return err
			}
		}
		// Only a block shows that the DataNode has joined.
		stores := store.New(c.Hadoop, c.Admin, ipc.Patience{})
		defer stores.Close()
		for _, location := range []string{".ready", cmp.Or(c.OtherFS, c.Hadoop.DefaultFS) + "/.ready"} {
			file, err := stores.Resolve(location)
			if err == nil {
				err = errors.Join(file.Receive(ctx, io.LimitReader(rand.Reader, 1), 0o600, true), file.RemoveAll())
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}
