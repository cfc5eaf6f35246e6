package link

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"tony/internal/api"
	"tony/internal/watch"
)

const (
	// maxAnswerFrame is above an order for the largest task.
	maxAnswerFrame = 256 << 20
	maxBackOff     = 2 * time.Second
)

// Line is an executor's [Client]. It dials when it must, and is safe for concurrent use.
type Line struct {
	access api.Access
	// patience is the silence after which the master is pinged, and then the wait for its echo.
	patience time.Duration
	// backOff is about how long a dial waits after one that failed.
	backOff time.Duration
	// dialling guards the rest. Unlike a mutex, the wait for it can be cancelled.
	dialling chan struct{}
	current  *lineConn
	redialAt time.Time
}

// NewLine is for a caller that calls at least once in each heartbeat, and so needs no pings in between.
// A long heartbeat is a large job's, whose executors must not all redial at once.
func NewLine(access api.Access, heartbeat time.Duration) *Line {
	return &Line{
		access: access, dialling: make(chan struct{}, 1),
		patience: min(max(silence, heartbeat+heartbeat/4), 2*silence), backOff: min(max(0, heartbeat-time.Second)/2, maxBackOff),
	}
}

// Call is as [Client.Call].
func (l *Line) Call(ctx context.Context, route string, body, reply any) error {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	request := []byte(route + "\n")
	if body != nil {
		encoded, err := json.Marshal(body)
		if err != nil {
			return err
		}
		request = append(request, encoded...)
	}
	conn, err := l.connect(ctx)
	if err != nil {
		return err
	}
	switch answer, err := conn.call(ctx, request); {
	case err != nil:
		return err
	case answer.status != http.StatusOK:
		return refusalOf(answer.status, answer.data)
	case reply != nil:
		return json.Unmarshal(answer.data, reply)
	}
	return nil
}

// Close drops the connection.
func (l *Line) Close() {
	l.dialling <- struct{}{}
	defer func() { <-l.dialling }()
	if l.current != nil {
		l.current.end(net.ErrClosed)
	}
}

func (l *Line) connect(ctx context.Context) (*lineConn, error) {
	select {
	case l.dialling <- struct{}{}:
		defer func() { <-l.dialling }()
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if l.current != nil && l.current.open.Err() == nil {
		return l.current, nil
	}
	if wait := time.Until(l.redialAt); wait > 0 && watch.Sleep(ctx, wait) != nil {
		return nil, ctx.Err()
	}
	c, err := l.dial(ctx)
	if l.current = c; err != nil {
		l.redialAt = time.Now().Add(l.backOff/2 + rand.N(l.backOff+1))
	}
	return c, err
}

func (l *Line) dial(ctx context.Context) (*lineConn, error) {
	plain, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, "tcp", l.access.Address)
	if err != nil {
		return nil, err
	}
	config := pinned(l.access)
	config.NextProtos = []string{LineProtocol}
	conn := tls.Client(plain, config)
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	if err := conn.HandshakeContext(ctx); err != nil {
		_ = plain.Close()
		return nil, fmt.Errorf("TLS handshake: %w", err)
	}
	lineFrame{data: []byte(l.access.Token)}.send(conn)
	c := &lineConn{conn: conn, patience: l.patience, waiting: map[uint32]*lineCall{}}
	c.open, c.end = context.WithCancelCause(context.Background())
	context.AfterFunc(c.open, func() { _ = plain.Close() })
	go func() { c.end(fmt.Errorf("the connection was lost: %w", c.readAnswers())) }()
	return c, nil
}

// lineConn is one of a line's connections.
type lineConn struct {
	conn     net.Conn
	patience time.Duration
	open     context.Context
	end      context.CancelCauseFunc

	mu      sync.Mutex
	lastID  uint32
	waiting map[uint32]*lineCall
}

type lineCall struct {
	// answer is the reader's until answered is closed.
	answer   lineFrame
	answered chan struct{}
}

func (c *lineConn) call(ctx context.Context, request []byte) (lineFrame, error) {
	call := &lineCall{answered: make(chan struct{})}
	c.mu.Lock()
	c.lastID = max(c.lastID+1, pingID+1)
	id := c.lastID
	c.waiting[id] = call
	c.mu.Unlock()
	// A write can block, and the caller must not.
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		lineFrame{id: id, data: request}.send(c.conn)
	}()
	select {
	case <-call.answered:
	case <-c.open.Done():
	case <-ctx.Done():
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiting[id] == nil {
		return call.answer, nil
	}
	if delete(c.waiting, id); c.open.Err() != nil {
		return lineFrame{}, context.Cause(c.open)
	}
	go func() {
		<-sent
		lineFrame{id: id}.send(c.conn)
	}()
	return lineFrame{}, ctx.Err()
}

func (c *lineConn) readAnswers() error {
	for {
		f, err := readLineFrame(c, maxAnswerFrame)
		if err != nil {
			return err
		}
		c.mu.Lock()
		if call := c.waiting[f.id]; call != nil {
			if call.answer.data, call.answer.status = append(call.answer.data, f.data...), f.status; f.status != 0 {
				delete(c.waiting, f.id)
				close(call.answered)
			}
		}
		c.mu.Unlock()
	}
}

// Read pings a master that is silent, and fails if it stays so.
func (c *lineConn) Read(p []byte) (int, error) {
	for pinged := false; ; pinged = true {
		_ = c.conn.SetReadDeadline(time.Now().Add(c.patience)) // the read reports a closed connection
		if n, err := c.conn.Read(p); n > 0 || pinged || !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
		go lineFrame{id: pingID}.send(c.conn)
	}
}
