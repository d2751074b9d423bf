package exec

import (
	"slices"
	"sync"
	"sync/atomic"

	"edk/internal/memory"
)

// maxLocalGroups bounds a thread's table. With more groups, merging the tables costs more than sharing one.
const maxLocalGroups = 1 << 19

// The states of localTables, in the order in which it passes through them.
const (
	localTablesPending = iota
	localTablesActive
	localTablesFull
)

// localTables lets each thread aggregate into a table of its own, for an aggregate whose result does not
// depend on the order of its rows. The tables are merged at the end.
type localTables struct {
	aggregate   *hashAggregate
	isAllowed   bool
	reservation *memory.Reservation
	maxBytes    int64 // of one table
	state       atomic.Int32

	mu   sync.Mutex
	idle []*aggregateTable
}

func (a *hashAggregate) newLocalTables(c *Context, budget aggregateBudget) *localTables {
	isOrderSensitive := slices.ContainsFunc(a.calls, func(call aggregateCall) bool { return !call.IsCommutative() })
	for _, key := range a.GroupBy { // equal nested keys can differ in the sign of a zero, and the first is kept
		isOrderSensitive = isOrderSensitive || key.Type.Kind.Nested()
	}
	return &localTables{
		aggregate: a, isAllowed: !isOrderSensitive && !budget.isOrdered, reservation: c.job.Pool.NewReservation(),
		maxBytes: budget.reservation.Limit() / int64(4*c.job.Threads),
	}
}

func (l *localTables) isActive() bool { return l.state.Load() == localTablesActive }

// observe activates the tables if few enough groups are expected, judging by how many of an input's
// groupIDs are among the previousCount groups of earlier inputs. Sorted input never qualifies, so its groups stay in order.
func (l *localTables) observe(groupIDs []int32, previousCount int) {
	if !l.isAllowed || l.state.Load() != localTablesPending || previousCount > maxLocalGroups/4 {
		return
	}
	repeatCount, lastID := 0, int32(max(previousCount-1, min(previousCount, 1))) // a sorted input may continue the last group
	for _, id := range groupIDs {
		if id < lastID {
			repeatCount++
		}
	}
	if repeatCount > 0 && previousCount*len(groupIDs)/repeatCount <= maxLocalGroups*7/8 {
		l.state.Store(localTablesActive)
	}
}

// add aggregates input, and returns what is left for the shared table: nothing, or a table that has grown too large.
func (l *localTables) add(input aggregateInput) aggregateInput {
	t := l.takeTable()
	measure := func() int64 { return t.groups.Size() + t.keyBytes + t.measureAccumulators() }
	previousSize := measure()
	t.add(input)
	if size := measure(); t.groups.Len() > maxLocalGroups || size > l.maxBytes || !l.reservation.TryGrow(size-previousSize) {
		l.state.Store(localTablesFull)
		return t.toInput(input.rowCount)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.idle = append(l.idle, t)
	return aggregateInput{rowCount: input.rowCount}
}

// takeTable prefers the table that was used last, which is likely to be in this core's cache.
func (l *localTables) takeTable() (t *aggregateTable) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.idle) == 0 {
		return l.aggregate.newTable()
	}
	t, l.idle = l.idle[len(l.idle)-1], l.idle[:len(l.idle)-1]
	return t
}
