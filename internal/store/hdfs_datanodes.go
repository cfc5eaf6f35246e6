package store

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"tony/internal/pb"
)

const (
	dialTimeout = 10 * time.Second // enough to get past a dead name server
	// silenceLimit allows for an open file's DataNode, which acknowledges a heartbeat every 30 s.
	silenceLimit = 2 * time.Minute
)

// dialDataNode bounds every read and write, which the HDFS library does not.
func dialDataNode(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return timedConn{conn}, nil
}

// deadNodes keeps new blocks off DataNodes that have died, which a NameNode takes ten minutes to notice.
type deadNodes struct {
	byHostname bool

	mu       sync.Mutex
	suspects map[string]*suspect
}

type suspect struct {
	node    *pb.DatanodeInfo
	recheck time.Time
}

// shunLimit is how long Hadoop's own client avoids a node.
const shunLimit = 10 * time.Minute

// suspect takes the nodes of a block that has failed. A frozen one still takes connections, so after
// a silence the first is avoided whatever it says.
func (d *deadNodes) suspect(nodes []*pb.DatanodeInfo, silent bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.suspects == nil {
		d.suspects = map[string]*suspect{}
	}
	for i, node := range nodes {
		host := node.GetId().GetIpAddr()
		if d.byHostname {
			host = node.GetId().GetHostName()
		}
		address := net.JoinHostPort(host, fmt.Sprint(node.GetId().GetXferPort()))
		if d.suspects[address] == nil {
			d.suspects[address] = &suspect{node: node}
		}
		if silent && i == 0 {
			d.suspects[address].recheck = time.Now().Add(shunLimit)
		}
	}
}

func (d *deadNodes) forgive() {
	d.mu.Lock()
	defer d.mu.Unlock()
	clear(d.suspects)
}

// list returns the suspects that take no connection. It spends at most a tenth of the time on asking again.
func (d *deadNodes) list(ctx context.Context) (dead []*pb.DatanodeInfo) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for address, s := range d.suspects {
		if began := time.Now(); began.After(s.recheck) {
			if conn, err := dialDataNode(ctx, "tcp", address); err == nil {
				_ = conn.Close()
				delete(d.suspects, address)
				continue
			}
			s.recheck = time.Now().Add(10 * time.Since(began))
		}
		dead = append(dead, s.node)
	}
	return dead
}

type timedConn struct{ net.Conn }

func (c timedConn) Read(p []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(silenceLimit)) // on a closed connection, the read fails too
	return c.Conn.Read(p)
}

func (c timedConn) Write(p []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(silenceLimit))
	return c.Conn.Write(p)
}

// errTransfer marks a DataNode's failure. The HDFS library cannot go on with that file, but a new one avoids the node.
var errTransfer = errors.New("the transfer with a DataNode failed")

// writeTries is as many as Hadoop's own client makes for a block.
const writeTries = 4

// persevere runs write, which writes this file from its start, again while a DataNode is what fails it.
func (p Path) persevere(write func() error) error {
	first := write()
	err := first
	for try := 1; try < writeTries && errors.Is(err, errTransfer); try++ {
		if err = p.RemoveAll(); err == nil {
			err = write()
		}
	}
	if err != nil && strings.Contains(err.Error(), "are excluded in this operation") {
		return first // the NameNode only says that no other is left
	}
	return err
}
