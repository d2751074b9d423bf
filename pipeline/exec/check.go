package exec

import (
	"strconv"
	"strings"
	"unicode"

	"edk/internal/column"
	"edk/internal/expr"
	"edk/internal/parallel"
	"edk/internal/text"
	"edk/pipeline/logical"
)

// A checkOperator passes rows on unchanged, and reports those that match.
type checkOperator struct {
	*logical.Check

	input   *logical.Node
	allowed *column.GroupTable // nil unless the check has AllowedValues
}

func newCheck(n *logical.Node, op *logical.Check) operator {
	check := checkOperator{Check: op, input: n.Inputs[0]}
	if op.AllowedValues != nil {
		check.allowed = indexConstants(op.AllowedValues)
	}
	return check.run
}

// indexConstants gives each of some distinct constants its index as an id.
func indexConstants(constants []*expr.Expr) *column.GroupTable {
	table := column.NewGroupTable()
	for _, value := range listConstants(constants) {
		table.Add([]*column.Vector{value}, 1)
	}
	return table
}

type checkedBatch struct {
	*column.Batch

	matches []int32
}

func (op checkOperator) findMatches(c *Context, b *column.Batch) (checkedBatch, error) {
	v, err := c.evaluateOver(op.input, op.Condition, b)
	switch {
	case err != nil:
		return checkedBatch{}, err
	case op.allowed == nil:
		return checkedBatch{b, v.TrueRows()}, nil
	}
	ids := op.allowed.Find([]*column.Vector{v}, b.Len)
	return checkedBatch{b, buildSelection(b.Len, func(row int) bool { return ids[row] < 0 })}, nil
}

func (op checkOperator) run(c *Context, inputs []column.BatchStream) column.BatchStream {
	check := func(b *column.Batch) (checkedBatch, error) { return op.findMatches(c, b) }
	describe := func(b *column.Batch) ([]string, error) { return op.describeRows(c, b) }
	return newSequentialStream(func(emit func(*column.Batch) bool) error {
		report, isFatal := newCheckReport(op.Report), op.Report.Level == "error"
		for b, inputErr := range parallel.RunOrdered(c.job, mapBatches(inputs[0], check)) {
			if b.Batch == nil {
				return inputErr
			}
			// Later operators never see a row that an error check rejects, so none fails on it first.
			passed := b.Batch
			if isFatal && len(b.matches) > 0 {
				passed = b.Slice(0, int(b.matches[0]))
			}
			if (!isFatal || report.Count == 0) && !emit(passed) {
				return nil
			}
			if err := report.addRows(b.Batch, b.matches, describe); err != nil {
				return err
			}
			if inputErr != nil {
				return inputErr
			}
		}
		if isFatal && report.Count > 0 {
			return op.Report.Pos.Errorf("%s fails a check; %s", c.plan.Owner, report)
		}
		c.reports.Set(report)
		return nil
	})
}

func (op checkOperator) describeRows(c *Context, b *column.Batch) (_ []string, err error) {
	var messages *column.Vector
	switch {
	case op.Message != nil:
		messages, err = c.evaluateOver(op.input, op.Message, b)
	case op.input.Scalar:
		messages, err = b.Fields[0].Vector()
	default:
		messages, err = packStruct(column.StructOf(op.input.Schema.Fields...), b)
	}
	if err != nil {
		return nil, err
	}
	texts := make([]string, b.Len)
	for row := range texts {
		if texts[row] = "null"; !messages.IsNull(row) {
			texts[row] = sanitizeLine(string(text.Append(nil, messages, row)))
		}
		if len(b.Key) > 0 {
			texts[row] = "key " + formatKey(b.Key, row) + ": " + texts[row]
		}
	}
	return texts, nil
}

// sanitizeLine truncates a row's text, and makes it safe to print on a terminal.
func sanitizeLine(s string) string {
	s, _ = text.Clip(s, 500)
	if strings.ContainsFunc(s, unicode.IsControl) {
		return strconv.Quote(s)
	}
	return s
}
