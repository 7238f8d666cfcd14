// Package lru is a bounded cache that forgets what was used least recently.
package lru

import (
	"container/list"
	"sync"
)

// Cache maps byte strings to values. It is safe for concurrent use.
type Cache[V any] struct {
	mu      sync.Mutex
	limit   int
	order   list.List
	entries map[string]*list.Element
}

type entry[V any] struct {
	key   string
	value *V
}

// New returns a cache of at most limit values.
func New[V any](limit int) *Cache[V] {
	return &Cache[V]{limit: limit, entries: map[string]*list.Element{}}
}

// Slot returns the place for key's value, which is zero if it is new.
func (c *Cache[V]) Slot(key []byte) *V {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e, ok := c.entries[string(key)]; ok {
		c.order.MoveToFront(e)
		return e.Value.(entry[V]).value
	}
	if len(c.entries) == c.limit {
		delete(c.entries, c.order.Remove(c.order.Back()).(entry[V]).key)
	}
	added := entry[V]{string(key), new(V)}
	c.entries[added.key] = c.order.PushFront(added)
	return added.value
}

// Len returns the number of values.
func (c *Cache[V]) Len() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.entries)
}

// Clear forgets everything.
func (c *Cache[V]) Clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.entries)
	c.order.Init()
}
