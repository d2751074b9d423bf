// Package memory divides a byte budget among the operators that buffer rows.
// It allocates nothing: an operator reserves what it holds, and spills when the
// pool refuses.
package memory

import "sync"

// A Pool is a byte budget. It is safe for concurrent use.
type Pool struct {
	mu       *sync.Mutex
	parent   *Pool // nil for the pool that enforces capacity
	capacity int64
	used     int64
	peak     int64
}

// NewPool returns an empty pool of capacity bytes.
func NewPool(capacity int64) *Pool { return &Pool{mu: new(sync.Mutex), capacity: capacity} }

// NewChild returns a pool that shares p's capacity and measures its own peak.
func (p *Pool) NewChild() *Pool { return &Pool{mu: p.mu, parent: p, capacity: p.capacity} }

// Capacity returns the pool's size in bytes.
func (p *Pool) Capacity() int64 { return p.capacity }

// Used returns the bytes that are reserved through p now.
func (p *Pool) Used() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.used
}

// Peak returns the most bytes that were ever reserved through p at once.
func (p *Pool) Peak() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.peak
}

// A Reservation is the bytes that one operator holds. It is safe for concurrent use.
type Reservation struct {
	pool *Pool
	size int64
}

// NewReservation returns a reservation of zero bytes.
func (p *Pool) NewReservation() *Reservation { return &Reservation{pool: p} }

// Limit returns the largest size that TryResize would grant now: half of what
// other reservations leave, so that the next operator always gets some.
func (r *Reservation) Limit() int64 {
	r.pool.mu.Lock()
	defer r.pool.mu.Unlock()
	return r.computeLimit()
}

func (r *Reservation) computeLimit() int64 {
	root := r.pool
	for root.parent != nil {
		root = root.parent
	}
	// Spilling less than this would take more memory for buffers than it frees.
	negligible := root.capacity / 256
	return max((root.capacity-root.used+r.size)/2, negligible)
}

// TryResize sets the size, unless that would grow it past Limit.
func (r *Reservation) TryResize(size int64) bool {
	r.pool.mu.Lock()
	defer r.pool.mu.Unlock()
	return r.tryResize(size)
}

// TryGrow adds to the size, unless that would grow it past Limit.
func (r *Reservation) TryGrow(bytes int64) bool {
	r.pool.mu.Lock()
	defer r.pool.mu.Unlock()
	return r.tryResize(r.size + bytes)
}

func (r *Reservation) tryResize(size int64) bool {
	if size > r.size && size > r.computeLimit() {
		return false
	}
	r.resize(size)
	return true
}

// Resize sets the size whatever the limit, for bytes that cannot be spilled.
func (r *Reservation) Resize(size int64) {
	r.pool.mu.Lock()
	defer r.pool.mu.Unlock()
	r.resize(size)
}

// Release returns all of the reservation's bytes to the pool.
func (r *Reservation) Release() { r.Resize(0) }

func (r *Reservation) resize(size int64) {
	for p := r.pool; p != nil; p = p.parent {
		p.used += size - r.size
		p.peak = max(p.peak, p.used)
	}
	r.size = size
}
