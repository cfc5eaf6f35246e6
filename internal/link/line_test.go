package link

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"tony/internal/api"
)

// exchange is a master whose routes echo, refuse, panic, and wait until they are cancelled.
type exchange struct {
	secret             Secret
	server             *http.Server
	address            string
	connections        atomic.Int32
	waiting, cancelled chan struct{}
}

func newExchange(t *testing.T) *exchange {
	x, mux := &exchange{secret: NewSecret(), waiting: make(chan struct{}, 9), cancelled: make(chan struct{}, 9)}, http.NewServeMux()
	mux.HandleFunc("POST /echo", func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) })
	mux.HandleFunc("GET /refuse", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "no", http.StatusConflict) })
	mux.HandleFunc("GET /panic", func(http.ResponseWriter, *http.Request) { panic("as asked") })
	mux.HandleFunc("GET /wait", func(w http.ResponseWriter, r *http.Request) {
		x.waiting <- struct{}{}
		<-r.Context().Done()
		x.cancelled <- struct{}{}
		caller, _ := x.secret.Caller(r)
		_ = json.NewEncoder(w).Encode(caller + r.FormValue("and"))
	})
	mux.HandleFunc(api.RouteReport, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	plain, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	secured, err := x.secret.Secure(plain)
	if err != nil {
		t.Fatal(err)
	}
	x.address, x.server = plain.Addr().String(), &http.Server{Handler: mux, ConnState: func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			x.connections.Add(1)
		}
	}}
	x.secret.AcceptLines(x.server)
	go func() { _ = x.server.Serve(secured) }()
	t.Cleanup(func() { _ = x.server.Close() })
	return x
}

func (x *exchange) line(t *testing.T) *Line {
	l := NewLine(x.secret.Access(x.address, "c1"), 0)
	t.Cleanup(l.Close)
	return l
}

func TestConcurrentCallsShareALineAndGetTheirOwnAnswers(t *testing.T) {
	x := newExchange(t)
	l := x.line(t)
	rapid.Check(t, func(t *rapid.T) {
		var calls sync.WaitGroup
		for i, size := range rapid.SliceOfN(rapid.IntRange(0, 5*longAnswer), 1, 4).Draw(t, "sizes") {
			calls.Go(func() {
				var got string
				sent := strings.Repeat(string(rune('a'+i)), size)
				if err := l.Call(context.Background(), "POST /echo", sent, &got); err != nil || got != sent {
					t.Errorf("%d bytes came back of %d: %v", len(got), size, err)
				}
			})
		}
		calls.Wait()
	})
	if n := x.connections.Load(); n != 1 {
		t.Errorf("%d connections", n)
	}
}

func TestALineCarriesRefusalsAndOutlivesAPanic(t *testing.T) {
	l := newExchange(t).line(t)
	if err := l.Call(t.Context(), "GET /panic", nil, nil); err == nil {
		t.Error("a panic passed for an answer")
	}
	for route, want := range map[string]error{"GET /refuse": Refusal("no"), "GET /other": ErrNoRoute} {
		if err := l.Call(t.Context(), route, nil, nil); !errors.Is(err, want) {
			t.Errorf("%s: %v", route, err)
		}
	}
}

func TestAWaitingCallEndsWithItsCallerItsLineOrItsServer(t *testing.T) {
	x := newExchange(t)
	l := x.line(t)
	ctx, cancel := context.WithCancel(t.Context())
	for _, c := range []struct {
		ctx  context.Context
		end  func()
		want error
	}{{ctx, cancel, context.Canceled}, {t.Context(), l.Close, net.ErrClosed}, {t.Context(), func() { _ = x.server.Shutdown(t.Context()) }, nil}} {
		go func() {
			<-x.waiting
			c.end()
		}()
		var got string
		if err := l.Call(c.ctx, "GET /wait?and=more", nil, &got); !errors.Is(err, c.want) || (err == nil && got != "c1more") {
			t.Errorf("got %q and %v, want %v", got, err, c.want)
		}
		<-x.cancelled
	}
}

func TestALineNeedsTheRightKeyAndToken(t *testing.T) {
	x := newExchange(t)
	good, other := x.secret.Access(x.address, "c1"), NewSecret().Access(x.address, "c1")
	wrongKey, wrongToken := NewLine(good, 0), NewLine(good, 0)
	wrongKey.access.Pin, wrongToken.access.Token = other.Pin, other.Token
	for _, l := range []*Line{wrongKey, wrongToken} {
		if err := l.Call(t.Context(), "POST /echo", 1, nil); err == nil {
			t.Errorf("%v was served", l.access)
		}
	}
}

func TestPingsTellAQuietMasterFromALostOne(t *testing.T) {
	x := newExchange(t)
	l := x.line(t)
	l.patience = 300 * time.Millisecond
	ctx, cancel := context.WithTimeout(t.Context(), 3*l.patience)
	defer cancel()
	if err := l.Call(ctx, "GET /wait", nil, nil); ctx.Err() == nil {
		t.Errorf("a quiet master: %v", err)
	}
	near, far := net.Pipe()
	defer far.Close()
	if err := (&lineConn{conn: near, patience: time.Millisecond}).readAnswers(); err == nil {
		t.Error("a lost master is still awaited")
	}
}

func TestOnlyALargeJobsExecutorsPauseBetweenDials(t *testing.T) {
	x := newExchange(t)
	access := NewSecret().Access(x.address, "c1") // of another master
	for heartbeat, pauses := range map[time.Duration]bool{time.Second: false, 6 * time.Second: true} {
		l := NewLine(access, heartbeat)
		began, err := time.Now(), l.Call(t.Context(), "POST /echo", 1, nil)
		if err == nil || (pauses && l.redialAt.Sub(began) < maxBackOff/2) || (!pauses && l.redialAt.After(time.Now())) {
			t.Errorf("a heartbeat of %s: %v, and the next dial is after %s", heartbeat, err, l.redialAt.Sub(began))
		}
	}
}

func TestAReportThatWaitsItsTurnHoldsUpNoOtherCall(t *testing.T) {
	x := newExchange(t)
	ctx, cancel := context.WithTimeout(t.Context(), 5*turnLimit)
	defer cancel()
	var last *lineConn
	for range 20 { // they would hold up a reader for ten turns
		var err error
		if last, err = x.line(t).connect(ctx); err != nil {
			t.Fatal(err)
		}
		for id := range uint32(maxReports / 2) {
			lineFrame{id: 100 + id, data: []byte(api.RouteReport + "\n{}")}.send(last.conn)
		}
	}
	if _, err := last.call(ctx, []byte("POST /echo\n1")); err != nil {
		t.Error(err)
	}
}

func TestAFrameThatIsCutOrTooLongIsAnError(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		data := rapid.SliceOfN(rapid.ByteRange(0, 2), 0, 2*lineHeaderBytes).Draw(t, "data")
		if f, err := readLineFrame(bytes.NewReader(data), 1); err == nil && (len(f.data) > 1 || !bytes.HasPrefix(data[lineHeaderBytes:], f.data)) {
			t.Fatalf("read %v", f)
		}
	})
}
