package exec

import (
	"math"
	"math/bits"
	"slices"
	"sort"

	"edk/internal/column"
	"edk/internal/expr"
	"edk/pipeline/logical"
)

// A rangeIndex finds the build rows that satisfy the comparisons in a join's
// condition without testing them all. It only narrows the candidates: the
// condition itself still decides.
//
// Each comparison becomes "the build row's rank is below a limit that the probe
// row sets". Rows are ordered by the first rank, under a segment tree of each
// rank's minimum, so a search skips whole subtrees.
type rangeIndex struct {
	bounds    []rangeBound
	members   []int32
	minRanks  [][]int32 // for each bound, a segment tree whose leaves are the members' ranks
	leafCount int
}

type rangeBound struct {
	probe       *expr.Expr
	buildValues column.SortedSearcher
	above       bool // the build value must be above the probe's, not below
	orEqual     bool
	nullIsValue bool // as it is to ==
}

const maxRank = math.MaxInt32

// evaluateOperand evaluates one side of a comparison over rows of input. It returns
// nil if that fails for any row: only the whole condition can tell whether that failure counts.
func (p *hashJoinProber) evaluateOperand(operand *expr.Expr, input int, b *column.Batch) *column.Vector {
	frame := expr.Frame{Batch: &column.Batch{Len: b.Len}, Records: make([][]*column.Column, 2)}
	frame.Records[p.Side(input)] = b.Fields
	result, err := p.c.evaluateTree(operand, frame)
	if err != nil {
		return nil
	}
	v, _ := result.Vector()
	return v
}

func (p *hashJoinProber) newRangeIndex() *rangeIndex {
	if p.table.groupIDs == nil {
		return nil
	}
	index, rowCount := &rangeIndex{}, p.table.rows.Len
	var ranks [][]int64
	for _, comparison := range p.comparisons {
		operands := [2]*expr.Expr{comparison.A, comparison.B}
		v := p.evaluateOperand(operands[p.Side(logical.Secondary)], logical.Secondary, p.table.rows)
		if v == nil {
			continue
		}
		order := column.SortIndices([]*column.Vector{v}, nil, rowCount, p.c.job.Threads)
		bound := rangeBound{
			probe: operands[p.Side(logical.Primary)], buildValues: column.NewSortedSearcher(v.Take(order)),
			orEqual: len(comparison.Op) == 2, nullIsValue: comparison.Op == "==",
		}
		directions := []bool{(comparison.Op[0] == '<') != p.Swapped}
		if comparison.Op == "==" {
			directions = []bool{false, true}
		}
		for _, bound.above = range directions {
			index.bounds, ranks = append(index.bounds, bound), append(ranks, bound.computeRanks(order))
		}
	}
	if ranks == nil {
		return nil
	}
	p.table.sortMembers(p.c, column.OfInts(column.Int, ranks[0]...))
	index.members, index.leafCount = p.table.members, 1<<bits.Len(uint(rowCount-1))
	for _, rank := range ranks {
		tree := slices.Repeat([]int32{maxRank}, 2*index.leafCount)
		for i, row := range index.members {
			tree[index.leafCount+i] = int32(rank[row])
		}
		for i := index.leafCount - 1; i > 0; i-- {
			tree[i] = min(tree[2*i], tree[2*i+1])
		}
		index.minRanks = append(index.minRanks, tree)
	}
	return index
}

func (b rangeBound) computeRanks(order []int32) []int64 {
	ranks := make([]int64, len(order))
	for position, row := range order {
		switch {
		case b.buildValues.IsNull(position) && !b.nullIsValue:
			ranks[row] = maxRank
		case b.above:
			ranks[row] = int64(len(order) - 1 - position)
		default:
			ranks[row] = int64(position)
		}
	}
	return ranks
}

// computeLimits returns, for each bound, the limit that each probe row sets.
func (index *rangeIndex) computeLimits(p *hashJoinProber, probe *column.Batch) [][]int32 {
	limits := make([][]int32, len(index.bounds))
	for i, bound := range index.bounds {
		v, buildCount := p.evaluateOperand(bound.probe, logical.Primary, probe), int32(bound.buildValues.Len)
		if v == nil {
			limits[i] = slices.Repeat([]int32{maxRank}, probe.Len)
			continue
		}
		limits[i] = bound.buildValues.LowerBounds(v, make([]int32, v.Len), slices.Repeat([]int32{buildCount}, v.Len), bound.above != bound.orEqual)
		for row, below := range limits[i] {
			if v.IsNull(row) && !bound.nullIsValue {
				limits[i][row] = 0
			} else if bound.above {
				limits[i][row] = buildCount - below
			}
		}
	}
	return limits
}

// search appends, in key order, up to maxCount of members[from:to] that are within a probe row's limits.
func (index *rangeIndex) search(build []int32, from, to int, limits [][]int32, row int32, maxCount int) []int32 {
	first, firstRanks := len(build), index.minRanks[0][index.leafCount+from:index.leafCount+to]
	to = from + sort.Search(len(firstRanks), func(i int) bool { return firstRanks[i] >= limits[0][row] })
	// Walk back from the end, over the largest subtrees that fit, entering those that may hold a match.
	for end := to; end > from && len(build)-first < maxCount; {
		height := min(bits.TrailingZeros(uint(end)), bits.Len(uint(end-from))-1)
		for ; ; height-- {
			mayMatch := true
			for i, tree := range index.minRanks[1:] {
				mayMatch = mayMatch && tree[(index.leafCount+end-1)>>height] < limits[i+1][row]
			}
			if mayMatch && height == 0 {
				build = append(build, index.members[end-1])
			}
			if !mayMatch || height == 0 {
				break
			}
		}
		end -= 1 << height
	}
	slices.Sort(build[first:])
	return build
}
