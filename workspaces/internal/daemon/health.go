package daemon

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

const (
	minRetryDelay = time.Second
	maxRetryDelay = time.Minute
)

// ComputeBackoff returns the delay after failureCount consecutive failures. It doubles each time, less up to a quarter of jitter.
func ComputeBackoff(failureCount int) time.Duration {
	delay := min(minRetryDelay<<min(max(failureCount-1, 0), 10), maxRetryDelay)
	return delay - rand.N(delay/4)
}

// Health is the state of a stream, a sink or the template.
type Health struct {
	Name         string
	Error        string // empty unless the last attempt failed
	FailureCount int64  // since the service started
	LastSuccess  time.Time
	Version      int           // the latest at LastSuccess
	Lag          time.Duration // since a refresh or delivery became due; 0 if none is

	dueSince time.Time
}

// A HealthTable holds Health by name. It is safe for concurrent use.
type HealthTable struct {
	mu      sync.Mutex
	entries map[string]*Health
}

func (t *HealthTable) getEntry(name string) *Health {
	if t.entries == nil {
		t.entries = map[string]*Health{}
	}
	if t.entries[name] == nil {
		t.entries[name] = &Health{Name: name}
	}
	return t.entries[name]
}

// MarkDue starts the lag of name, unless it has started.
func (t *HealthTable) MarkDue(name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if h := t.getEntry(name); h.dueSince.IsZero() {
		h.dueSince = time.Now()
	}
}

// Record stores the result of an attempt, and returns the previous state.
func (t *HealthTable) Record(name string, version int, err error) (previous Health) {
	t.mu.Lock()
	defer t.mu.Unlock()
	h := t.getEntry(name)
	previous = *h
	if err == nil {
		h.Error, h.LastSuccess, h.Version, h.dueSince = "", time.Now(), version, time.Time{}
	} else {
		h.Error, h.FailureCount, h.dueSince = err.Error(), h.FailureCount+1, cmp.Or(h.dueSince, time.Now())
	}
	return previous
}

// Retain removes the entries for which keep returns false.
func (t *HealthTable) Retain(keep func(name string) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.entries, func(name string, _ *Health) bool { return !keep(name) })
}

// List returns every entry, by name.
func (t *HealthTable) List() (list []Health) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(t.entries)) {
		h := *t.entries[name]
		if !h.dueSince.IsZero() {
			h.Lag = time.Since(h.dueSince)
		}
		list = append(list, h)
	}
	return list
}
