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
	// maxHandshakes bounds the memory that a crowd of callers takes, at about 60 KB for each.
	maxHandshakes = 128
	// turnLimit is how long a handshake counts against that, so that silent callers keep nobody out.
	turnLimit = 500 * time.Millisecond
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
	turns watch.Turns
	ready chan accepted
	open  context.Context
	close context.CancelFunc
}

type accepted struct {
	conn net.Conn
	err  error
}

// Secure returns the master's side of the link, for [net/http.Server.Serve]. Closing it closes plain.
func (s Secret) Secure(plain net.Listener) (net.Listener, error) {
	config, err := s.ServerTLS()
	if err != nil {
		return nil, err
	}
	config.NextProtos = []string{"h2", "http/1.1"}
	l := &listener{Listener: plain, turns: watch.NewTurns(maxHandshakes, turnLimit), ready: make(chan accepted)}
	l.open, l.close = context.WithCancel(context.Background())
	go func() {
		for l.open.Err() == nil {
			if conn, err := plain.Accept(); err != nil {
				l.deliver(accepted{err: err}) // the server pauses after one, or stops
			} else {
				go l.greet(tls.Server(conn, config))
			}
		}
	}()
	return l, nil
}

func (l *listener) greet(conn *tls.Conn) {
	err := l.shakeHands(conn)
	if err != nil && l.open.Err() == nil {
		slog.Warn("no TLS handshake", "caller", conn.RemoteAddr(), "error", err)
	}
	if err != nil || !l.deliver(accepted{conn: conn}) {
		_ = conn.Close()
	}
}

func (l *listener) shakeHands(conn *tls.Conn) error {
	queued, leaveQueue := context.WithTimeout(l.open, queueLimit)
	defer leaveQueue()
	endTurn, err := l.turns.Take(queued)
	if err != nil {
		return errors.New("too many callers are waiting")
	}
	defer endTurn()
	ctx, cancel := context.WithTimeout(l.open, silenceLimit)
	defer cancel()
	return conn.HandshakeContext(ctx)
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
