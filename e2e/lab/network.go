package lab

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// Subnet holds the nodes of a cluster with Partitions. A job whose tasks listen at their host's
// own name, as PyTorch's do, needs it as its tony.network-interface.
const Subnet = "192.0.2.0/24"

// ownNetworkVariable is where the Makefile names the network namespace that it has just made.
const ownNetworkVariable = "TONY_LAB_NETWORK"

// A cable is a veth pair between this namespace, whose end is host 1, and the second node's, which is host 2.
type cable struct{ name, prefix string }

// HDFS has a cable of its own, so that it can stay in reach when nothing else is.
var yarnCable, hdfsCable = cable{"yarn0", "192.0.2."}, cable{"hdfs0", "198.51.100."}

const (
	near, far = 1, 2
	// nobody is a host that is on no cable.
	nobody = 9
)

func (k cable) address(host int) string { return k.prefix + strconv.Itoa(host) }

func hardwareAddress(host int) string { return fmt.Sprintf("02:00:00:00:00:%02x", host) }

// checkOwnNetwork refuses a namespace that anything else may depend on.
func checkOwnNetwork() error {
	current, err := os.Readlink("/proc/self/ns/net")
	if err != nil {
		return err
	}
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	inUse := slices.ContainsFunc(interfaces, func(i net.Interface) bool { return i.Flags&(net.FlagUp|net.FlagLoopback) == net.FlagUp })
	if inUse || os.Getenv(ownNetworkVariable) != current {
		return errors.New("partitions need a network namespace made for this run, with only loopback in it; use make test-faults or make chaos")
	}
	return nil
}

// wire makes the second node's namespace, which lasts as long as a process is in it.
func (c *Cluster) wire() error {
	if c.HA || c.Kerberos != "" || c.OneNode || c.Hive {
		return errors.New("the option Partitions does not go with HA, Kerberos, OneNode or Hive")
	}
	if err := checkOwnNetwork(); err != nil {
		return err
	}
	holder := exec.Command("sleep", "infinity")
	holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Setsid: true, Pdeathsig: syscall.SIGKILL}
	if err := holder.Start(); err != nil {
		return fmt.Errorf("make a network namespace: %w", err)
	}
	c.farSide = holder
	for _, k := range []cable{yarnCable, hdfsCable} {
		if err := c.ip(near, "link add name %[1]s address %s type veth peer name %[1]s address %[3]s netns %d", k.name, hardwareAddress(near), hardwareAddress(far), holder.Process.Pid); err != nil {
			return err
		}
		for _, host := range []int{near, far} {
			if err := c.ip(host, "address add %s/24 dev %s\nlink set dev %[2]s up\nlink set dev lo up", k.address(host), k.name); err != nil {
				return err
			}
		}
	}
	return c.Heal()
}

// unwire removes the cables at once, since the kernel takes its time over an empty namespace.
func (c *Cluster) unwire() {
	if c.farSide == nil {
		return
	}
	for _, k := range []cable{yarnCable, hdfsCable} {
		_ = c.ip(near, "link delete dev %s", k.name) // it may never have been made
	}
	_ = c.farSide.Process.Kill()
	_ = c.farSide.Wait()
}

// onFarSide moves a command into the second node's namespace.
func (c *Cluster) onFarSide(cmd *exec.Cmd) *exec.Cmd {
	moved := exec.Command("nsenter", append([]string{fmt.Sprintf("--net=/proc/%d/ns/net", c.farSide.Process.Pid), cmd.Path}, cmd.Args[1:]...)...)
	moved.Env = cmd.Env
	return moved
}

func (c *Cluster) ip(host int, format string, args ...any) error {
	cmd := exec.Command("ip", "-batch", "-")
	if host == far {
		cmd = c.onFarSide(cmd)
	}
	script := fmt.Sprintf(format, args...)
	cmd.Stdin = strings.NewReader(script + "\n")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("ip %s: %w: %s", script, err, out)
	}
	return nil
}

// connect has each end of a cable address its frames to the other, or to nobody. Those vanish,
// whereas a link that is down, or a route to a black hole, gives the sender an error.
func (c *Cluster) connect(k cable, whole bool) (err error) {
	if c.farSide == nil {
		return errors.New("the cluster was started without Partitions")
	}
	for host, peer := range map[int]int{near: far, far: near} {
		receiver := nobody
		if whole {
			receiver = peer
		}
		err = errors.Join(err, c.ip(host, "neighbour replace %s lladdr %s dev %s nud permanent", k.address(peer), hardwareAddress(receiver), k.name))
	}
	return err
}

// Cut makes every packet to or from the second node vanish.
func (c *Cluster) Cut() error {
	return errors.Join(c.connect(yarnCable, false), c.connect(hdfsCable, false))
}

// CutAllButHDFS leaves the second node only the NameNode and the DataNode.
func (c *Cluster) CutAllButHDFS() error {
	return errors.Join(c.connect(yarnCable, false), c.connect(hdfsCable, true))
}

// Heal undoes either cut.
func (c *Cluster) Heal() error {
	return errors.Join(c.connect(yarnCable, true), c.connect(hdfsCable, true))
}
