package exec

import (
	"edk/internal/column"
	"edk/internal/parallel"
	"edk/internal/text"
	"edk/pipeline/logical"
)

// partitioned binds its inputs to the leaves of its body, and executes that.
type partitioned struct {
	*logical.Partitioned

	node *logical.Node
}

func (p partitioned) run(c *Context, inputs []column.BatchStream) column.BatchStream {
	return newCompositeStream(func(emit func(column.BatchStream) bool) (err error) {
		body := *c
		body.partition = map[logical.PartitionSide]column.BatchStream{logical.This: inputs[0]}
		if p.IsSinglePass(p.node) {
			emit(body.Execute(p.Body))
			return nil
		}
		reservation := c.job.Pool.NewReservation()
		defer reservation.Release()
		keys := make([]*column.Batch, len(inputs))
		for i, stream := range inputs {
			if !p.node.Inputs[i].IsRescannable() {
				if stream, err = c.spill.Spool(c.job, keepInputFields(stream, p.node, i), reservation); err != nil {
					return err
				}
			}
			if keys[i], err = p.listPartitions(c, stream); err != nil {
				return err
			}
			body.partition[logical.PartitionSides[i]] = stream
		}
		if len(inputs) == 2 {
			if keys[0], err = p.pairPartitions(&body, keys[0], keys[1]); err != nil {
				return err
			}
		}
		if p.Correlated != nil {
			emit(column.Rechunk(c.job, p.runPerPartition(&body, keys[0])))
			return nil
		}
		body.partition[logical.PartitionKeys] = column.NewStream(keys[0])
		emit(body.Execute(p.Body))
		return nil
	})
}

// listPartitions returns a row, with no fields, for each partition of a stream.
func (p partitioned) listPartitions(c *Context, stream column.BatchStream) (*column.Batch, error) {
	firstRows := parallel.Map(stream, func(b *column.Batch) (*column.Batch, error) {
		values, err := column.Vectors(b.Key[:p.PartitionParts])
		if err != nil {
			return nil, err
		}
		starts := column.Runs(values, b.Len)
		return &column.Batch{Len: len(starts), Key: column.Columns(column.TakeAll(values, starts)...)}, nil
	})
	return column.Collect(c.job, column.Schema{Key: p.node.Inputs[0].Schema.Key[:p.PartitionParts]}, c.deduplicate(firstRows, keepFirst, nil))
}

// pairPartitions applies Unpaired to the partitions that only one input has, and returns those that remain.
func (p partitioned) pairPartitions(body *Context, this, other *column.Batch) (*column.Batch, error) {
	thisRows, otherRows, err := column.Change{Before: this, After: other}.Align()
	if err != nil {
		return nil, err
	}
	rows := make([]int32, len(thisRows))
	for i, row := range thisRows {
		if rows[i] = row; row < 0 {
			rows[i] = int32(this.Len) + otherRows[i]
		}
	}
	all := column.ChainBatches(this, other).Take(rows)
	isPaired := func(i int) bool { return thisRows[i] >= 0 && otherRows[i] >= 0 }
	unpaired := buildSelection(all.Len, func(i int) bool { return !isPaired(i) })
	if len(unpaired) == 0 || p.Unpaired == "empty" {
		return all, nil
	}

	report := newCheckReport(p.Report)
	err = report.addRows(all, unpaired, func(sample *column.Batch) (texts []string, _ error) {
		key, err := column.Vectors(sample.Key)
		for i := 0; i < sample.Len && err == nil; i++ {
			side := logical.This
			if thisRows[unpaired[i]] < 0 {
				side = logical.Other
			}
			texts = append(texts, text.Describe(key, i)+" is only in "+string(side))
		}
		return texts, err
	})
	if err != nil {
		return nil, err
	}
	if p.Unpaired == "error" {
		report.Message = "partitions with no partner"
		return nil, p.Report.Pos.Errorf("%s: %s", body.plan.Owner, report).Hintf("set `unpaired` to drop or empty to go on without them")
	}
	body.reports.Set(report)
	paired := all.Take(buildSelection(all.Len, isPaired))
	return paired, p.keepPartitions(body, paired)
}

// keepPartitions restricts both of the body's inputs to the listed partitions.
func (p partitioned) keepPartitions(body *Context, partitions *column.Batch) error {
	kept, err := column.Vectors(partitions.Key)
	for _, side := range logical.PartitionSides {
		body.partition[side] = mapBatches(body.partition[side], func(b *column.Batch) (*column.Batch, error) {
			values, err := column.Vectors(b.Key[:p.PartitionParts])
			if err != nil {
				return nil, err
			}
			matches := column.Merge(kept, values)
			return b.Take(buildSelection(b.Len, func(row int) bool { return matches[row] >= 0 })), nil
		})
	}
	return err
}
