package exec

import (
	"maps"
	"slices"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/pipeline/logical"
)

// runPerPartition is a correlated apply: it executes the body once for each
// partition, since inputs.this and inputs.other mean something else in each.
// Like any stream that expressions read, they are held in memory.
func (p partitioned) runPerPartition(c *Context, partitions *column.Batch) column.BatchStream {
	return newSequentialStream(func(emit func(*column.Batch) bool) error {
		keys, err := column.Vectors(partitions.Key)
		if err != nil {
			return err
		}
		sides := make([]evaluatedBatch, len(p.node.Inputs))
		for i, input := range p.node.Inputs {
			if sides[i].Batch, err = column.Collect(c.job, input.Schema, c.partition[logical.PartitionSides[i]]); err != nil {
				return err
			}
			if sides[i].values, err = column.Vectors(sides[i].Key[:p.PartitionParts]); err != nil {
				return err
			}
		}
		reports := Reports{}
		for index := range partitions.Len {
			one := *c
			one.lookups, one.reports = maps.Clone(c.lookups), Reports{}
			one.partition = map[logical.PartitionSide]column.BatchStream{logical.PartitionKeys: column.NewStream(partitions.Slice(index, index+1))}
			for i, side := range sides {
				p.bindSide(&one, i, side.Slice(column.Search(side.values, keys, index)))
			}
			for b, err := range parallel.RunOrdered(c.job, one.Execute(p.Body)) {
				if err != nil || !emit(b) {
					return err
				}
			}
			reports.extend(one.reports)
		}
		for _, report := range reports {
			c.reports.Set(report)
		}
		return nil
	})
}

// bindSide makes rows, one partition of an input, what both nodes and expressions read in c.
func (p partitioned) bindSide(c *Context, input int, rows *column.Batch) {
	side, schema := logical.PartitionSides[input], p.node.Inputs[input].Schema
	c.partition[side] = column.NewStream(rows)
	if slices.Contains(p.Correlated, side) {
		schema = column.Schema{Key: schema.Key[p.PartitionParts:], Fields: schema.Fields}
		c.lookups[string(side)] = c.newLookup(column.NewTable(schema, withKey(rows, rows.Key[p.PartitionParts:])))
	}
}
