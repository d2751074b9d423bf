package exec

import (
	"cmp"
	"errors"
	"iter"
	"slices"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/internal/spill"
	"edk/pipeline/logical"
)

// SourceKey says how a source's rows get their keys.
type SourceKey struct {
	Owner       string          // the source, for messages
	Key         []*logical.Expr // nil keys rows by position
	Width       int             // the number of fields
	OnDuplicate string          // "first" or "last"; anything else rejects a repeated key
	// Locate names the row at a file position, as file:line. It may be nil.
	Locate func(position int64) string
	// First is the key of the first row of a source that is keyed by position.
	First int64
}

var (
	errOutOfOrder   = errors.New("rows are not in key order")
	errDuplicateKey = errors.New("a key is repeated")
)

// Apply gives use a source's rows keyed, in key order and in chunks. They come
// in file order, with their file positions as keys. Rows that start in key order
// stream through; if a later one is out of order, use's stream fails and use is called again.
func (k SourceKey) Apply(job *parallel.Job, rows column.BatchStream, use func(column.BatchStream) error) error {
	c := NewContext(job, &logical.Plan{Owner: k.Owner}, nil)
	if k.Key == nil {
		return use(column.Rechunk(job, c.keyByPosition(rows, 0, k.First)))
	}
	c.spill, c.locateRow = spill.NewFile(job.TempDir), k.locateRow
	defer c.spill.Close()
	keyed := parallel.Map(c.mapKey(rows, k.Key, moveOldKeyToFields), k.rejectNullKey)
	sortRows := func(stream column.BatchStream, duplicateError func(*column.Batch) error, use func(column.BatchStream) error) error {
		if err := use(c.deduplicate(c.assumeSorted(stream), k.OnDuplicate, duplicateError)); !errors.Is(err, errOutOfOrder) {
			return err
		}
		return use(c.deduplicate(c.spill.Sort(job, stream, len(k.Key), nil), k.OnDuplicate, duplicateError))
	}
	err := sortRows(truncateFields(keyed, k.Width), func(*column.Batch) error { return errDuplicateKey },
		func(sorted column.BatchStream) error { return use(column.Rechunk(job, sorted)) })
	if !errors.Is(err, errDuplicateKey) {
		return err
	}
	// Sorting the file positions too is worth it only now that a message needs them.
	return cmp.Or(sortRows(keyed, k.newDuplicateError, func(sorted column.BatchStream) error {
		return parallel.Each(job, sorted, func(*column.Batch) error { return nil })
	}), err)
}

// Evaluate computes exprs for rows that have their file positions as keys.
func (k SourceKey) Evaluate(job *parallel.Job, exprs []*logical.Expr, rows *column.Batch) ([]*column.Vector, error) {
	c := NewContext(job, &logical.Plan{Owner: k.Owner}, nil)
	c.locateRow = k.locateRow
	return c.EvaluateVectors(exprs, rows)
}

func (k SourceKey) locateRow(positions *column.Column, row int) string {
	v, err := positions.Vector()
	if err != nil || k.Locate == nil {
		return "row " + formatKey([]*column.Column{positions}, row)
	}
	return k.Locate(v.Ints[row])
}

func (k SourceKey) newDuplicateError(pair *column.Batch) error {
	positions := pair.Fields[k.Width]
	return k.Key[0].Source.Pos.Errorf("%s: key %s is repeated, at %s and %s", k.Owner,
		formatKey(pair.Key, 0), k.locateRow(positions, 0), k.locateRow(positions, 1)).
		Hintf("choose a key that is unique, or keep one row with on_duplicate: first or last")
}

func (k SourceKey) rejectNullKey(b *column.Batch) (*column.Batch, error) {
	key, err := column.Vectors(b.Key)
	if err != nil {
		return nil, err
	}
	var nulls column.Bitmap
	for _, v := range key {
		nulls = nulls.Or(v.Nulls)
	}
	for row := range nulls.All() {
		source := k.Key[slices.IndexFunc(key, func(v *column.Vector) bool { return v.IsNull(row) })].Source
		return nil, source.Pos.Errorf("%s: key %s is null at %s", k.Owner, source.Text, k.locateRow(b.Fields[k.Width], row)).
			Hintf("give every row a key, or leave out `key` to key rows by position; a pipeline can then filter them and set an output_key")
	}
	return b, nil
}

// assumeSorted sorts a stream whose first batch is out of order. Any other it
// passes on, and fails with errOutOfOrder if a later row is out of order.
func (c *Context) assumeSorted(stream column.BatchStream) column.BatchStream {
	type checked struct {
		evaluatedBatch

		sorted bool
	}
	checkOrder := func(b *column.Batch) (result checked, err error) {
		if result.evaluatedBatch, err = evaluateKey(b); err == nil {
			result.sorted, _ = column.Sorted(result.values, b.Len)
		}
		return result, err
	}
	return newCompositeStream(func(emit func(column.BatchStream) bool) error {
		next, stop := iter.Pull2(parallel.RunOrdered(c.job, parallel.Map(stream, checkOrder)))
		defer stop()
		var previous checked
		for b, err, ok := next(); ok; b, err, ok = next() {
			switch {
			case err != nil:
				return err
			case b.Len == 0:
				continue
			case previous.Batch == nil && !b.sorted:
				reader := batchReader{pushback: []*column.Batch{b.Batch}, next: func() (*column.Batch, error, bool) {
					b, err, ok := next()
					return b.Batch, err, ok
				}}
				emit(c.spill.Sort(c.job, reader.readRest(), len(b.Key), nil))
				return nil
			case !b.sorted || !b.follows(previous.evaluatedBatch):
				return errOutOfOrder
			case !emit(column.NewStream(b.Batch)):
				return nil
			}
			previous = b
		}
		return nil
	})
}
