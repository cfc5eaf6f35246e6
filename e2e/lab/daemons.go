package lab

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"
)

// Daemon names one of the cluster's processes.
type Daemon string

// The daemons. The standbys, the other NameNode and the second DataNode come with HA.
const (
	NameNode               Daemon = "namenode"
	StandbyNameNode        Daemon = "standby-namenode"
	OtherNameNode          Daemon = "other-namenode"
	ResourceManager        Daemon = "resourcemanager"
	StandbyResourceManager Daemon = "standby-resourcemanager"
	DataNode               Daemon = "datanode"
	SecondDataNode         Daemon = "datanode2"
	NodeManager1           Daemon = "nodemanager1"
	NodeManager2           Daemon = "nodemanager2"
	KeyServer              Daemon = "kms"
	KerberosServer         Daemon = "kdc"
)

const (
	nameNodeClass        = " org.apache.hadoop.hdfs.server.namenode.NameNode"
	resourceManagerClass = " org.apache.hadoop.yarn.server.resourcemanager.ResourceManager"
	nodeManagerClass     = " org.apache.hadoop.yarn.server.nodemanager.NodeManager"
)

// daemonArgs sets the properties by which daemons of one kind share the site files.
var daemonArgs = map[Daemon]string{
	NameNode:               nameNodeClass,
	StandbyNameNode:        "-Dnn=nn2" + nameNodeClass,
	OtherNameNode:          "-Dns=other" + nameNodeClass,
	ResourceManager:        resourceManagerClass,
	StandbyResourceManager: "-Drm=rm2" + resourceManagerClass,
	DataNode:               "org.apache.hadoop.hdfs.server.datanode.DataNode",
	SecondDataNode:         "-Ddn=2 org.apache.hadoop.hdfs.server.datanode.DataNode",
	NodeManager1:           "-Dnode=1" + nodeManagerClass,
	NodeManager2:           "-Dnode=2" + nodeManagerClass,
	KeyServer:              "org.apache.hadoop.crypto.key.kms.server.KMSWebServer",
}

// running is a daemon's latest process.
type running struct {
	*os.Process
	ended chan struct{}
}

func (c *Cluster) nodes() []Daemon {
	if c.OneNode {
		return []Daemon{NodeManager1}
	}
	return []Daemon{NodeManager1, NodeManager2}
}

// Run runs a Hadoop program as the superuser, and returns its output. The class omits org.apache.hadoop.
func (c *Cluster) Run(class string, args ...string) (string, error) {
	return c.RunAs("hdfs", append([]string{"org.apache.hadoop." + class}, args...)...)
}

// RunAs runs Java as one of the KDC's users, if there is one.
func (c *Cluster) RunAs(user string, args ...string) (string, error) {
	cmd := c.Java.Command(c.ConfDir, args...)
	if c.KDC != nil {
		cmd.Env = append(cmd.Env, "KRB5CCNAME="+c.KDC.Cache(user))
	}
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", args, err, out, &stderr)
	}
	return string(out), nil
}

func (c *Cluster) startDaemons(ctx context.Context) error {
	formatted, names := []Daemon{NameNode}, append([]Daemon{NameNode, ResourceManager, DataNode}, c.nodes()...)
	if c.HA {
		formatted, names = append(formatted, OtherNameNode), append(names, StandbyNameNode, OtherNameNode, StandbyResourceManager, SecondDataNode)
	}
	if c.KMS {
		names = append(names, KeyServer)
	}
	var formatting errgroup.Group
	for _, name := range formatted {
		formatting.Go(func() error {
			_, err := c.RunAs("hdfs", append(strings.Fields(daemonArgs[name]), "-format", "-nonInteractive", "-clusterId", "lab")...)
			return err
		})
	}
	if err := formatting.Wait(); err != nil {
		return err
	}
	if c.HA {
		if err := os.CopyFS(c.data("name-lab-nn2"), os.DirFS(c.data("name-lab-nn1"))); err != nil {
			return err
		}
	}
	for _, name := range names {
		if err := c.start(name); err != nil {
			return err
		}
	}
	if !c.HA {
		return nil
	}
	admins := []string{c.Settings["yarn.resourcemanager.admin.address.rm1"], c.Settings["yarn.resourcemanager.admin.address.rm2"]}
	if err := c.await(ctx, listening(append(admins, c.Hadoop.Nameservices["lab"]...)...)); err != nil {
		return err
	}
	if err := c.Activate(ctx, NameNode); err != nil {
		return err
	}
	return c.Activate(ctx, ResourceManager)
}

// Activate makes one of a pair the active one. The other must be a standby, or dead.
func (c *Cluster) Activate(ctx context.Context, name Daemon) error {
	tool, id := "hdfs.tools.DFSHAAdmin -ns lab", map[Daemon]string{NameNode: "nn1", StandbyNameNode: "nn2", ResourceManager: "rm1", StandbyResourceManager: "rm2"}[name]
	if strings.HasPrefix(id, "rm") {
		tool = "yarn.client.cli.RMAdminCLI"
	}
	args := strings.Fields(tool + " -transitionToActive --forceactive " + id)
	return c.await(ctx, func(context.Context) error {
		_, err := c.Run(args[0], args[1:]...)
		return err
	})
}

func (c *Cluster) logPath(name Daemon) string { return filepath.Join(c.Dir, string(name)+".log") }

// Log returns all that a daemon has logged.
func (c *Cluster) Log(name Daemon) string {
	text, _ := os.ReadFile(c.logPath(name))
	return string(text)
}

func (c *Cluster) start(name Daemon) (err error) {
	java := c.Java
	// The KMS is always 3.4's, as Hadoop 2's needs Tomcat.
	if name == KeyServer {
		if java, err = FindJava(""); err != nil {
			return err
		}
		java.Options = append(java.Options, c.KDC.javaOption(), "-Dkms.config.dir="+c.ConfDir, "-Dkms.log.dir="+c.Dir, "-Dlog4j.configuration=log4j.properties")
	}
	cmd := java.Command(c.ConfDir, strings.Fields(daemonArgs[name])...)
	if c.Partitions && name == NodeManager2 {
		cmd = c.onFarSide(cmd)
	}
	return c.supervise(name, cmd)
}

func (c *Cluster) supervise(name Daemon, cmd *exec.Cmd) error {
	log, err := os.OpenFile(c.logPath(name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Dir, cmd.Stdout, cmd.Stderr = c.Dir, log, log
	// The kernel ends the daemons however this process dies.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return err
	}
	ended := make(chan struct{})
	c.daemons[name] = running{cmd.Process, ended}
	go func() {
		defer close(ended)
		if _ = cmd.Wait(); cmd.ProcessState.Exited() {
			text := c.Log(name)
			c.fail(fmt.Errorf("the %s exited:\n%s", name, text[max(0, len(text)-4000):]))
		}
	}()
	return nil
}

// Signal sends a daemon a signal. A NodeManager under SIGSTOP is given no new containers.
func (c *Cluster) Signal(name Daemon, signal syscall.Signal) error {
	return c.daemons[name].Signal(signal)
}

// Kill ends a daemon without warning. A NodeManager's containers run on.
func (c *Cluster) Kill(name Daemon) error {
	err := c.daemons[name].Kill()
	<-c.daemons[name].ended
	return err
}

// Revive starts a killed daemon again, and does not wait for it: AwaitReady does.
func (c *Cluster) Revive(name Daemon) error {
	select {
	case <-c.daemons[name].ended:
		return c.start(name)
	default:
		return fmt.Errorf("the %s is still running", name)
	}
}

// Restart kills a daemon, starts it again, and waits for the cluster to be whole.
func (c *Cluster) Restart(ctx context.Context, name Daemon) error {
	if err := c.Kill(name); err != nil {
		return err
	}
	if err := c.Revive(name); err != nil {
		return err
	}
	return c.AwaitReady(ctx)
}
