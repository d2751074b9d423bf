// Package daemon holds the parts of a continuously running workspace that
// build nothing: the write queue, idempotency keys, triggers, health and webhooks.
package daemon

import (
	"context"
	"errors"
	"slices"
	"sync"
)

// The errors of Queue.Push.
var (
	ErrQueueFull = errors.New("the write queue is full")
	ErrStopped   = errors.New("the service has stopped")
)

// A Signal wakes one goroutine. Any number of calls to Notify before a receive count as one.
type Signal chan struct{}

// NewSignal returns a Signal that is not set.
func NewSignal() Signal { return make(Signal, 1) }

// Notify sets the signal, and never blocks.
func (s Signal) Notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// A Queue is a FIFO for one consumer, bounded in items and bytes.
type Queue[T interface{ Size() int64 }] struct {
	maxLength int
	maxBytes  int64
	pushed    Signal

	mu        sync.Mutex
	items     []T
	byteCount int64
	isClosed  bool
}

// NewQueue returns an empty queue. It accepts an item larger than maxBytes only while it is empty.
func NewQueue[T interface{ Size() int64 }](maxLength int, maxBytes int64) *Queue[T] {
	return &Queue[T]{maxLength: maxLength, maxBytes: maxBytes, pushed: NewSignal()}
}

// Push adds an item without blocking.
func (q *Queue[T]) Push(item T) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.isClosed:
		return ErrStopped
	case len(q.items) >= q.maxLength || len(q.items) > 0 && q.byteCount+item.Size() > q.maxBytes:
		return ErrQueueFull
	}
	q.items, q.byteCount = append(q.items, item), q.byteCount+item.Size()
	q.pushed.Notify()
	return nil
}

// Wait blocks until the queue has an item. It returns false once ctx has ended.
func (q *Queue[T]) Wait(ctx context.Context) bool {
	for q.Len() == 0 && ctx.Err() == nil {
		select {
		case <-q.pushed:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// Pop removes the first item, and those after it that keep the total within maxBytes.
func (q *Queue[T]) Pop(maxBytes int64) []T {
	q.mu.Lock()
	defer q.mu.Unlock()
	count, total := 0, int64(0)
	for ; count < len(q.items) && (count == 0 || total+q.items[count].Size() <= maxBytes); count++ {
		total += q.items[count].Size()
	}
	popped := slices.Clone(q.items[:count])
	q.items, q.byteCount = slices.Delete(q.items, 0, count), q.byteCount-total
	return popped
}

// Close makes Push fail, and returns the remaining items.
func (q *Queue[T]) Close() []T {
	q.mu.Lock()
	defer q.mu.Unlock()
	remaining := q.items
	q.items, q.byteCount, q.isClosed = nil, 0, true
	return remaining
}

// Len returns the number of items.
func (q *Queue[T]) Len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.items)
}
