package appmaster

import (
	"io"
	"net/http"
	"path"
	"strconv"
	"strings"
	"sync"
)

// Limits on Horovod's store. A rank writes a few hundred bytes for each of its peers.
const (
	maxRendezvousValue = 16 << 20
	maxRendezvousBytes = 512 << 20
)

// keyValues is Horovod's store. A path is /SCOPE/KEY, and a key ends in the rank that wrote it.
type keyValues struct {
	mu     sync.Mutex
	scopes map[string]*scope
	size   int
}

// scope is one meeting. When every rank has said that it is done, the next can begin, as it does
// when a task initialises Horovod again.
type scope struct {
	values map[string]storedValue
	// done holds each rank that has written, and whether it has finished.
	done map[string]bool
}

type storedValue struct {
	data []byte
	// next marks a value that a rank wrote for the next meeting, before the slowest had left this one.
	next bool
}

func rankOf(key string) string { return key[len(strings.TrimRight(key, "0123456789")):] }

func (s *keyValues) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch name, key := path.Split(r.URL.Path); r.Method {
	case http.MethodGet:
		value, found := s.get(name, key)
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
		if err != nil || !s.put(name, key, value) {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		}
	case http.MethodDelete:
		s.finish(name, rankOf(key))
	default:
		w.WriteHeader(http.StatusMethodNotAllowed)
	}
}

func (s *keyValues) get(name, key string) ([]byte, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.scopes[name] == nil {
		return nil, false
	}
	value, found := s.scopes[name].values[key]
	return value.data, found
}

func cost(name, key string, value []byte) int {
	return len(name) + len(key) + len(value) + itemOverhead
}

func (s *keyValues) put(name, key string, value []byte) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.size+cost(name, key, value) > maxRendezvousBytes {
		return false
	}
	if s.scopes[name] == nil {
		s.scopes[name] = &scope{map[string]storedValue{}, map[string]bool{}}
	}
	meeting, rank := s.scopes[name], rankOf(key)
	if old, found := meeting.values[key]; found {
		s.size -= cost(name, key, old.data)
	}
	s.size += cost(name, key, value)
	finished := meeting.done[rank]
	meeting.values[key], meeting.done[rank] = storedValue{value, finished}, finished
	return true
}

// finish relies on a rank's not being done until every other has written.
func (s *keyValues) finish(name, rank string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	meeting := s.scopes[name]
	if meeting == nil {
		return
	}
	if _, wrote := meeting.done[rank]; wrote {
		meeting.done[rank] = true
	}
	for _, done := range meeting.done {
		if !done {
			return
		}
	}
	clear(meeting.done)
	for key, value := range meeting.values {
		if value.next {
			meeting.values[key], meeting.done[rankOf(key)] = storedValue{data: value.data}, false
		} else {
			s.size -= cost(name, key, value.data)
			delete(meeting.values, key)
		}
	}
}
