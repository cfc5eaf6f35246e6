package link

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"time"

	"tony/internal/watch"
)

const (
	// maxHandshakes are being computed at a time, so that a crowd of callers leaves the CPU to those that are connected.
	maxHandshakes = 8
	turnLimit     = time.Second
	// queueLimit turns a caller away while it still has patience. Otherwise a master that is behind
	// would spend all its time on callers that give up halfway.
	queueLimit       = handshakeTimeout / 2
	handshakeTimeout = 2 * connectTimeout
	// silenceLimit is how long the master waits for a caller's part of the handshake.
	silenceLimit = 30 * time.Second
)

// listener shakes hands on goroutines of its own. A handshake grows a stack to twice what serving
// needs, and an HTTP server would keep that stack for as long as the connection.
type listener struct {
	net.Listener
	config *tls.Config
	turns  watch.Turns
	ready  chan accepted
	open   context.Context
	close  context.CancelFunc
}

type accepted struct {
	conn net.Conn
	err  error
}

// Secure returns the master's side of the link, for a server that [Secret.AcceptLines] has set up. Closing it closes plain.
func (s Secret) Secure(plain net.Listener) (net.Listener, error) {
	config, err := s.ServerTLS()
	if err != nil {
		return nil, err
	}
	config.NextProtos = []string{LineProtocol, "h2", "http/1.1"}
	l := &listener{Listener: plain, config: config, turns: watch.NewTurns(maxHandshakes, turnLimit), ready: make(chan accepted)}
	l.open, l.close = context.WithCancel(context.Background())
	go func() {
		for l.open.Err() == nil {
			if conn, err := plain.Accept(); err != nil {
				l.deliver(accepted{err: err}) // the server pauses after one, or stops
			} else {
				go l.greet(conn)
			}
		}
	}()
	return l, nil
}

func (l *listener) greet(plain net.Conn) {
	conn, err := l.shakeHands(plain)
	if err != nil && l.open.Err() == nil {
		slog.Warn("no TLS handshake", "caller", conn.RemoteAddr(), "error", err)
	}
	if err != nil || !l.deliver(accepted{conn: conn}) {
		_ = conn.Close()
	}
}

// shakeHands holds a turn from the caller's hello until the answer is sent, so a silent caller keeps nobody out.
func (l *listener) shakeHands(plain net.Conn) (*tls.Conn, error) {
	config, endTurn := l.config.Clone(), func() {}
	config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		queued, cancel := context.WithTimeout(hello.Context(), queueLimit)
		defer cancel()
		end, err := l.turns.Take(queued)
		if err != nil {
			return nil, errors.New("too many callers are waiting")
		}
		endTurn = end
		return nil, nil
	}
	config.VerifyConnection = func(tls.ConnectionState) error {
		endTurn()
		return nil
	}
	defer func() { endTurn() }()
	ctx, cancel := context.WithTimeout(l.open, silenceLimit)
	defer cancel()
	conn := tls.Server(plain, config)
	return conn, conn.HandshakeContext(ctx)
}

func (l *listener) deliver(a accepted) bool {
	select {
	case l.ready <- a:
		return true
	case <-l.open.Done():
		return false
	}
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case a := <-l.ready:
		return a.conn, a.err
	case <-l.open.Done():
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.close()
	return l.Listener.Close()
}
