package yarn

import (
	"sync"
	"time"

	"tony/yarnrpc"
)

// maxPast bounds what is remembered of containers that have ended or been given back. Each is
// needed only for the seconds in which the core may still stop it.
const maxPast = 8192

type holdingState int

const (
	held holdingState = iota
	// released lasts until the scheduler reports the end. Until then its restart can undo the release.
	released
	ended
)

type holding struct {
	// Container has only an ID if the scheduler has never listed it.
	yarnrpc.Container
	state holdingState
	since time.Time
}

// holdings is the containers that the master has or recently had. It is safe for concurrent use.
type holdings struct {
	mu   sync.Mutex
	byID map[yarnrpc.ContainerID]holding
	// past lists those that are no longer held, oldest first.
	past []yarnrpc.ContainerID
}

// add reports whether the container is news.
func (h *holdings) add(c yarnrpc.Container) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	entry, known := h.byID[c.ID]
	if entry.Host == "" {
		h.byID[c.ID] = holding{Container: c, state: entry.state, since: time.Now()}
	}
	return !known
}

func (h *holdings) find(id yarnrpc.ContainerID) holding {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.byID[id]
}

// retire moves a container on to a later state, and reports whether that changed anything.
func (h *holdings) retire(id yarnrpc.ContainerID, state holdingState) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	entry := h.byID[id]
	if entry.state >= state {
		return false
	}
	if entry.state == held {
		h.past = append(h.past, id)
	}
	entry.ID, entry.state = id, state
	h.byID[id] = entry
	if len(h.past) > maxPast {
		delete(h.byID, h.past[0])
		h.past = h.past[1:]
	}
	return true
}

// unconfirmed lists the released containers whose end has not been reported.
func (h *holdings) unconfirmed() (ids []yarnrpc.ContainerID) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, id := range h.past {
		if h.byID[id].state == released {
			ids = append(ids, id)
		}
	}
	return ids
}
