package joblogs

import (
	"container/list"
	"sync"
	"time"
)

// cache drops its least recently used entries once their weights pass its limit.
type cache[K comparable, V any] struct {
	limit int
	// life, unless zero, is how long an entry counts.
	life time.Duration

	mu      sync.Mutex
	entries map[K]*list.Element
	recent  list.List
	weight  int
}

type cacheEntry[K comparable, V any] struct {
	key    K
	value  V
	weight int
	made   time.Time
}

func newCache[K comparable, V any](limit int, life time.Duration) *cache[K, V] {
	return &cache[K, V]{limit: limit, life: life, entries: map[K]*list.Element{}}
}

func (c *cache[K, V]) get(key K) (value V, found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	element := c.entries[key]
	if element == nil {
		return value, false
	}
	entry := element.Value.(cacheEntry[K, V])
	if c.life > 0 && time.Since(entry.made) > c.life {
		c.remove(element)
		return value, false
	}
	c.recent.MoveToFront(element)
	return entry.value, true
}

func (c *cache[K, V]) put(key K, value V, weight int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.entries[key]; old != nil {
		c.remove(old)
	}
	c.entries[key] = c.recent.PushFront(cacheEntry[K, V]{key, value, weight, time.Now()})
	for c.weight += weight; c.weight > c.limit; {
		c.remove(c.recent.Back())
	}
}

func (c *cache[K, V]) remove(element *list.Element) {
	entry := c.recent.Remove(element).(cacheEntry[K, V])
	delete(c.entries, entry.key)
	c.weight -= entry.weight
}
