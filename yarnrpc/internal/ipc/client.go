// Package ipc speaks version 9 of Hadoop's RPC protocol.
package ipc

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"net"
	"time"

	"google.golang.org/protobuf/proto"

	"tony/internal/hadoopauth"
	"tony/yarnrpc/internal/pb"
)

const (
	dialTimeout = 3 * time.Second
	callTimeout = time.Minute
)

// ErrUnavailable marks a failure that a later try may not meet: no server answered, or none was
// ready to serve.
var ErrUnavailable = errors.New("unavailable")

// Identity is who calls: the holder of Token or, without one, whoever claims to be User.
type Identity struct {
	User  string
	Token *hadoopauth.Token
}

// Client calls one protocol on a server, or on whichever of its replicas is active. It dials
// lazily and makes one call at a time. It is safe for concurrent use.
type Client struct {
	protocol  string
	addresses []string
	id        [16]byte

	turn     chan struct{} // held during a call; unlike a mutex, the wait for it can be cancelled
	identity Identity
	active   int
	conn     net.Conn
	lastCall int32
}

// NewClient returns a client for the protocol with the given Java class name.
func NewClient(protocol string, addresses []string, identity Identity) *Client {
	c := &Client{protocol: protocol, addresses: addresses, identity: identity, turn: make(chan struct{}, 1)}
	_, _ = rand.Read(c.id[:]) // never fails
	return c
}

// Call tries each address at most once, beginning with the one that answered last. A request can
// reach a server twice, so it must be safe to repeat.
func (c *Client) Call(ctx context.Context, method string, request, response proto.Message) error {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return fmt.Errorf("%w: %w", ErrUnavailable, ctx.Err())
	}
	failure := ErrUnavailable
	for range c.addresses {
		reused := c.conn != nil
		err := c.roundTrip(ctx, method, request, response)
		if reused && mayPass(err) && ctx.Err() == nil {
			err = c.roundTrip(ctx, method, request, response) // servers drop idle connections
		}
		if !mayPass(err) {
			return err
		}
		failure = fmt.Errorf("%w: %s: %w", failure, c.addresses[c.active], withoutAddress(err))
		c.disconnect()
		c.active = (c.active + 1) % len(c.addresses)
	}
	return failure
}

// SetToken replaces the token. The next call redials, so that a bad token shows at once.
func (c *Client) SetToken(token hadoopauth.Token) {
	c.turn <- struct{}{}
	defer func() { <-c.turn }()
	c.identity.Token = &token
	c.disconnect()
}

// Close drops the connection. A later call opens a new one.
func (c *Client) Close() {
	c.turn <- struct{}{}
	defer func() { <-c.turn }()
	c.disconnect()
}

func (c *Client) disconnect() {
	if c.conn != nil {
		_ = c.conn.Close()
		c.conn = nil
	}
}

func (c *Client) roundTrip(ctx context.Context, method string, request, response proto.Message) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	fresh := c.conn == nil
	if fresh {
		conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", c.addresses[c.active])
		if err != nil {
			return err
		}
		c.conn = conn
	}
	conn := c.conn
	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
	err := c.exchange(fresh, method, request, response)
	cancelled := !keep()
	remote, answered := errors.AsType[*RemoteError](err)
	if cancelled || (err != nil && (!answered || remote.fatal)) {
		c.disconnect()
	}
	if cancelled && err != nil && !answered {
		return fmt.Errorf("no answer: %w", ctx.Err())
	}
	return err
}

func (c *Client) exchange(fresh bool, method string, request, response proto.Message) error {
	if fresh {
		if err := c.handshake(c.conn); err != nil {
			c.disconnect()
			return err
		}
	}
	c.lastCall = c.lastCall%math.MaxInt32 + 1
	call := &pb.RequestHeader{MethodName: &method, DeclaringClassProtocolName: &c.protocol, ClientProtocolVersion: new(uint64(1))}
	if err := writeFrame(c.conn, c.header(c.lastCall), call, request); err != nil {
		return err
	}
	return readReply(c.conn, c.lastCall, response)
}

func (c *Client) header(callID int32) *pb.RpcRequestHeader {
	return &pb.RpcRequestHeader{
		RpcKind:  pb.RpcKind_RPC_PROTOCOL_BUFFER.Enum(),
		RpcOp:    pb.RpcRequestHeader_RPC_FINAL_PACKET.Enum(),
		CallId:   &callID,
		ClientId: c.id[:],
	}
}

// mayPass tells a fault of the moment, or of one replica, from a definite answer.
func mayPass(err error) bool {
	if remote, ok := errors.AsType[*RemoteError](err); ok {
		return remote.Class == "StandbyException" || remote.Class == "RetriableException" || remote.Class == "NMNotYetReadyException"
	}
	return err != nil && !errors.Is(err, errAuthentication)
}

func withoutAddress(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err
	}
	return err
}
