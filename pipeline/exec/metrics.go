package exec

import (
	"sync/atomic"
	"time"

	"edk/internal/column"
	"edk/internal/memory"
	"edk/internal/parallel"
	"edk/internal/spill"
	"edk/pipeline/logical"
)

// An operatorState is one node's operator and the resources that it has used.
type operatorState struct {
	name  string
	run   operator
	spill *spill.File
	pool  *memory.Pool

	rowCount, nanoseconds atomic.Int64
}

// measure counts a stream's rows, and the time spent producing and running its tasks.
func (s *operatorState) measure(stream column.BatchStream) column.BatchStream {
	addTime := func(start time.Time) { s.nanoseconds.Add(int64(time.Since(start))) }
	return func(yield func(column.Task) bool) {
		start := time.Now()
		for task := range stream {
			addTime(start)
			more := yield(func() (*column.Batch, error) {
				defer addTime(time.Now())
				b, err := task()
				if b != nil {
					s.rowCount.Add(int64(b.Len))
				}
				return b, err
			})
			if start = time.Now(); !more {
				break
			}
		}
		addTime(start)
	}
}

// Analyze executes the whole plan, loads and discards its rows, and returns it with each node's metrics.
func (c *Context) Analyze() (*logical.Plan, error) {
	c.analyze = true
	load := func(b *column.Batch) ([]*column.Vector, error) { return column.Vectors(b.All()) }
	if err := parallel.Each(c.job, parallel.Map(c.Execute(c.plan.Root), load), func([]*column.Vector) error { return nil }); err != nil {
		return nil, err
	}
	analyzed := *c.plan
	var annotate func(*logical.Node) *logical.Node
	annotate = logical.MemoizeShared(func(n *logical.Node) *logical.Node { return c.attachMetrics(n.MapChildren(annotate), n) })
	analyzed.Root = annotate(c.plan.Root)
	return &analyzed, nil
}

// attachMetrics sets the metrics of n in annotated, its copy.
func (c *Context) attachMetrics(annotated, n *logical.Node) *logical.Node {
	if s := c.operators[n]; s != nil { // the body of a Partitioned may never have run
		annotated.Metrics = &logical.Metrics{
			Operator: s.name, Rows: s.rowCount.Load(), Time: time.Duration(s.nanoseconds.Load()),
			PeakMemory: s.pool.Peak(), SpilledBytes: s.spill.Size(),
		}
	}
	return annotated
}
