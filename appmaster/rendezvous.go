package appmaster

import (
	"cmp"
	"net"
	"net/http"
	"sync"
	"time"

	"tony/conf"
	"tony/internal/endpoint"
)

// round is a group of ranks that meet.
type round struct {
	epoch int
	stage conf.Stage
}

// rendezvous serves the key-value store at which Horovod's gloo ranks exchange addresses. Horovod
// speaks only plain HTTP without credentials, so the store has its own port, and holds nothing else.
// Each round gets a new store, where no earlier address is left.
type rendezvous struct {
	listen func() (net.Listener, int, error)

	mu       sync.Mutex
	current  round
	server   *http.Server
	listener net.Listener
	port     int
}

// open returns the round's port.
func (r *rendezvous) open(wanted round) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.server != nil && cmp.Or(cmp.Compare(wanted.epoch, r.current.epoch), cmp.Compare(wanted.stage, r.current.stage)) <= 0 {
		return r.port, nil
	}
	listener, port, err := r.listen()
	if r.server != nil {
		_ = r.server.Close() // its ranks are gone
		if r.server = nil; endpoint.IsLack(err) {
			_ = r.listener.Close() // the server may not have got to it
			listener, port, err = r.listen()
		}
	}
	if err != nil {
		return 0, err
	}
	r.current, r.listener, r.port = wanted, listener, port
	server := &http.Server{Handler: &keyValues{scopes: map[string]*scope{}}, ReadTimeout: time.Minute, MaxHeaderBytes: 4 << 10}
	r.server = server
	go func() { _ = server.Serve(listener) }() // it ends when closed
	return r.port, nil
}

func (r *rendezvous) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.server != nil {
		_ = r.server.Close()
	}
}
