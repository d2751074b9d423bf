package exec

import (
	"slices"

	"edk/internal/column"
	"edk/internal/parallel"
)

// An operator that spills sends only the fields that it reads through its sorts,
// and then rescans its input for the rest, whose stored blocks stay shared.

// appendRowIDs adds a last field that numbers the rows.
func (c *Context) appendRowIDs(stream column.BatchStream) column.BatchStream {
	return c.mapWithPositions(stream, 0, 0, func(b *column.Batch, positions []int64) *column.Batch {
		return withFields(b, withItem(b.Fields, len(b.Fields), column.OfInts(column.Int, positions...).Column()))
	})
}

// dropRowIDs drops the rows whose numbers are in ids.
func (c *Context) dropRowIDs(stream column.BatchStream, ids column.Bitmap) column.BatchStream {
	return c.mapWithPositions(stream, 0, 0, func(b *column.Batch, positions []int64) *column.Batch {
		return b.Take(buildSelection(b.Len, func(row int) bool { return !ids.Has(int(positions[row])) }))
	})
}

// applyByRowID maps each batch of the first input by apply, given which of its rows choose
// returns, in any order. choose sees only the given ones of its width fields.
func applyByRowID(width int, fields column.Bitmap, choose operator, apply func(b *column.Batch, isChosen func(row int) bool) *column.Batch) operator {
	return func(c *Context, inputs []column.BatchStream) column.BatchStream {
		return column.NewDeferredStream(func() (column.BatchStream, error) {
			var chosen column.Bitmap
			numbered := c.appendRowIDs(keepFields(inputs[0], width, fields))
			err := parallel.Each(c.job, choose(c, withItem(inputs, 0, numbered)), func(b *column.Batch) error {
				ids, err := b.Fields[width].Vector()
				for row := 0; err == nil && row < b.Len; row++ {
					chosen.Set(int(ids.Ints[row]))
				}
				return err
			})
			return c.mapWithPositions(inputs[0], 0, 0, func(b *column.Batch, positions []int64) *column.Batch {
				return apply(b, func(row int) bool { return chosen.Has(int(positions[row])) })
			}), err
		})
	}
}

// fieldSources gives, for each output field, the input field that it passes on, or computedField.
type fieldSources []int

const computedField = -1

// sortComputedFields puts results back in key order, with only the fields that are computed.
func (c *Context) sortComputedFields(results column.BatchStream, sources fieldSources, keyParts int) column.BatchStream {
	var computed column.Bitmap
	for field, source := range sources {
		if source == computedField {
			computed.Set(field)
		}
	}
	return c.spill.Sort(c.job, keepFields(results, len(sources), computed), keyParts, nil)
}

// mergeComputedFields returns results, which have the keys of some of input's
// rows, with each field that is not computed taken from the same row of input.
func (c *Context) mergeComputedFields(input, results column.BatchStream, sources fieldSources) column.BatchStream {
	return newCompositeStream(func(emit func(column.BatchStream) bool) error {
		reader := c.newBatchReader(results)
		defer reader.close()
		for b, err := range parallel.RunOrdered(c.job, parallel.Map(input, evaluateKey)) {
			if err != nil {
				return err
			}
			if b.Len == 0 {
				continue
			}
			var parts []*column.Batch
			for task := range reader.readWhile(countRowsBefore(b.Batch, len(b.Key), true)) {
				part, err := task()
				if err != nil {
					return err
				}
				parts = append(parts, part)
			}
			merge := func(result *column.Batch) (*column.Batch, error) { return mergeBatch(b, result, sources) }
			if parts != nil && !emit(parallel.Map(column.NewStream(column.ChainBatches(parts...)), merge)) {
				return nil
			}
		}
		_, err := reader.read() // with no input rows nothing has run results yet, and its other input may fail
		return err
	})
}

func mergeBatch(input evaluatedBatch, result *column.Batch, sources fieldSources) (*column.Batch, error) {
	b := input.Batch
	if result.Len < b.Len {
		key, err := column.Vectors(result.Key)
		if err != nil {
			return nil, err
		}
		b = b.Take(column.Merge(input.values, key))
	}
	fields := slices.Clone(result.Fields)
	for field, source := range sources {
		if source != computedField {
			fields[field] = b.Fields[source]
		}
	}
	return withFields(b, fields), nil
}
