package logical

import (
	"slices"
	"strconv"

	"edk/internal/aggregate"
)

// IsExtremum reports whether the named aggregate function gives the least or greatest value of its argument.
func IsExtremum(name string) bool {
	return name == "min" || name == "max" || name == "all" || name == "any"
}

// A Selection describes a call whose result is determined by the first row of its group in Order.
type Selection struct {
	Call  int // counted over all outputs
	Order Ordering
}

// ListSelections returns the calls of the aggregate n that are not retractable. ok is false if one of them needs every row.
func (op *Aggregate) ListSelections(n *Node) (selections []Selection, ok bool) {
	index := 0
	for _, output := range op.Outputs {
		for _, call := range output.Calls() {
			if f, err := aggregate.Bind(call.Name, DescribeArguments(call.Args)); err != nil || f.State() == nil {
				order, ok := getSelectionOrder(call.Name, output.Arguments(call), n.Inputs[0])
				if !ok || err != nil || op.Pivot != nil {
					return nil, false
				}
				selections = append(selections, Selection{index, order})
			}
			index++
		}
	}
	return selections, true
}

func getSelectionOrder(name string, args []*Expr, input *Node) (order Ordering, ok bool) {
	skipNulls := func() Ordering {
		byValue := Ordering{}.Append(args[0], false, true)
		return Ordering{byValue.By[:len(byValue.By)-1], byValue.Desc[:len(byValue.By)-1]}
	}
	switch name {
	case "min", "all", "max", "any":
		order = order.Append(args[0], name == "max" || name == "any", true)
	case "argMin", "argMax":
		order = skipNulls().Append(args[1], name == "argMax", true)
	case "first", "last":
		order = skipNulls()
	case "firstValue", "lastValue":
	default:
		return order, false
	}
	return order.AppendKey(input, name == "last" || name == "lastValue"), true
}

// AppendKey returns the ordering by o and then by the key of n, in which no two rows of n are equal.
func (o Ordering) AppendKey(n *Node, desc bool) Ordering {
	key := NewKeyRefs(n.Schema)
	return Ordering{slices.Concat(o.By, key), slices.Concat(o.Desc, slices.Repeat([]bool{desc}, len(key)))}
}

// MarkStateful returns the tree with each aggregate whose state can be stored marked as Stateful, and named
// by its position. The first with only retractable calls has the empty name. Shared nodes stay shared.
func (n *Node) MarkStateful() *Node {
	marked, count, hasUnnamed := map[*Node]*Node{}, 0, false
	var mark func(n *Node) *Node
	mark = func(n *Node) *Node {
		if marked[n] != nil {
			return marked[n]
		}
		result := n.MapChildren(mark)
		if op, ok := n.Op.(*Aggregate); ok && len(n.Inputs) == 1 {
			if selections, ok := op.ListSelections(n); ok {
				stateful := *op
				if stateful.Stateful = true; hasUnnamed || selections != nil || op.PartitionParts > 0 {
					count++
					stateful.StateName = "aggregate" + strconv.Itoa(count)
				} else {
					hasUnnamed = true
				}
				result.Op = &stateful
			}
		}
		marked[n] = result
		return result
	}
	return mark(n)
}

// FindSavedAggregates returns, by name, the Stateful aggregates that see every row of their input
// in one pass of a run, so that the run can save their state.
func (p *Plan) FindSavedAggregates() map[string]*Node {
	found, excluded := map[string]*Node{}, map[string]bool{}
	isVisited := map[*Node]bool{}
	var visit func(n *Node, maySkipGroups, isRepeated bool)
	visit = func(n *Node, maySkipGroups, isRepeated bool) {
		switch op := n.Op.(type) {
		case *Aggregate:
			if op.Stateful {
				if found[op.StateName] != nil || isRepeated || maySkipGroups && len(op.GroupBy) > 0 {
					excluded[op.StateName] = true
				}
				found[op.StateName] = n
			}
		case *Partitioned:
			visit(op.Body, maySkipGroups, isRepeated || !op.IsSinglePass(n))
		case *Shared:
			if isVisited[n] {
				return
			}
			isVisited[n], maySkipGroups = true, p.Lenient
		case *Recursive:
			isRepeated = true
		}
		for _, input := range n.Inputs {
			visit(input, maySkipGroups || p.Lenient && len(n.Inputs) > 1, isRepeated)
		}
	}
	visit(p.Root, false, false)
	for name := range excluded {
		delete(found, name)
	}
	return found
}
