package optimize

import (
	"math"
	"slices"

	"edk/internal/expr"
	"edk/pipeline/logical"
)

// The estimates for what no statistic describes.
const (
	defaultRows        = 1000
	defaultSelectivity = 0.25 // of one conjunct
)

// estimateRows returns the expected row count of n, which is at least 1.
func (c *Context) estimateRows(n *logical.Node) float64 {
	rows, ok := c.rowEstimates[n]
	if !ok {
		rows = min(max(c.computeRows(n), 1), math.MaxInt64)
		c.rowEstimates[n] = rows
	}
	return rows
}

func (c *Context) computeRows(n *logical.Node) (rows float64) {
	switch op := n.Op.(type) {
	case *logical.Scan:
		if rowCount, ok := c.RowCounts[op.Stream]; ok {
			return float64(rowCount)
		}
	case *logical.Range:
		return float64(op.Count)
	case *logical.Filter:
		selectivity, ok := c.sampleSelectivity(n)
		if !ok {
			selectivity = math.Pow(defaultSelectivity, math.Sqrt(float64(len(op.Condition.Conjuncts())))) // conjuncts are often correlated
		}
		return c.estimateRows(n.Inputs[0]) * selectivity
	case *logical.Limit:
		return min(c.estimateRows(n.Inputs[0]), float64(op.Count))
	case *logical.Aggregate:
		return min(c.estimateRows(n.Inputs[0]), c.estimateDomain(n.Inputs[0], op.GroupBy...).valueCount)
	case *logical.Join:
		return c.estimateRows(n.Inputs[logical.Primary]) * c.estimateFanOut(n, op)
	case *logical.Union:
		for _, input := range n.Inputs {
			rows += c.estimateRows(input)
		}
		return rows
	}
	if len(n.Inputs) == 0 {
		return defaultRows
	}
	return c.estimateRows(n.Inputs[0])
}

// estimateFanOut returns the output rows of the join n for each primary row.
func (c *Context) estimateFanOut(n *logical.Node, op *logical.Join) float64 {
	var domains [2]domain
	for input, keys := range op.Keys {
		domains[input] = c.estimateDomain(n.Inputs[input], keys...)
	}
	matches := c.estimateRows(n.Inputs[logical.Secondary]) / unifyDomains(domains[:]...)
	if op.Condition != nil {
		matches *= defaultSelectivity
	}
	switch op.Kind {
	case logical.InnerJoin:
		return matches
	case logical.SemiJoin:
		return min(matches, 1)
	case logical.AntiJoin:
		return max(1-matches, defaultSelectivity)
	case logical.MarkJoin:
		return 1
	}
	return max(matches, 1)
}

// A domain describes the values that some expressions have in their tables, before any filter.
type domain struct {
	valueCount float64
	tableRows  float64
	isKey      bool // the values identify a row of a table
}

// unifyDomains returns the number of values among which a join on equal expressions with those domains matches.
func unifyDomains(domains ...domain) (valueCount float64) {
	hasKey := slices.ContainsFunc(domains, func(d domain) bool { return d.isKey })
	for _, d := range domains {
		if d.isKey || !hasKey { // the others then refer to it
			valueCount = max(valueCount, d.valueCount)
		}
	}
	return valueCount
}

// estimateDomain returns the domain of a tuple of expressions over n.
func (c *Context) estimateDomain(n *logical.Node, exprs ...*logical.Expr) domain {
	return c.estimateFieldsDomain(n, logical.ListFields(exprs...))
}

func (c *Context) estimateFieldsDomain(n *logical.Node, fields []int) domain {
	d := domain{valueCount: 1, tableRows: 1}
	for field := range logical.NewFieldSet(fields).All() {
		part := c.estimateFieldDomain(n, field)
		d.valueCount, d.tableRows = d.valueCount*part.valueCount, max(d.tableRows, part.tableRows)
		d.isKey = len(fields) == 1 && part.isKey
	}
	d.valueCount = min(d.valueCount, d.tableRows)
	d.isKey = d.isKey || len(fields) > 1 && n.IsRescannable() && coversKey(n, fields)
	return d
}

func coversKey(n *logical.Node, fields []int) bool {
	return !slices.ContainsFunc(logical.NewKeyRefs(n.Schema), func(part *logical.Expr) bool { return !slices.Contains(fields, part.Field) })
}

func (c *Context) estimateFieldDomain(n *logical.Node, field int) domain {
	switch op := n.Op.(type) {
	case *logical.Scan:
		rows := c.estimateRows(n)
		if coversKey(n, []int{field}) {
			return domain{rows, rows, true}
		}
		return domain{valueCount: c.sampleDistinctCount(n, field), tableRows: rows}
	case *logical.Project:
		return c.estimateDomain(n.Inputs[0], op.Exprs[field])
	case *logical.Aggregate:
		if !n.Scalar && op.PartitionParts == 0 && field < len(op.GroupBy) {
			return c.estimateDomain(n.Inputs[0], op.GroupBy[field])
		}
	case *logical.Join:
		if !op.TestsExistence() {
			return c.estimateDomain(n.Inputs[op.OutputFields[field].Input], op.OutputFields[field].Expr)
		} else if field < len(n.Inputs[0].Schema.Fields) {
			return c.estimateFieldDomain(n.Inputs[0], field)
		}
	case *logical.Filter, *logical.Shared, *logical.Sort, *logical.Limit, *logical.Distinct, *logical.Window, *logical.Repartition:
		if field < len(n.Inputs[0].Schema.Fields) {
			return c.estimateFieldDomain(n.Inputs[0], field)
		}
	}
	rows := c.estimateRows(n)
	return domain{valueCount: rows, tableRows: rows}
}

// estimatePassRate returns the fraction of the rows of one input of the join n whose keys occur in the other input.
func (c *Context) estimatePassRate(n *logical.Node, spec *logical.JoinSpec, input int) float64 {
	own, other := c.estimateDomain(n.Inputs[input], spec.Keys[input]...), c.estimateDomain(n.Inputs[1-input], spec.Keys[1-input]...)
	return min(c.estimateRows(n.Inputs[1-input]), other.valueCount) / unifyDomains(own, other)
}

// readsOnlyFields reports whether tree can be evaluated on a batch alone.
func readsOnlyFields(tree *expr.Expr) bool {
	return tree.Inputs() == nil && !slices.ContainsFunc(tree.Columns(), func(ref expr.ColumnRef) bool { return ref.Kind != expr.FieldColumn })
}
