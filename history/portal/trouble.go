package portal

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// trouble logs a failure, and not again while it lasts.
func (p *portal) trouble(action string, err error) {
	if err == nil || errors.Is(err, context.Canceled) {
		return
	}
	p.stats.failures.Add(1)
	if text := fmt.Sprintf("cannot %s: %v", action, err); p.logged.isNew(text) {
		p.log("%s", text)
	}
}

// recent remembers texts for an hour, and only so many.
type recent struct {
	mu    sync.Mutex
	since time.Time
	texts map[string]bool
}

func (r *recent) isNew(text string) bool {
	const most = 1000
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.since) > time.Hour {
		r.since, r.texts = time.Now(), map[string]bool{}
	}
	if r.texts[text] || len(r.texts) == most {
		return false
	}
	r.texts[text] = true
	return true
}
