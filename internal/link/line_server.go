package link

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"net"
	"net/http"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"tony/internal/api"
	"tony/internal/watch"
)

const (
	maxTokenBytes = 1024
	// maxCallBytes is above what any handler takes, so that it is the handler that refuses.
	maxCallBytes = 16 << 20
	// maxOpenCalls is far above an executor's three.
	maxOpenCalls = 64
	// longAnswer is how much of one is sent before its handler has returned, so that the handler feels a slow reader.
	longAnswer = 16 << 10
	// A whole job reports at once when it restarts. Past maxReports, a report waits undecoded, on a shallow stack.
	maxReports = 64
)

// AcceptLines has a server's handler answer executors too. A line's calls are cancelled at the server's Shutdown.
func (s Secret) AcceptLines(server *http.Server) {
	serving, shutDown := context.WithCancel(context.Background())
	reports := watch.NewTurns(maxReports, turnLimit)
	server.RegisterOnShutdown(shutDown)
	server.Protocols = new(http.Protocols)
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){
		LineProtocol: func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
			_ = conn.SetReadDeadline(time.Now().Add(silenceLimit)) // the read reports a closed connection
			token, err := readLineFrame(conn, maxTokenBytes)
			if caller, genuine := s.bearer(string(token.data)); err == nil && genuine && conn.SetReadDeadline(time.Time{}) == nil {
				l := &servedLine{conn: conn, handler: server.Handler, reports: reports, cancels: map[uint32]context.CancelFunc{}}
				l.serve(context.WithValue(serving, provenCaller{}, caller))
			}
		},
	}
}

// servedLine is the master's end of a line.
type servedLine struct {
	conn    net.Conn
	handler http.Handler
	reports watch.Turns

	mu      sync.Mutex
	cancels map[uint32]context.CancelFunc
}

// serve returns once the line has broken or the server is shutting down, and every call has been answered.
func (l *servedLine) serve(serving context.Context) {
	var calls sync.WaitGroup
	defer calls.Wait()
	open, hangUp := context.WithCancel(serving)
	defer hangUp()
	defer context.AfterFunc(open, func() { _ = l.conn.SetReadDeadline(time.Now()) })()
	for {
		f, err := readLineFrame(l.conn, maxCallBytes)
		switch {
		case err != nil:
			return
		case f.id == pingID:
			lineFrame{id: pingID}.send(l.conn)
		case len(f.data) == 0:
			l.endCall(f.id)
		default:
			ctx, cancel := context.WithCancel(open)
			if !l.beginCall(f.id, cancel) {
				return
			}
			calls.Go(func() { l.answer(ctx, f) })
		}
	}
}

func (l *servedLine) beginCall(id uint32, cancel context.CancelFunc) (allowed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	allowed = l.cancels[id] == nil && len(l.cancels) < maxOpenCalls
	l.cancels[id] = cancel
	return allowed
}

func (l *servedLine) endCall(id uint32) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if cancel := l.cancels[id]; cancel != nil {
		cancel()
		delete(l.cancels, id)
	}
}

func (l *servedLine) answer(ctx context.Context, call lineFrame) {
	defer l.endCall(call.id)
	if bytes.HasPrefix(call.data, []byte(api.RouteReport)) {
		endTurn, err := l.reports.Take(ctx)
		if err != nil {
			return // the caller has gone, or the line is closing
		}
		defer endTurn()
	}
	defer func() {
		if fault := recover(); fault != nil { // as in an HTTP server, it costs one connection
			slog.Error("a handler panicked", "panic", fault, "stack", string(debug.Stack()))
			_ = l.conn.Close()
		}
	}()
	w := &lineAnswer{conn: l.conn, lineFrame: lineFrame{id: call.id, status: http.StatusOK}}
	route, body, _ := bytes.Cut(call.data, []byte("\n"))
	method, target, _ := strings.Cut(string(route), " ")
	if request, err := http.NewRequestWithContext(ctx, method, target, nil); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
	} else {
		request.Body = io.NopCloser(bytes.NewReader(body))
		l.handler.ServeHTTP(w, request)
	}
	w.send(l.conn)
}

// lineAnswer implements [http.ResponseWriter]. A line carries no headers.
type lineAnswer struct {
	lineFrame
	conn net.Conn
}

func (*lineAnswer) Header() http.Header { return http.Header{} }

func (w *lineAnswer) WriteHeader(status int) { w.status = status }

func (w *lineAnswer) Write(data []byte) (int, error) {
	if w.data = append(w.data, data...); len(w.data) >= longAnswer {
		lineFrame{id: w.id, data: w.data}.send(w.conn)
		w.data = nil
	}
	return len(data), nil
}
