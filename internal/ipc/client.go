// Package ipc speaks version 9 of Hadoop's RPC protocol, to YARN and to HDFS.
package ipc

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"net"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"tony/conf"
	"tony/internal/hadoopauth"
	"tony/internal/kerberos"
	"tony/internal/pb"
	"tony/internal/watch"
)

const (
	// dialTimeout is Hadoop's own. It leaves time to get past a dead name server.
	dialTimeout = 20 * time.Second
	callTimeout = time.Minute
	// firstProbe is how long one of several replicas gets to show that it is alive. It doubles for a slow cluster.
	firstProbe = 5 * time.Second
	maxPause   = 2 * time.Second
)

// Service is one protocol of a server, or of whichever of its replicas is active.
type Service struct {
	// Name is for messages, and Protocol is a Java class name.
	Name, Protocol string
	Addresses      []string
	Security       conf.Security
	Principal      conf.ServerPrincipal
	Patience       Patience
}

// Patience is how long a call goes on trying while no server is ready. Without any, it tries each once.
type Patience struct {
	// Lone holds for a single address that has never answered, and is more likely wrong than down.
	// It also holds for a KDC that does not answer.
	Lone time.Duration
	// Unproven holds for replicas of which none has been active yet, and for a server that is busy.
	Unproven time.Duration
	Outage   time.Duration
}

// failover is what Hadoop's own clients give a NameNode's, which may have to fence a dead host.
const failover = 150 * time.Second

var (
	// Attended serves a command whose user would like to hear of a wrong address soon.
	Attended = Patience{0, 30 * time.Second, failover}
	// Scripted serves a command within a task.
	Scripted = Patience{time.Minute, failover, failover}
	// Unattended is what Hadoop's own clients give a ResourceManager.
	Unattended = Patience{15 * time.Minute, 15 * time.Minute, 15 * time.Minute}
)

// Client dials lazily and makes one call at a time. It is safe for concurrent use.
type Client struct {
	Service
	identity hadoopauth.Identity
	id       [16]byte
	calls    atomic.Uint32
	dials    atomic.Int64
	// unsecured says that the server has let the client in without proof.
	unsecured atomic.Bool
	answered  atomic.Bool

	turn   chan struct{} // held during a pass; unlike a mutex, the wait for it can be cancelled
	token  *hadoopauth.Token
	active int
	// proven says that the active address gave the last answer.
	proven bool
	probe  time.Duration
	conn   *connection
}

// NewClient returns a client that proves its identity with token or, if that is nil or has expired, as the cluster demands.
func NewClient(service Service, identity hadoopauth.Identity, token *hadoopauth.Token) *Client {
	c := &Client{Service: service, identity: identity, token: token, probe: firstProbe, turn: make(chan struct{}, 1)}
	_, _ = rand.Read(c.id[:]) // never fails
	return c
}

type call struct {
	method            string
	request, response proto.Message
	// Every try has the same id, by which a NameNode knows a change that it has already made.
	id, tries int32
}

// Call begins with the address that answered last. A request can reach a server twice, so it must be safe to repeat.
func (c *Client) Call(ctx context.Context, method string, request, response proto.Message) error {
	return c.CallWith(ctx, c.Patience, method, request, response)
}

// CallWith is Call with a patience of its own.
func (c *Client) CallWith(ctx context.Context, patience Patience, method string, request, response proto.Message) error {
	call := &call{method: method, request: request, response: response, id: int32(c.calls.Add(1) & math.MaxInt32)}
	var earlier error
	for start, pause := time.Now(), 50*time.Millisecond; ; pause = min(2*pause, maxPause) {
		err := c.pass(ctx, call)
		limit := patience.Outage
		switch {
		case errors.Is(err, kerberos.ErrNoKDC):
			limit = patience.Lone
		case !errors.Is(err, ErrUnavailable):
			return err
		case ctx.Err() != nil && earlier != nil:
			return earlier // it says more than that time ran out
		case IsBusy(err) || (!c.answered.Load() && len(c.Addresses) > 1):
			limit = patience.Unproven
		case !c.answered.Load():
			limit = patience.Lone
		}
		if earlier = err; time.Since(start) >= limit || watch.Sleep(ctx, pause) != nil {
			return err
		}
	}
}

// pass tries each address at most once.
func (c *Client) pass(ctx context.Context, call *call) error {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return fmt.Errorf("%w: %w", ErrUnavailable, ctx.Err())
	}
	var refused error
	failure := ErrUnavailable
	for range c.Addresses {
		err := c.try(ctx, call)
		switch c.proven = !mayPass(err) && !isRefusal(err); {
		case c.proven:
			c.answered.Store(true)
			return err
		case errors.Is(err, kerberos.ErrNoKDC):
			return err
		case isRefusal(err):
			refused = cmp.Or(refused, c.explain(err)) // one replica may be set up wrongly, and another serve
		case IsBusy(err):
			c.answered.Store(true)
		}
		failure = fmt.Errorf("%w: %s: %w", failure, c.Addresses[c.active], withoutAddress(err))
		c.disconnect()
		if c.active = (c.active + 1) % len(c.Addresses); ctx.Err() != nil {
			break
		}
	}
	if errors.Is(failure, errSilent) {
		c.probe = min(2*c.probe, callTimeout)
	}
	return cmp.Or(refused, failure)
}

// try calls the active address, and again where a new connection may be all that it takes.
func (c *Client) try(ctx context.Context, call *call) error {
	reused := c.conn != nil
	err := c.roundTrip(ctx, call)
	if reused && c.conn == nil && mayPass(err) && !errors.Is(err, errSilent) {
		err = c.roundTrip(ctx, call) // servers drop idle connections
	}
	if c.token != nil && c.identity.Kerberos != nil && hasClass(err, []string{"InvalidToken"}) {
		c.token = nil
		err = c.roundTrip(ctx, call)
	}
	return err
}

// Unsecured reports whether the server that answered last has security off.
func (c *Client) Unsecured() bool { return c.unsecured.Load() }

// Connections counts those made so far. While it stays the same, one process gives every answer.
func (c *Client) Connections() int64 { return c.dials.Load() }

// SetToken replaces the token. The next call redials, so that a bad token shows at once.
func (c *Client) SetToken(token hadoopauth.Token) {
	c.turn <- struct{}{}
	defer func() { <-c.turn }()
	c.token = &token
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

func (c *Client) roundTrip(ctx context.Context, call *call) error {
	limit := callTimeout
	if !c.proven && len(c.Addresses) > 1 {
		limit = c.probe
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	fresh := c.conn == nil
	if fresh {
		conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", c.Addresses[c.active])
		if err != nil && ctx.Err() != nil {
			return fmt.Errorf("%w: %w", errSilent, ctx.Err())
		} else if err != nil {
			return err
		}
		c.dials.Add(1)
		c.conn = &connection{Conn: conn, clientID: c.id[:]}
	}
	conn := c.conn
	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
	err := c.exchange(ctx, fresh, call)
	cancelled := !keep()
	remote, answered := errors.AsType[*RemoteError](err)
	if cancelled || (err != nil && (!answered || remote.Fatal)) {
		c.disconnect()
	}
	if cancelled && mayPass(err) && !answered {
		return fmt.Errorf("%w: %w", errSilent, ctx.Err())
	}
	return err
}

func (c *Client) exchange(ctx context.Context, fresh bool, call *call) error {
	if fresh {
		if err := c.handshake(ctx); err != nil {
			defer c.disconnect()
			return c.conn.lastWords(err)
		}
	}
	header := c.conn.header(call.id)
	header.RetryCount = new(call.tries)
	call.tries++
	method := &pb.RequestHeader{MethodName: &call.method, DeclaringClassProtocolName: &c.Protocol, ClientProtocolVersion: new(uint64(1))}
	if err := WriteFrame(c.conn, header, method, call.request); err != nil {
		return c.conn.lastWords(err)
	}
	return readReply(c.conn, call.id, call.response)
}
