package store

import (
	"context"
	"net"
	"time"
)

const (
	dialTimeout = 3 * time.Second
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

type timedConn struct{ net.Conn }

func (c timedConn) Read(p []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(silenceLimit)) // on a closed connection, the read fails too
	return c.Conn.Read(p)
}

func (c timedConn) Write(p []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(silenceLimit))
	return c.Conn.Write(p)
}
