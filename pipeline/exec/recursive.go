package exec

import (
	"fmt"
	"maps"

	"edk/internal/column"
	"edk/internal/memory"
	"edk/internal/parallel"
	"edk/internal/spill"
	"edk/pipeline/logical"
)

// The limits of a recursion, which stop one that has no end.
const (
	maxIterations    = 100_000
	maxRecursiveRows = 100_000_000
)

// A recursion is the state of one execution of a Recursive.
type recursion struct {
	*logical.Recursive

	node        *logical.Node
	c           *Context
	reservation *memory.Reservation // for the iterations' rows and the tables of probers
	rowCount    int
	// probers has the hash tables of the step that are the same in every iteration, or nil for one that does not fit.
	probers map[*hashJoin]*hashJoinProber

	// With Distinct, history has every iteration, and seen their rows for as long as seenReservation can grow.
	history         []column.BatchStream
	seen            *column.GroupTable
	seenReservation *memory.Reservation
}

func newWorkingTable(op *logical.WorkingTable) operator {
	return func(c *Context, _ []column.BatchStream) column.BatchStream {
		return column.NewDeferredStream(func() (column.BatchStream, error) {
			rows, ok := c.workingTables[op.Name]
			if !ok {
				return nil, fmt.Errorf("internal error: the working table of %s was read outside its recursion", op.Name)
			}
			return rows, nil
		})
	}
}

// newRecursive returns the operator. It executes the step itself, once for each iteration.
func newRecursive(n *logical.Node, op *logical.Recursive) operator {
	return func(c *Context, inputs []column.BatchStream) column.BatchStream {
		return column.Rechunk(c.job, newCompositeStream(func(emit func(column.BatchStream) bool) error {
			r := &recursion{
				Recursive: op, node: n, c: c.withoutSharing(), reservation: c.job.Pool.NewReservation(), probers: map[*hashJoin]*hashJoinProber{},
				seen: column.NewGroupTable(), seenReservation: c.job.Pool.NewReservation(),
			}
			defer r.reservation.Release()
			defer r.seenReservation.Release()
			r.c.recursion, r.c.saveState, r.c.workingTables = r, nil, map[string]column.BatchStream{}
			maps.Copy(r.c.workingTables, c.workingTables)
			for iteration, rows := 0, inputs[logical.Anchor]; ; iteration++ {
				previousCount := r.rowCount
				spooled, err := r.spoolIteration(rows, iteration)
				if err != nil || r.rowCount == previousCount || !emit(spooled) {
					return err
				}
				r.c.workingTables[op.Name] = spooled
				rows = r.c.Execute(n.Inputs[logical.RecursiveStep])
			}
		}))
	}
}

// spoolIteration keys and stores the new rows among those of one iteration.
func (r *recursion) spoolIteration(rows column.BatchStream, iteration int) (column.BatchStream, error) {
	if r.Distinct {
		rows = r.dropRepeatedRows(rows)
	}
	numbered := newSequentialStream(func(emit func(*column.Batch) bool) error {
		for b, err := range parallel.RunOrdered(r.c.job, rows) {
			if err != nil {
				return err
			}
			if b.Len > 0 && (iteration > maxIterations || r.rowCount+b.Len > maxRecursiveRows) {
				return r.Pos.Errorf("%s: the recursion of %s exceeds the limit of %d iterations or %d rows", r.c.plan.Owner, r.Name, maxIterations, maxRecursiveRows).
					Hintf("add a condition that ends it, and check the rows for a cycle")
			}
			r.rowCount += b.Len
			if !emit(withKey(b, column.Columns(column.Sequence(int64(r.rowCount-b.Len), b.Len)))) {
				break
			}
		}
		return nil
	})
	spooled, err := r.c.spill.Spool(r.c.job, numbered, r.reservation)
	if r.Distinct {
		r.history = append(r.history, spooled)
	}
	return spooled, err
}

// dropRepeatedRows keeps the first of each set of equal rows, unless an earlier iteration has it.
func (r *recursion) dropRepeatedRows(rows column.BatchStream) column.BatchStream {
	return newCompositeStream(func(emit func(column.BatchStream) bool) error {
		reader, current := r.c.newBatchReader(rows), []*column.Batch(nil)
		defer reader.close()
		for r.seen != nil {
			b, err := reader.read()
			if b == nil {
				return err
			}
			fields, err := column.Vectors(b.Fields)
			if err != nil {
				return err
			}
			_, newRows := r.seen.Add(fields, b.Len)
			if current = append(current, b.Take(newRows)); !emit(column.NewStream(current[len(current)-1])) {
				return nil
			}
			if !r.seenReservation.TryResize(2 * r.seen.Size()) { // twice, for current
				r.seen = nil
				r.seenReservation.Release()
			}
		}
		return r.subtractRows(reader.readRest(), column.ConcatStreams(append(r.history, column.NewStream(current...))...), emit)
	})
}

// subtractRows emits the distinct rows that are not among earlier, through operators that can spill.
func (r *recursion) subtractRows(rows, earlier column.BatchStream, emit func(column.BatchStream) bool) error {
	table, fields := logical.NewWorkingTable(r.Name, r.node.Schema.Fields), logical.NewFieldRefs(r.node.Schema)
	join := &logical.Join{Kind: logical.AntiJoin, JoinSpec: logical.JoinSpec{Keys: [2][]*logical.Expr{fields, fields}, MatchNulls: true}}
	joinNode := &logical.Node{Op: join, Schema: table.Schema, Inputs: []*logical.Node{table, table}}
	distinct := &logical.Distinct{GroupBy: fields}
	spooled, err := r.c.spill.Spool(r.c.job, r.c.keyByPosition(rows, 0, 0), nil)
	if err == nil {
		unseen := newHashJoin(joinNode, join)(r.c, []column.BatchStream{spooled, r.c.keyByPosition(earlier, 0, 0)})
		emit(newDistinct(&logical.Node{Op: distinct, Schema: table.Schema, Inputs: []*logical.Node{joinNode}}, distinct)(r.c, []column.BatchStream{unseen}))
	}
	return err
}

// withTableReuse returns join as it is or, inside a recursion, with its hash table built once for all iterations.
func (j *hashJoin) withTableReuse(buffer inputBuffer, join operator) operator {
	if j.HashPrimary || !j.node.Inputs[logical.Primary].IsCorrelated() || j.node.Inputs[logical.Secondary].IsCorrelated() {
		return join
	}
	return func(c *Context, inputs []column.BatchStream) column.BatchStream {
		r := c.recursion
		if r == nil {
			return join(c, inputs)
		}
		return column.NewDeferredStream(func() (column.BatchStream, error) {
			prober, isKnown := r.probers[j]
			if !isKnown {
				reader, limit := c.newBatchReader(buffer.loadFields(inputs[logical.Secondary])), r.reservation.Limit()
				build, err := reader.readBlock(buffer.rowOverhead, isAtMost(min(limit/4, spill.MaxBytes)))
				reader.close()
				if err == nil && build.isLast && r.reservation.TryGrow(2*build.size) {
					prober, err = j.newProber(c, column.NewStream(build.batches...))
				}
				if err != nil {
					return nil, err
				}
				r.probers[j] = prober
			}
			if prober == nil {
				return join(c, inputs), nil
			}
			return prober.probeStream(inputs[logical.Primary]), nil
		})
	}
}
