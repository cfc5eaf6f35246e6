package appmaster

import (
	"cmp"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"tony/conf"
)

// Limits on Horovod's store. A rank writes a few hundred bytes for each of its peers.
const (
	maxRendezvousValue = 16 << 20
	maxRendezvousBytes = 512 << 20
)

// round is a group of ranks that meet.
type round struct {
	epoch int
	stage conf.Stage
}

// rendezvous serves the key-value store at which Horovod's gloo ranks exchange addresses. Horovod
// speaks only plain HTTP without credentials, so the store has its own port, and holds nothing else.
// Each round gets a new one, where no earlier address is left.
type rendezvous struct {
	// address is where to listen.
	address string

	mu      sync.Mutex
	current round
	server  *http.Server
	port    int
}

// open returns the round's port.
func (r *rendezvous) open(wanted round) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.server != nil && cmp.Or(cmp.Compare(wanted.epoch, r.current.epoch), cmp.Compare(wanted.stage, r.current.stage)) <= 0 {
		return r.port, nil
	}
	listener, err := net.Listen("tcp", r.address)
	if err != nil {
		return 0, err
	}
	if r.server != nil {
		_ = r.server.Close() // its ranks are gone
	}
	r.current, r.port = wanted, listener.Addr().(*net.TCPAddr).Port
	server := &http.Server{Handler: &keyValues{values: map[string][]byte{}}, ReadTimeout: time.Minute, MaxHeaderBytes: 4 << 10}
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

type keyValues struct {
	mu     sync.Mutex
	values map[string][]byte
	size   int
}

func (s *keyValues) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch key := r.URL.Path; r.Method {
	case http.MethodGet:
		value, found := s.get(key)
		if !found {
			w.WriteHeader(http.StatusNotFound)
			return
		}
		// Horovod's client wants the length, and a browser must not take the bytes for a page.
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Content-Length", strconv.Itoa(len(value)))
		_, _ = w.Write(value) // a rank that has gone will ask again
	case http.MethodPut:
		value, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRendezvousValue))
		if err != nil || !s.put(key, value) {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		}
	case http.MethodDelete:
		// A rank says that it is done, but slower ones may still need its address.
	default:
		w.WriteHeader(http.StatusMethodNotAllowed)
	}
}

func (s *keyValues) get(key string) ([]byte, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	value, found := s.values[key]
	return value, found
}

func (s *keyValues) put(key string, value []byte) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	size := s.size + len(value) - len(s.values[key])
	if _, found := s.values[key]; !found {
		size += len(key) + itemOverhead
	}
	if size > maxRendezvousBytes {
		return false
	}
	s.values[key], s.size = value, size
	return true
}
