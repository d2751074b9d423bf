package logical

import (
	"cmp"
	"slices"

	"edk/internal/column"
	"edk/internal/expr"
)

// The constructors in the relational files derive a node's key from its inputs. Their expressions
// address fields by index and never read the key, so the optimizer may give an input another one.

// NewExpr returns the expression for a tree over a row with no hidden key parts.
func NewExpr(tree *expr.Expr, source Source) *Expr {
	e := &Expr{Type: tree.Type(), KeyPart: -1, Field: -1, Tree: tree, Source: source}
	if field, ok := tree.Field(); ok {
		e.Field, e.Name = field, tree.ColumnName()
	}
	return e
}

// ToTree returns e, which is not a cast, as a tree.
func (e *Expr) ToTree() *expr.Expr {
	switch {
	case e.IsColumnRef():
		return e.ToColumn()
	case e.Tree == nil:
		return expr.NewConstant(column.Nulls(e.Type, 1))
	}
	return e.Tree
}

// ResolveIn returns e over rows of s: a reference to a field gets its name there, and the key part that it equals.
func (e *Expr) ResolveIn(s column.Schema) *Expr {
	if e == nil || e.Field < 0 {
		return e
	}
	ref := NewFieldRef(s, e.Field)
	ref.Source, ref.Tree = e.Source, ref.ToColumn()
	return ref
}

func resolveAll(exprs []*Expr, s column.Schema) []*Expr {
	resolved := slices.Clone(exprs)
	for i, e := range exprs {
		resolved[i] = e.ResolveIn(s)
	}
	return resolved
}

// NewFieldTree returns the tree that reads field index of fields.
func NewFieldTree(fields []column.Field, index int) *expr.Expr {
	return expr.NewColumn(expr.ColumnRef{Kind: expr.FieldColumn, Index: index}, fields[index])
}

// NewBool returns the tree for a constant.
func NewBool(value bool) *expr.Expr {
	v := column.New(column.Bool.Type(), 1)
	v.AppendBool(value)
	return expr.NewConstant(v)
}

// NewProject returns input's rows with the given fields.
func NewProject(input *Node, names []string, exprs []*Expr) *Node {
	schema, exprs := input.Schema, resolveAll(exprs, input.Schema)
	schema.Fields = make([]column.Field, len(exprs))
	for i, e := range exprs {
		schema.Fields[i] = column.Field{Name: names[i], Type: e.Type}
	}
	schema.Key = NameKeyParts(schema.Key, schema.Fields, exprs)
	return &Node{Op: &Project{Exprs: exprs}, Schema: schema, Inputs: []*Node{input}}
}

// SelectFields returns input's rows with the fields at indexes.
func SelectFields(input *Node, indexes []int) *Node {
	if slices.Equal(indexes, listFields(input)) {
		return input
	}
	return NewProject(input, column.Gather(column.Names(input.Schema.Fields), indexes), column.Gather(NewFieldRefs(input.Schema), indexes))
}

// AppendFields returns input's rows with a further field for each of exprs.
func AppendFields(input *Node, names []string, exprs ...*Expr) *Node {
	return NewProject(input, append(column.Names(input.Schema.Fields), names...), append(NewFieldRefs(input.Schema), exprs...))
}

// NameKeyParts names each part of key after a field whose expression is that part, unless another field has the same name.
func NameKeyParts(key, fields []column.Field, exprs []*Expr) []column.Field {
	named, nameCounts := ClearNames(key), countNames(fields)
	for i, e := range exprs {
		if part := e.KeyPart; part >= 0 && nameCounts[fields[i].Name] == 1 && (named[part].Name == "" || fields[i].Name == key[part].Name) {
			named[part].Name = fields[i].Name
		}
	}
	return named
}

func countNames(fields []column.Field) map[string]int {
	counts := make(map[string]int, len(fields))
	for _, field := range fields {
		counts[field.Name]++
	}
	return counts
}

// ClearNames returns key as parts that equal no field.
func ClearNames(key []column.Field) []column.Field {
	cleared := slices.Clone(key)
	for part := range cleared {
		cleared[part].Name = ""
	}
	return cleared
}

// NewSingleRow returns the outputs of a scalar Aggregate as a collection of one row, whose key is 0.
func NewSingleRow(aggregate *Node) *Node {
	fields := aggregate.Schema.Fields[0].Type.Fields
	row := &Node{Op: &Unpack{}, Schema: column.Schema{Fields: fields}, Inputs: []*Node{aggregate}}
	zero := NewExpr(expr.NewConstant(column.OfInts(column.Int, 0)), Source{})
	return &Node{Op: &Repartition{Leading: []*Expr{zero}, SkipSort: true}, Schema: column.PositionalSchema(fields), Inputs: []*Node{row}}
}

// HasAtMostOneRow reports whether n is known to have no second row.
func (n *Node) HasAtMostOneRow() bool {
	switch op := n.Op.(type) {
	case *Filter, *Project, *Assign, *Repartition, *Unpack, *Sort, *Shared:
		return n.Inputs[0].HasAtMostOneRow()
	case *Limit:
		return op.PartitionParts == 0 && op.Count <= 1
	case *Range:
		return op.Count <= 1
	}
	return n.Schema.Plain()
}

// NewDistinctRows returns one of each set of equal rows, keyed by all fields.
func NewDistinctRows(input *Node) *Node {
	key, nameCounts := slices.Clone(input.Schema.Fields), countNames(input.Schema.Fields)
	if len(key) == 0 {
		return &Node{Op: &Limit{Count: 1}, Schema: input.Schema, Inputs: []*Node{input}}
	}
	for i, part := range key {
		if nameCounts[part.Name] > 1 {
			key[i].Name = ""
		}
	}
	return &Node{Op: &Aggregate{GroupBy: NewFieldRefs(input.Schema)}, Schema: column.Schema{Key: key, Fields: input.Schema.Fields}, Inputs: []*Node{input}}
}

// NewUnionAll concatenates inputs, whose fields have equal types. The key is an input's index and then its own
// key. Inputs whose key types differ use different key parts, and leave the others null.
func NewUnionAll(inputs ...*Node) *Node {
	var key []column.Field
	slots := make([][]int, len(inputs)) // for each part of each input's key, its index in key
	for i, input := range inputs {
		next := 0
		for _, part := range input.Schema.Key {
			for next < len(key) && !key[next].Type.Equal(part.Type) {
				next++
			}
			if next == len(key) {
				key = append(key, column.Field{Type: part.Type})
			}
			slots[i], next = append(slots[i], next), next+1
		}
	}
	op := &Union{}
	for i, input := range inputs {
		parts := make([]*Expr, len(key))
		for part, e := range NewKeyRefs(column.Schema{Key: input.Schema.Key}) {
			parts[slots[i][part]] = e
		}
		for slot := range parts {
			parts[slot] = cmp.Or(parts[slot], &Expr{Type: key[slot].Type, KeyPart: -1, Field: -1})
		}
		op.Inputs = append(op.Inputs, UnionInput{Key: parts, Fields: NewFieldRefs(input.Schema)})
	}
	schema := column.Schema{
		Key:    slices.Insert(key, 0, column.Field{Type: column.Int.Type()}),
		Fields: append(slices.Clip(inputs[0].Schema.Fields), column.Field{Type: column.String.Type()}),
	}
	return SelectFields(&Node{Op: op, Schema: schema, Inputs: inputs}, listFields(inputs[0]))
}

// NewIntersect returns the rows that both inputs have: each once or, with all, as often as the input that has fewer.
func NewIntersect(left, right *Node, all bool) *Node { return newSetFilter(SemiJoin, left, right, all) }

// NewExcept returns the rows of left that right lacks: each once or, with all, as often as left has more.
func NewExcept(left, right *Node, all bool) *Node { return newSetFilter(AntiJoin, left, right, all) }

func newSetFilter(kind JoinKind, left, right *Node, all bool) *Node {
	fields := listFields(left)
	if all {
		left, right = numberDuplicates(left), numberDuplicates(right)
	} else {
		left = NewDistinctRows(left)
	}
	row, width := slices.Concat(left.Schema.Fields, right.Schema.Fields), len(left.Schema.Fields)
	equalities := make([]*expr.Expr, width)
	for i := range equalities {
		equalities[i] = expr.NewNotDistinct(NewFieldTree(row, i), NewFieldTree(row, width+i))
	}
	return SelectFields(NewJoin(kind, left, right, NewExpr(expr.And(equalities...), Source{}), Position{}), fields)
}

// numberDuplicates appends each row's number among the rows that equal it.
func numberDuplicates(input *Node) *Node {
	schema, number := input.Schema, NewExpr(expr.NewAggregateCall("rowNumber", column.Int.Type()), Source{})
	schema.Fields = append(slices.Clip(schema.Fields), column.Field{Type: number.Type})
	op := &Window{PartitionBy: NewFieldRefs(input.Schema), Assignments: Assignments{{Field: len(input.Schema.Fields), Expr: number}}}
	return &Node{Op: op, Schema: schema, Inputs: []*Node{input}}
}
