package store

import (
	"context"
	"net"
	"sync/atomic"
	"time"
)

const dialTimeout = 3 * time.Second

// patientDialer bounds every read and write, which the HDFS client does not. A server gets the
// first limit until it has sent something, and the later one from then on.
func patientDialer(first, later time.Duration) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		timed := &timedConn{Conn: conn, later: later}
		timed.limit.Store(int64(first))
		return timed, nil
	}
}

type timedConn struct {
	net.Conn
	limit atomic.Int64
	later time.Duration
}

func (c *timedConn) deadline() time.Time { return time.Now().Add(time.Duration(c.limit.Load())) }

func (c *timedConn) Read(p []byte) (int, error) {
	_ = c.SetReadDeadline(c.deadline()) // on a closed connection, the read fails too
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.limit.Store(int64(c.later))
	}
	return n, err
}

func (c *timedConn) Write(p []byte) (int, error) {
	_ = c.SetWriteDeadline(c.deadline())
	return c.Conn.Write(p)
}
