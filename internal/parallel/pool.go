package parallel

import "sync"

// A Pool lends slices, so that each task need not allocate its own.
type Pool[T any] struct{ pool sync.Pool }

// Get returns n items of any value.
func (p *Pool[T]) Get(n int) *[]T {
	buf, _ := p.pool.Get().(*[]T)
	if buf == nil || cap(*buf) < n {
		buf = new(make([]T, n+n/4))
	}
	*buf = (*buf)[:n]
	return buf
}

// Put takes back what Get lent.
func (p *Pool[T]) Put(buf *[]T) { p.pool.Put(buf) }
