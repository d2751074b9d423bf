package exec

import (
	"context"
	"errors"
	"slices"

	"edk/internal/column"
	"edk/internal/memory"
	"edk/internal/parallel"
	"edk/pipeline/logical"
)

// A StartProcess returns the output of a new process that is given rows. The stream is valid for one pass, and its batches have no key.
type StartProcess = func(job *parallel.Job, rows column.BatchStream) column.BatchStream

// Programs is what the Exec nodes of one plan run with.
type Programs struct {
	// Prepare returns the function that starts op's program, for any subset of rows.
	Prepare func(job *parallel.Job, op *logical.Exec, rows column.BatchStream) (StartProcess, error)
	// Caches has the stored results of some nodes, by Exec.Index.
	Caches map[int]*ResultCache
}

type programsKey struct{}

// WithPrograms returns a copy of job under which Exec nodes can run. Under any other job they fail.
func WithPrograms(job *parallel.Job, programs *Programs) *parallel.Job {
	derived := *job
	derived.Context = context.WithValue(job.Context, programsKey{}, programs)
	return &derived
}

// A programRun is one execution of an Exec node.
type programRun struct {
	*Context

	op          *logical.Exec
	node        *logical.Node
	cache       *ResultCache // nil if the node has none
	start       StartProcess
	reservation *memory.Reservation // for spooled rows
}

// newExec returns an operator that spools the program's output before it emits a row. A program
// may buffer all of its input, so the input is then scanned again instead of being kept in memory.
func newExec(n *logical.Node, op *logical.Exec) operator {
	return func(c *Context, inputs []column.BatchStream) column.BatchStream {
		return newCompositeStream(func(emit func(column.BatchStream) bool) error {
			programs, ok := c.job.Value(programsKey{}).(*Programs)
			if !ok {
				return errors.New("internal error: the job has no permission to run an exec stage")
			}
			r := &programRun{Context: c, op: op, node: n, cache: programs.Caches[op.Index], reservation: c.job.Pool.NewReservation()}
			defer r.reservation.Release()
			rows, err := r.run(programs, inputs[0])
			if err == nil {
				emit(rows)
			}
			return err
		})
	}
}

func (r *programRun) run(programs *Programs, rows column.BatchStream) (_ column.BatchStream, err error) {
	if !r.node.Inputs[0].IsRescannable() {
		if rows, err = r.spool(keepInputFields(rows, r.node, 0)); err != nil {
			return nil, err
		}
	}
	sent := mapBatches(rows, func(b *column.Batch) (*column.Batch, error) {
		fields, err := r.evaluateColumns(r.op.InputExprs, b)
		return withFields(b, fields), err
	})
	if r.start, err = programs.Prepare(r.job, r.op, sent); err != nil {
		return nil, err
	}
	computeEntries := r.computeRowEntries
	if r.op.IsStreamScope {
		computeEntries = r.computeStreamEntries
	}
	entries, err := r.recordEntries(sent, computeEntries)
	if err != nil {
		return nil, err
	}
	results := parallel.Map(entries, func(b *column.Batch) (*column.Batch, error) { return withFields(b, r.getOutputFields(b)), nil })
	if r.op.IsStreamScope {
		return results, nil
	}
	return r.zipFields(rows, results), nil
}

func (r *programRun) spool(rows column.BatchStream) (column.BatchStream, error) {
	return r.spill.Spool(r.job, rows, r.reservation)
}

// getOutputFields returns the program's fields of a batch of cache entries.
func (r *programRun) getOutputFields(entries *column.Batch) []*column.Column {
	return slices.Clip(entries.Fields[len(entries.Fields)-len(r.op.Output):])
}
