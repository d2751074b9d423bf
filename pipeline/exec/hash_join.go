package exec

import (
	"slices"

	"edk/internal/column"
	"edk/internal/expr"
	"edk/internal/parallel"
	"edk/pipeline/logical"
)

// A hashJoin builds a hash table of its secondary input, and probes it with the primary one.
type hashJoin struct {
	*logical.Join

	node        *logical.Node
	projection  joinProjection
	comparisons []expr.Comparison // those in Condition that a rangeIndex can look up
	// probeCondition is the part of Condition that is tested once for each probe row, and pairCondition the rest.
	probeCondition, pairCondition *logical.Expr
	// dropUnmatched says that a probe row with no match gives no row.
	dropUnmatched bool
}

// A hashJoinProber is a hashJoin with its hash table built.
type hashJoinProber struct {
	*hashJoin

	c      *Context
	table  *joinHashTable
	ranges *rangeIndex // nil unless Condition compares the two sides
}

// A probeBatch is one batch of the primary input, and each row's group in the hash table.
type probeBatch struct {
	*column.Batch

	groups     []int32
	rankLimits [][]int32 // for the range index
}

// rowPairs lists probe rows, in order, beside the build rows that they match. -1 is a missing row.
type rowPairs struct{ probe, build []int32 }

func (j *hashJoin) runInMemory(c *Context, inputs []column.BatchStream) column.BatchStream {
	return column.NewDeferredStream(func() (column.BatchStream, error) {
		p, err := j.newProber(c, inputs[logical.Secondary])
		if err != nil {
			return nil, err
		}
		return p.probeStream(inputs[logical.Primary]), nil
	})
}

func (j *hashJoin) newProber(c *Context, secondary column.BatchStream) (_ *hashJoinProber, err error) {
	p := &hashJoinProber{hashJoin: j, c: c}
	if p.table, _, err = c.buildHashTable(secondary, j.node, &j.JoinSpec); err != nil {
		return nil, err
	}
	if p.ranges = p.newRangeIndex(); p.ranges == nil && (p.pairCondition != nil || !p.TestsExistence()) {
		p.table.sortMembers(c)
	}
	return p, nil
}

func (p *hashJoinProber) probeStream(primary column.BatchStream) column.BatchStream {
	switch {
	case p.TestsExistence():
		return mapBatches(primary, p.filterBatch)
	case p.Many && p.table.starts != nil || p.Kind == logical.OuterJoin:
		return p.joinToMany(primary)
	}
	return mapBatches(primary, p.joinToOne)
}

// maxPairs bounds the candidates that are tested, and the rows that are output, in one batch.
func (p *hashJoinProber) maxPairs() int { return 4 * p.c.job.ChunkRows }

func (p *hashJoinProber) probeBatch(b *column.Batch) (probeBatch, error) {
	keys, err := p.c.EvaluateVectors(p.Keys[logical.Primary], b)
	if err != nil {
		return probeBatch{}, err
	}
	probed := probeBatch{Batch: b, groups: p.table.probe(keys, b.Len)}
	if p.probeCondition != nil {
		frame := expr.Frame{Batch: withFields(b, nil), Records: make([][]*column.Column, 2)}
		frame.Records[p.Side(logical.Primary)] = b.Fields
		holds, err := p.c.evaluateVector(p.probeCondition, frame)
		if err != nil {
			return probeBatch{}, err
		}
		for row := range probed.groups {
			if !holds.True(row) {
				probed.groups[row] = -1
			}
		}
	}
	if p.ranges != nil {
		probed.rankLimits = p.ranges.computeLimits(p, b)
	}
	return probed, nil
}

// appendCandidates appends up to maxCount of the build rows that a probe row may match.
func (p *hashJoinProber) appendCandidates(build []int32, b probeBatch, row int32, maxCount int) []int32 {
	from, to := p.table.getMemberRange(b.groups[row])
	if p.ranges != nil {
		return p.ranges.search(build, from, to, b.rankLimits, row, maxCount)
	}
	for index := from; index < to && index-from < maxCount; index++ {
		build = append(build, p.table.getMember(index))
	}
	return build
}

// findMatches tests up to maxCount candidates for each of the first of rows. It
// stops after about maxPairs, and returns how many of rows it has consumed.
func (p *hashJoinProber) findMatches(b probeBatch, rows []int32, maxCount int) (matches rowPairs, consumed int, _ error) {
	matches = rowPairs{make([]int32, 0, len(rows)), make([]int32, 0, len(rows))}
	for maxPairs := p.maxPairs(); consumed < len(rows) && len(matches.build) < maxPairs; consumed++ {
		matches.build = p.appendCandidates(matches.build, b, rows[consumed], maxCount)
		for len(matches.probe) < len(matches.build) {
			matches.probe = append(matches.probe, rows[consumed])
		}
	}
	if p.pairCondition == nil {
		return matches, consumed, nil
	}
	probe := b.Take(matches.probe)
	frame := expr.Frame{Batch: withFields(probe, nil), Records: make([][]*column.Column, 2)}
	frame.Records[p.Side(logical.Primary)], frame.Records[p.Side(logical.Secondary)] = probe.Fields, p.table.rows.Take(matches.build).Fields
	holds, err := p.c.evaluateVector(p.pairCondition, frame)
	if err != nil {
		return matches, 0, err
	}
	kept := holds.TrueRows()
	return rowPairs{column.Gather(matches.probe, kept), column.Gather(matches.build, kept)}, consumed, nil
}

// applyMatches returns the output of a semi, anti or mark join for b.
func (j *hashJoin) applyMatches(b *column.Batch, hasMatch func(row int) bool) *column.Batch {
	if j.Kind != logical.MarkJoin {
		isSemi := j.Kind == logical.SemiJoin
		return b.Take(buildSelection(b.Len, func(row int) bool { return hasMatch(row) == isSemi }))
	}
	marks := column.New(column.Bool.Type(), b.Len)
	for row := range b.Len {
		marks.AppendBool(hasMatch(row))
	}
	return withFields(b, withItem(b.Fields, len(b.Fields), marks.Column()))
}

// filterBatch is a semi, anti or mark join. One match decides a row, so it tests a few
// candidates for each, and more only for the rows that remain undecided.
func (p *hashJoinProber) filterBatch(batch *column.Batch) (*column.Batch, error) {
	b, err := p.probeBatch(batch)
	if err != nil {
		return nil, err
	}
	if p.pairCondition == nil {
		return p.applyMatches(batch, func(row int) bool { return b.groups[row] >= 0 }), nil
	}
	matched, undecided := make([]bool, b.Len), buildSelection(b.Len, func(row int) bool { return b.groups[row] >= 0 })
	var candidates []int32
	for maxCount := 1; len(undecided) > 0; maxCount *= 16 {
		for rows := undecided; len(rows) > 0; {
			matches, consumed, err := p.findMatches(b, rows, maxCount)
			if err != nil {
				return nil, err
			}
			for _, row := range matches.probe {
				matched[row] = true
			}
			rows = rows[consumed:]
		}
		undecided = slices.DeleteFunc(undecided, func(row int32) bool {
			if !matched[row] {
				candidates = p.appendCandidates(candidates[:0], b, row, maxCount+1)
			}
			return matched[row] || len(candidates) <= maxCount
		})
	}
	return p.applyMatches(batch, func(row int) bool { return matched[row] }), nil
}

// pairRows returns the output pairs for the first of rows, and the rows that remain.
func (p *hashJoinProber) pairRows(b probeBatch, rows []int32) (pairs rowPairs, remaining []int32, _ error) {
	matches, consumed, err := p.findMatches(b, rows, p.table.rows.Len)
	if err != nil {
		return pairs, nil, err
	}
	for i := 1; i < len(matches.probe) && !p.Many; i++ {
		if matches.probe[i-1] == matches.probe[i] {
			return pairs, nil, p.describeAmbiguity(b, int(matches.probe[i]), matches.build[i-1:])
		}
	}
	if p.dropUnmatched {
		return matches, rows[consumed:], nil
	}
	pairs = rowPairs{make([]int32, 0, consumed), make([]int32, 0, consumed)}
	i := 0
	for _, row := range rows[:consumed] {
		if i == len(matches.probe) || matches.probe[i] != row {
			pairs.probe, pairs.build = append(pairs.probe, row), append(pairs.build, -1)
		}
		for ; i < len(matches.probe) && matches.probe[i] == row; i++ {
			pairs.probe, pairs.build = append(pairs.probe, row), append(pairs.build, matches.build[i])
		}
	}
	return pairs, rows[consumed:], nil
}

func (p *hashJoinProber) describeAmbiguity(b probeBatch, row int, build []int32) error {
	detail := ""
	if keys, err := p.c.evaluateColumns(p.Keys[logical.Primary][p.PartitionParts:], b.Batch); err == nil && len(keys) > 0 {
		detail = " for the join value " + formatKey(keys, row)
	}
	buildKey := p.table.rows.Key
	detail += ": those with keys " + formatKey(buildKey, int(build[0])) + " and " + formatKey(buildKey, int(build[1]))
	return p.newAmbiguityError(p.c, formatKey(b.Key, row), detail)
}

func (j *hashJoin) newAmbiguityError(c *Context, key, detail string) error {
	if j.IsRelational {
		return j.Pos.Errorf("%s: more than one row returned by a subquery used as an expression", c.plan.Owner).
			Hintf("aggregate its rows, or keep one with ORDER BY and LIMIT 1")
	}
	sideNames := [2]string{"left", "right"}
	return j.Pos.Errorf("%s: the %s row with key %s matches more than one %s row%s",
		c.plan.Owner, sideNames[j.Side(logical.Primary)], key, sideNames[j.Side(logical.Secondary)], detail).
		Hintf("set `many: true` to get a row for each match, or remove the repeats first with distinct")
}

// joinToOne joins a batch whose rows may have one match at most.
func (p *hashJoinProber) joinToOne(batch *column.Batch) (*column.Batch, error) {
	b, err := p.probeBatch(batch)
	if err != nil {
		return nil, err
	}
	var all rowPairs
	switch groupIsMatch := p.pairCondition == nil && p.table.starts == nil; {
	case groupIsMatch && p.dropUnmatched:
		all.probe = buildSelection(b.Len, func(row int) bool { return b.groups[row] >= 0 })
		all.build = column.Gather(b.groups, all.probe)
	case groupIsMatch:
		all = rowPairs{column.RowRange(0, b.Len), b.groups}
	default:
		for rows := column.RowRange(0, b.Len); len(rows) > 0; {
			var pairs rowPairs
			if pairs, rows, err = p.pairRows(b, rows); err != nil {
				return nil, err
			}
			all = rowPairs{append(all.probe, pairs.probe...), append(all.build, pairs.build...)}
		}
	}
	return p.projectPairs(batch, all)
}

// joinToMany joins rows that may multiply, in batches of bounded size, and ends
// an outer join with the build rows that nothing matched.
func (p *hashJoinProber) joinToMany(primary column.BatchStream) column.BatchStream {
	type progress struct {
		probeBatch

		pairs     rowPairs
		remaining []int32
	}
	start := func(b *column.Batch) (s progress, err error) {
		if s.probeBatch, err = p.probeBatch(b); err == nil {
			s.pairs, s.remaining, err = p.pairRows(s.probeBatch, column.RowRange(0, b.Len))
		}
		return s, err
	}
	return newCompositeStream(func(emit func(column.BatchStream) bool) error {
		matched := make([]bool, p.table.rows.Len+1) // by row plus one, so that -1 has an entry
		for s, err := range parallel.RunOrdered(p.c.job, mapBatches(primary, start)) {
			for ; err == nil; s.pairs, s.remaining, err = p.pairRows(s.probeBatch, s.remaining) {
				for _, row := range s.pairs.build {
					matched[row+1] = true
				}
				if !emit(p.projectInBatches(s.Batch, s.pairs)) {
					return nil
				}
				if len(s.remaining) == 0 {
					break
				}
			}
			if err != nil {
				return err
			}
		}
		if p.Kind == logical.OuterJoin {
			build := buildSelection(p.table.rows.Len, func(row int) bool { return !matched[row+1] })
			emit(p.projectInBatches(column.Empty(p.probeSchema()), rowPairs{slices.Repeat([]int32{-1}, len(build)), build}))
		}
		return nil
	})
}

// probeSchema describes the probe rows, which in a block nested loop join have a row id after their fields.
func (j *hashJoin) probeSchema() column.Schema {
	schema := j.node.Inputs[logical.Primary].Schema
	schema.Fields = withItem(schema.Fields, len(schema.Fields), column.Field{Type: column.Int.Type()})
	return schema
}

// projectInBatches splits pairs evenly, since a single probe row can match the whole build side.
func (p *hashJoinProber) projectInBatches(b *column.Batch, pairs rowPairs) column.BatchStream {
	return func(yield func(column.Task) bool) {
		pairCount := len(pairs.probe)
		batchCount := max(pairCount/p.maxPairs(), min(pairCount, 1))
		for i := range batchCount {
			from, to := i*pairCount/batchCount, (i+1)*pairCount/batchCount
			if !yield(func() (*column.Batch, error) {
				return p.projectPairs(b, rowPairs{pairs.probe[from:to], pairs.build[from:to]})
			}) {
				return
			}
		}
	}
}

func (p *hashJoinProber) projectPairs(b *column.Batch, pairs rowPairs) (*column.Batch, error) {
	return p.projection.project(p.c, [2]*joinedSide{newJoinedSide(b, pairs.probe), newJoinedSide(p.table.rows, pairs.build)})
}
