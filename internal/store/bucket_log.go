package store

import (
	"sync"
	"time"
)

const (
	// rewritePause is what Cloud Storage asks for between two writes to one object.
	rewritePause = time.Second
	// rewriteRate, in bytes a second, lengthens the pause for a long file.
	rewriteRate = 256 << 10
)

// bucketLog stands in for a file that grows, by writing the whole object again. A Sync that comes too
// soon after the last returns at once, and is carried out when the pause is over.
type bucketLog struct {
	store bucket
	name  string
	via   Path

	mu      sync.Mutex
	content []byte
	// The object has the first stored bytes, if it exists. Readers are owed the first synced.
	exists         bool
	stored, synced int
	notBefore      time.Time
	later          *time.Timer
	// failure is that of the latest write.
	failure error
}

func (l *bucketLog) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.content = append(l.content, data...)
	return len(data), nil
}

func (l *bucketLog) Sync() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.synced = len(l.content)
	if pause := time.Until(l.notBefore); pause <= 0 {
		l.flush()
	} else if l.later == nil {
		l.later = time.AfterFunc(pause, func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.flush()
		})
	}
	return l.failure
}

func (l *bucketLog) Mend() error { return l.Sync() }

func (l *bucketLog) flush() {
	if l.later != nil {
		l.later.Stop()
		l.later = nil
	}
	if l.exists && l.stored == l.synced {
		return
	}
	// A write cannot depend on another object, so a look just before it must do.
	if _, l.failure = l.via.Stat(); l.failure == nil {
		// The name is in a job's own folder, and a write that seemed to fail may have made the object.
		l.failure = l.store.overwrite(l.name, l.content[:l.synced])
	}
	if l.failure == nil {
		l.exists, l.stored = true, l.synced
	}
	l.notBefore = time.Now().Add(max(rewritePause, time.Duration(l.synced)*time.Second/rewriteRate))
}

// Close does not wait for the pause. The service allows a short burst, or else says to try again.
func (l *bucketLog) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.synced = len(l.content)
	l.flush()
	return l.failure
}
