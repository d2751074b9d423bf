package pack

import "sync"

// A Cache holds values derived from blocks, within a byte budget. It keeps two generations: when the newer fills
// half of the budget the older is discarded, and a hit in the older moves the entry to the newer.
// It is safe for concurrent use. A nil Cache holds nothing.
type Cache struct {
	capacity int64

	mu           sync.Mutex
	newer, older map[cacheKey]cacheEntry
	newerBytes   int64
}

// A Form distinguishes the values that are cached for one block.
type Form uint32

type cacheKey struct {
	hash         uint64
	pack, offset uint32
	size         uint32
	form         Form
}

type cacheEntry struct {
	value any
	size  int64
}

// entryOverhead is the size of a cacheKey and a cacheEntry in a map, with the value's header.
const entryOverhead = 160

// NewCache returns an empty cache of capacity bytes.
func NewCache(capacity int64) *Cache {
	return &Cache{capacity: capacity, newer: map[cacheKey]cacheEntry{}}
}

// Accepts reports whether Put would keep a value of that size for ref.
func (c *Cache) Accepts(ref Ref, size int64) bool {
	return c != nil && ref.IsPersistent() && size <= c.capacity/8
}

// Get returns a cached value, or nil.
func (c *Cache) Get(ref Ref, form Form) any {
	if !c.Accepts(ref, 0) {
		return nil
	}
	key := cacheKey{ref.hash, ref.pack, ref.offset, ref.size, form}
	c.mu.Lock()
	defer c.mu.Unlock()
	entry, ok := c.newer[key]
	if !ok {
		if entry, ok = c.older[key]; ok {
			c.insert(key, entry)
		}
	}
	return entry.value
}

// Put caches a value, which occupies size bytes.
func (c *Cache) Put(ref Ref, form Form, value any, size int64) {
	if !c.Accepts(ref, size) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.insert(cacheKey{ref.hash, ref.pack, ref.offset, ref.size, form}, cacheEntry{value, size + entryOverhead})
}

func (c *Cache) insert(key cacheKey, entry cacheEntry) {
	delete(c.older, key)
	c.newerBytes -= c.newer[key].size
	if c.newerBytes+entry.size > c.capacity/2 {
		delete(c.newer, key)
		c.older, c.newer, c.newerBytes = c.newer, map[cacheKey]cacheEntry{}, 0
	}
	c.newer[key] = entry
	c.newerBytes += entry.size
}
