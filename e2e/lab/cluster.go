// Package lab runs a real Hadoop cluster on loopback: a NameNode, a DataNode, a ResourceManager,
// and two NodeManagers that each count four GPUs. It works on Linux.
package lab

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"tony/conf"
	"tony/internal/hadoopauth"
	"tony/internal/store"
	"tony/internal/watch"
)

const (
	// GPUsPerNode are counted by the scheduler, and no device stands behind them.
	GPUsPerNode = 4
	nodes       = 2
	startLimit  = 5 * time.Minute
)

// Daemon names one of the cluster's processes.
type Daemon string

// The daemons, in the order in which they start.
const (
	NameNode        Daemon = "namenode"
	ResourceManager Daemon = "resourcemanager"
	DataNode        Daemon = "datanode"
	NodeManager1    Daemon = "nodemanager1"
	NodeManager2    Daemon = "nodemanager2"
)

var daemonArgs = map[Daemon][]string{
	NameNode:        {"org.apache.hadoop.hdfs.server.namenode.NameNode"},
	ResourceManager: {"org.apache.hadoop.yarn.server.resourcemanager.ResourceManager"},
	DataNode:        {"org.apache.hadoop.hdfs.server.datanode.DataNode"},
	NodeManager1:    {"-Dnode=1", "org.apache.hadoop.yarn.server.nodemanager.NodeManager"},
	NodeManager2:    {"-Dnode=2", "org.apache.hadoop.yarn.server.nodemanager.NodeManager"},
}

// Cluster is a running cluster. Its methods must not be called concurrently with Restart or Stop.
type Cluster struct {
	Java Java
	// Dir holds everything, and ConfDir is the value for $HADOOP_CONF_DIR.
	Dir     string
	ConfDir string
	// WebURL is the ResourceManager's.
	WebURL string

	nameNodeURL string
	lock        *os.File
	daemons     map[Daemon]*exec.Cmd
	// failed ends when a daemon exits unasked.
	failed context.Context
	fail   context.CancelCauseFunc
}

// Start brings up a cluster. Its settings are Hadoop's defaults wherever those can work, and
// yarnSite adds to them.
func Start(ctx context.Context, yarnSite map[string]string) (_ *Cluster, err error) {
	c := &Cluster{daemons: map[Daemon]*exec.Cmd{}}
	c.failed, c.fail = context.WithCancelCause(context.Background())
	if c.Java, err = FindJava(); err != nil {
		return nil, err
	}
	if c.Dir, c.lock, err = claimDir(); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			c.Stop()
		}
	}()
	c.ConfDir = filepath.Join(c.Dir, "conf")
	if err := c.configure(yarnSite); err != nil {
		return nil, err
	}
	format := c.Java.Command(c.ConfDir, daemonArgs[NameNode][0], "-format", "-nonInteractive")
	if out, err := format.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("format HDFS: %w\n%s", err, out)
	}
	for _, name := range []Daemon{NameNode, ResourceManager, DataNode, NodeManager1, NodeManager2} {
		if err := c.start(name); err != nil {
			return nil, err
		}
	}
	if err := c.awaitReady(ctx); err != nil {
		return nil, err
	}
	return c, c.makeHome()
}

// makeHome gives the caller a home folder on HDFS, as an administrator would.
func (c *Cluster) makeHome() error {
	hadoop, err := conf.LoadHadoop(c.ConfDir)
	if err != nil {
		return err
	}
	user, err := hadoopauth.UserName()
	if err != nil {
		return err
	}
	stores := store.New(hadoop, user)
	defer stores.Close()
	home, err := stores.Resolve(".")
	if err != nil {
		return err
	}
	return home.MkdirAll(0o755)
}

func (c *Cluster) logPath(name Daemon) string { return filepath.Join(c.Dir, string(name)+".log") }

// Log returns all that a daemon has logged.
func (c *Cluster) Log(name Daemon) string {
	text, _ := os.ReadFile(c.logPath(name))
	return string(text)
}

func (c *Cluster) start(name Daemon) error {
	log, err := os.OpenFile(c.logPath(name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := c.Java.Command(c.ConfDir, daemonArgs[name]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = c.Dir, log, log
	// The kernel ends the daemons however this process dies.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return err
	}
	c.daemons[name] = cmd
	go func() {
		if _ = cmd.Wait(); cmd.ProcessState.Exited() {
			text := c.Log(name)
			c.fail(fmt.Errorf("the %s exited:\n%s", name, text[max(0, len(text)-4000):]))
		}
	}()
	return nil
}

// Restart kills a daemon, starts it again, and waits for the cluster to be whole.
func (c *Cluster) Restart(ctx context.Context, name Daemon) error {
	if err := c.daemons[name].Process.Kill(); err != nil {
		return err
	}
	if err := c.start(name); err != nil {
		return err
	}
	return c.awaitReady(ctx)
}

// Stop ends the daemons and their containers, and removes the cluster's files.
func (c *Cluster) Stop() {
	for _, cmd := range c.daemons {
		_ = cmd.Process.Kill() // it may have exited
	}
	removeCluster(c.Dir)
	_ = c.lock.Close()
}

func (c *Cluster) awaitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	for !c.ready(ctx) {
		if err := cmp.Or(context.Cause(c.failed), watch.Sleep(ctx, 200*time.Millisecond)); err != nil {
			return fmt.Errorf("the cluster did not start: %w", err)
		}
	}
	return nil
}

func (c *Cluster) ready(ctx context.Context) bool {
	var yarn struct{ ClusterMetrics struct{ ActiveNodes int } }
	var hdfs struct {
		Beans []struct{ NumLiveDataNodes int }
	}
	return GetJSON(ctx, c.WebURL+"/ws/v1/cluster/metrics", &yarn) == nil && yarn.ClusterMetrics.ActiveNodes == nodes &&
		GetJSON(ctx, c.nameNodeURL+"/jmx?qry=Hadoop:service=NameNode,name=FSNamesystemState", &hdfs) == nil &&
		len(hdfs.Beans) == 1 && hdfs.Beans[0].NumLiveDataNodes == 1
}

// direct ignores proxy variables.
var direct = &http.Client{Transport: &http.Transport{}, Timeout: 30 * time.Second}

// GetJSON fetches a document from a daemon's web port.
func GetJSON(ctx context.Context, url string, document any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := direct.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s: %s: %s", url, response.Status, text)
	}
	return json.NewDecoder(response.Body).Decode(document)
}
