package optimize

import (
	"math"
	"sort"

	"edk/internal/column"
	"edk/internal/expr"
	"edk/pipeline/logical"
)

// A sampleKey identifies a scan, of whose node every rule makes a new copy.
type sampleKey struct {
	stream    string
	predicate *logical.Expr
}

// A sample is a few runs of a scan's rows, and what has been measured on them.
type sample struct {
	runs           []*column.Batch
	fraction       float64 // of the table, that the runs represent
	selectivities  map[*expr.Expr]float64
	distinctCounts map[int]float64
}

// getSample returns nil if the rows of a Scan node cannot be sampled.
func (c *Context) getSample(n *logical.Node) *sample {
	scan, ok := n.Op.(*logical.Scan)
	if !ok || c.SampleScan == nil {
		return nil
	}
	key := sampleKey{scan.Stream, scan.Predicate}
	s, ok := c.samples[key]
	if !ok {
		if runs, fraction := c.SampleScan(n); runs != nil || fraction == 0 {
			s = &sample{runs, fraction, map[*expr.Expr]float64{}, map[int]float64{}}
		}
		c.samples[key] = s
	}
	return s
}

// sampleSelectivity returns the fraction of its input that a Filter keeps, if only filters lie between it and a scan.
func (c *Context) sampleSelectivity(n *logical.Node) (float64, bool) {
	tree, scan := n.Op.(*logical.Filter).Condition.ToTree(), n.Inputs[0]
	for isFilter(scan) {
		scan = scan.Inputs[0]
	}
	s := c.getSample(scan)
	if s == nil || !readsOnlyFields(tree) {
		return 0, false
	}
	selectivity, ok := s.selectivities[tree]
	if !ok {
		if selectivity = s.measureSelectivity(tree); scan == n.Inputs[0] {
			selectivity *= s.fraction
		}
		s.selectivities[tree] = selectivity
	}
	return selectivity, true
}

func isFilter(n *logical.Node) bool {
	_, ok := n.Op.(*logical.Filter)
	return ok
}

// measureSelectivity ignores errors, which the execution reports if it meets them too.
func (s *sample) measureSelectivity(tree *expr.Expr) float64 {
	program, err := expr.NewProgram(tree, 0)
	if err != nil {
		return defaultSelectivity
	}
	matchCount, rowCount := 0.0, 0.0
	for _, run := range s.runs {
		result, err := program.Eval(expr.Frame{Batch: run})
		var matches *column.Vector
		if err == nil {
			matches, err = result.Vector()
		}
		if err != nil {
			return defaultSelectivity
		}
		matchCount, rowCount = matchCount+float64(len(matches.TrueRows())), rowCount+float64(run.Len)
	}
	return max(matchCount, 0.5) / max(rowCount, 1)
}

// sampleDistinctCount estimates the distinct values of a field of a Scan node. Without a sample, that is its row count.
func (c *Context) sampleDistinctCount(n *logical.Node, field int) float64 {
	s, tableRows := c.getSample(n), c.estimateRows(n)
	if s == nil {
		return tableRows
	}
	count, ok := s.distinctCounts[field]
	if !ok {
		count = max(s.measureDistinctCount(field, tableRows), 1)
		s.distinctCounts[field] = count
	}
	return count
}

func (s *sample) measureDistinctCount(field int, tableRows float64) float64 {
	values, rowCount, isClustered := column.NewGroupTable(), 0.0, true
	for _, run := range s.runs {
		parts, err := column.Vectors(run.Fields[field : field+1])
		if err != nil {
			return tableRows
		}
		values.Add(parts, run.Len)
		isSorted, _ := column.Sorted(parts, run.Len)
		rowCount, isClustered = rowCount+float64(run.Len), isClustered && isSorted
	}
	seen := float64(values.Len())
	if rowCount >= tableRows {
		return seen
	} else if isClustered && seen > float64(len(s.runs)) {
		return tableRows * seen / rowCount
	}
	// Of d equally frequent values, the sample is expected to have d × (1 − exp(−rowCount/d)).
	return float64(sort.Search(int(tableRows), func(d int) bool { return -float64(d)*math.Expm1(-rowCount/float64(max(d, 1))) >= seen-0.5 }))
}
