package exec

import (
	"slices"

	"edk/internal/column"
	"edk/internal/spill"
	"edk/pipeline/logical"
)

// newAsOfJoin returns the join's operator for inputs of any size.
func newAsOfJoin(n *logical.Node, op *logical.AsOfJoin) operator {
	j := &asOfJoin{op, n, newJoinProjection(n, &op.JoinSpec)}
	buffer := inputBuffer{node: n, input: logical.Secondary, fields: n.InputFields(logical.Secondary), rowOverhead: indexOverhead}
	matchFields := logical.ListFields(op.MatchExprs(logical.Primary)...)
	external := j.projection.withLateMaterialization(n, matchFields, buffer.runByGroups(j.runInMemory, j.runSortMerge))
	return withBuildSide(n, &op.JoinSpec, buffer.withSpillFallback(j.runInMemory, external))
}

// runSortMerge is the join for groups of any size. With both inputs in time
// order, each secondary block decides the primary rows that come before its last row.
func (j *asOfJoin) runSortMerge(c *Context, inputs []column.BatchStream) column.BatchStream {
	keyParts := len(j.MatchExprs(logical.Primary))
	readSorted := func(input int) *batchReader {
		return c.newBatchReader(c.sortBy(inputs[input], logical.Ordering{By: j.MatchExprs(input)}))
	}
	return newCompositeStream(func(emit func(column.BatchStream) bool) error {
		reservation, blockSize := spill.ReserveSmallBlock(c.job)
		defer reservation.Release()
		primary, secondary := readSorted(logical.Primary), readSorted(logical.Secondary)
		defer primary.close()
		defer secondary.close()
		var build []*column.Batch
		for {
			next, err := secondary.readBlock(indexOverhead, isAtMost(blockSize))
			if err != nil {
				return err
			}
			build = append(build, next.batches...)
			probe := primary.readRest()
			if !next.isLast {
				probe = primary.readWhile(countRowsBefore(build[len(build)-1], keyParts, false))
			}
			joined := j.runInMemory(c, []column.BatchStream{dropSortKey(probe, keyParts), dropSortKey(column.NewStream(build...), keyParts)})
			if !emit(joined) || next.isLast {
				return nil
			}
			carried, err := loadBoundaryRows(column.ChainBatches(build...), keyParts)
			if err != nil {
				return err
			}
			build = []*column.Batch{carried}
		}
	})
}

// loadBoundaryRows returns the rows of a block that later primary rows can still
// match: the first and last at its last time, and the one before those.
func loadBoundaryRows(block *column.Batch, keyParts int) (*column.Batch, error) {
	first, err := countRowsBefore(block, keyParts, false)(block)
	if err != nil {
		return nil, err
	}
	rows, _, err := block.Take(slices.Compact([]int32{int32(max(first-1, 0)), int32(first), int32(block.Len - 1)})).Load()
	return rows, err
}
