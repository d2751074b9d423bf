package expr

import (
	"slices"

	"edk/internal/column"
)

// maxLocals is the maximum nesting depth of loops and bindings, each of which takes a bit of dependencies.
const maxLocals = 48

// A local is the variable of a loop or of cel.bind.
type local struct {
	name               string
	typ                column.Type
	dependencies       dependencies
	inlined            *node // the bound node, if evaluating it at each use is cheaper than storing its value
	includesNullFields bool  // as for a node
}

func (c *compiler) findLocal(name string) *local {
	for _, variable := range slices.Backward(c.locals) {
		if variable.name == name && name != "" {
			return variable
		}
	}
	return nil
}

// declareLocal brings a variable into scope until the returned function is called.
func (c *compiler) declareLocal(name string, t column.Type) (*local, func()) {
	if len(c.locals) == maxLocals {
		c.failf(c.offset, "loops and bindings nest more than %d deep", maxLocals)
	}
	variable := &local{name: name, typ: t, dependencies: dependsOnLocal << min(len(c.locals), maxLocals)}
	c.locals = append(c.locals, variable)
	return variable, func() { c.locals = c.locals[:len(c.locals)-1] }
}

func (c *compiler) readLocal(variable *local) *node {
	if variable.inlined != nil {
		return variable.inlined
	}
	n := c.newNode(variable.typ, variable.dependencies, func(f *frame) value {
		owner, rows := f.findOwner(variable)
		if owner.bindErrors != nil {
			for i := range f.n {
				row := i
				if rows != nil {
					row = int(rows[i])
				}
				if err := owner.bindErrors[row]; err != nil {
					f.failRow(i, err)
				}
			}
		}
		return owner.value.selectRows(rows)
	})
	n.includesNullFields = variable.includesNullFields
	return n
}

// compileBinding computes x once for a body that may use it many times. Where x fails,
// only the rows that go on to use it fail.
func (c *compiler) compileBinding(name string, x *node, build func(x *node) *node) *node {
	variable, end := c.declareLocal(name, x.typ)
	defer end()
	if x.constant != nil || x.dependencies == dependsOnInputs || x.column != nil {
		variable.inlined = x
		return build(x)
	}
	variable.includesNullFields = x.includesNullFields
	body := build(c.readLocal(variable))
	return c.newNode(body.typ, x.dependencies|body.dependencies&^variable.dependencies, func(f *frame) value {
		first, inner := f.newChildFrame(f.n, nil), f.newChildFrame(f.n, nil)
		inner.boundLocal, inner.value = variable, first.eval(x)
		if len(first.rowErrors) > 0 {
			inner.bindErrors = make([]error, f.n)
			for _, failed := range slices.Backward(first.rowErrors) {
				inner.bindErrors[failed.row] = failed.err
			}
		}
		defer inner.propagateErrors(nil)
		return inner.eval(body)
	})
}

const bindFunction = "cel.bind"

// A loopMacro is a function written list.name(x, body), whose bodies are evaluated for each item x.
type loopMacro struct {
	maxBodies int
	build     func(*loop) *node
	variables loopVariables
}

// loopVariables says which variables a macro declares.
type loopVariables uint8

const (
	itemVariable        loopVariables = iota // an item of a list, or a key of a map
	keyAndItemVariable                       // an index and an item, or a key and a value
	optionalKeyVariable                      // either of those
	operandVariable                          // the operand itself, where it is not null
)

func (m *loopMacro) acceptsVariables(hasKey bool) bool {
	return m.variables == optionalKeyVariable || hasKey == (m.variables == keyAndItemVariable)
}

// A loop is a list and expressions over its items.
type loop struct {
	*compiler
	list     *node
	variable *local
	key      *node // the index or key, in a loop with two variables
	bodies   []*node
}

// itemFrame is a frame with a row for every item of every list, so that a loop's body runs once for them all.
type itemFrame struct {
	*frame
	offsets []uint32 // where each list's items start
	nulls   column.Bitmap
}

// compileLoop compiles a loop over operand. It calls compileBodies with the variable in scope, unless operand cannot be iterated.
func (c *compiler) compileLoop(macro *loopMacro, operand *node, keyVariable, variable string, compileBodies func() []*node) *node {
	switch {
	case macro.variables == operandVariable:
		return c.compileBinding(variable, operand, func(x *node) *node { return c.propagateNull(x, compileBodies()[0]) })
	case keyVariable != "":
		return c.compileKeyedLoop(macro, operand, keyVariable, variable, compileBodies)
	}
	l := &loop{compiler: c, list: c.compileKeys(operand)}
	if l.list == nil {
		c.failf(c.offset, "cannot loop over %s", operand.typ).Hintf("it takes a list whose items have one type, or a map")
		return c.newInvalidNode()
	}
	var endScope func()
	l.variable, endScope = c.declareLocal(variable, l.list.typ.Item())
	defer endScope()
	l.bodies = compileBodies()
	return macro.build(l)
}

// getCondition returns the first body, which has to be a bool.
func (l *loop) getCondition() *node {
	body := l.bodies[0]
	if body.kind() != column.Bool && body.kind() != column.Null {
		l.failf(body.offset, "the condition must be a bool, not %s", body.typ)
		body = l.newInvalidNode()
	}
	return l.convert(body, boolType)
}

// newLoopNode returns the loop's node, whose value compute derives from the items.
func (l *loop) newLoopNode(t column.Type, compute func(it *itemFrame) value) *node {
	return l.newNode(t, l.list.dependencies|dependenciesOf(l.bodies...)&^l.variable.dependencies, func(f *frame) value {
		it := f.newItemFrame(f.eval(l.list))
		if it == nil {
			return nullOf(t)
		}
		it.inLoop, it.boundLocal, it.itemOffsets = true, l.variable, it.offsets
		return compute(it)
	})
}

// newItemFrame returns nil if there are more items than the limit allows.
func (f *frame) newItemFrame(list value) *itemFrame {
	it, v := &itemFrame{offsets: make([]uint32, f.n+1)}, list.v
	isContiguous := list.rows == nil && v.Len == f.n && len(v.Nulls) == 0 // the items need no gathering
	if isContiguous {
		for i, end := range v.Offsets[:f.n+1] {
			it.offsets[i] = end - v.Offsets[0]
		}
		f.chargeCost(int(it.offsets[f.n]), valueCost)
	}
	for i := 0; !isContiguous && i < f.n; i++ {
		from, to := 0, 0
		if row := list.at(i); row < 0 {
			it.nulls.Set(i)
		} else if from, to = v.Range(row); !f.chargeCost(to-from, valueCost) {
			break
		}
		it.offsets[i+1] = it.offsets[i] + uint32(to-from)
	}
	if f.err != nil {
		return nil
	}
	// An item's owner is the number of lists that end before it.
	n := int(it.offsets[f.n])
	owners := make([]int32, n+1)
	for _, end := range it.offsets[1:] {
		owners[end]++
	}
	ended := int32(0)
	for j, count := range owners {
		ended += count
		owners[j] = ended
	}
	if it.frame = f.newChildFrame(n, owners[:n]); isContiguous {
		it.value = value{v: v.Children[0].Slice(int(v.Offsets[0]), int(v.Offsets[f.n]))}
		return it
	}
	it.value = value{v.Children[0], make([]int32, n)}
	for i := range f.n {
		if start, end := it.offsets[i], it.offsets[i+1]; start < end {
			first := v.Offsets[list.at(i)]
			for j := start; j < end; j++ {
				it.value.rows[j] = int32(first + j - start)
			}
		}
	}
	return it
}

// evalAll computes a body for every item.
func (it *itemFrame) evalAll(body *node) *column.Vector {
	if it.n == 0 {
		return column.New(body.typ, 0)
	}
	return it.gatherBroadcast(it.evalOrNull(body), it.n)
}

// newQuantifier returns the macro all, exists or exists_one. decide maps a list's counts of
// true, false and null items to its result. If suppressesErrors is set,
// a result that is not null suppresses the errors of that list's items.
//
//go:noinline
func newQuantifier(decide func(trueCount, falseCount, nullCount int) (outcome, known bool), suppressesErrors bool) *loopMacro {
	return &loopMacro{maxBodies: 1, variables: optionalKeyVariable, build: func(l *loop) *node {
		condition := l.getCondition()
		return l.newLoopNode(boolType, func(it *itemFrame) value {
			tests, out := it.evalAll(condition), column.New(boolType, it.parent.n)
			for i := range it.parent.n {
				from, to := int(it.offsets[i]), int(it.offsets[i+1])
				trueCount, nullCount := 0, 0
				for j := from; j < to; j++ {
					null := toBit(tests.IsNull(j))
					trueCount, nullCount = trueCount+int(tests.Ints[j]&1&^null), nullCount+int(null)
				}
				if outcome, known := decide(trueCount, to-from-trueCount-nullCount, nullCount); known && !it.nulls.Has(i) {
					out.AppendBool(outcome)
				} else {
					out.AppendNull()
				}
			}
			it.propagateErrors(func(row int) bool { return suppressesErrors && !out.IsNull(row) })
			return value{v: out}
		})
	}}
}

// transform keeps the items that pass a condition, if there is one, and gives the result for each.
func (l *loop) transform(condition, result *node) *node {
	t := column.ListOf(result.typ)
	return l.newLoopNode(t, func(it *itemFrame) value {
		defer it.propagateErrors(nil)
		if condition == nil {
			return it.newLists(t, it.offsets, it.evalAll(result))
		}
		tests, offsets := it.evalAll(condition), make([]uint32, len(it.offsets))
		kept, count := make([]int32, it.n), 0
		for i := range it.parent.n {
			for j := it.offsets[i]; j < it.offsets[i+1]; j++ {
				kept[count] = int32(j) // no branch to mispredict
				count += int(toBit(tests.Ints[j] != 0) &^ toBit(tests.IsNull(int(j))))
			}
			offsets[i+1] = uint32(count)
		}
		kept = kept[:count]
		if len(kept) == 0 {
			return it.newLists(t, offsets, column.New(result.typ, 0))
		}
		return it.newLists(t, offsets, it.gatherBroadcast(it.evalSelected(result, kept), len(kept)))
	})
}

func (it *itemFrame) newLists(t column.Type, offsets []uint32, child *column.Vector) value {
	return value{v: &column.Vector{Type: t, Len: it.parent.n, Nulls: it.nulls, Offsets: offsets, Children: []*column.Vector{child}}}
}

func (l *loop) mapItems() *node {
	if len(l.bodies) == 1 {
		return l.transform(nil, l.bodies[0])
	}
	return l.transform(l.getCondition(), l.bodies[1])
}

func (l *loop) filter() *node { return l.transform(l.getCondition(), l.readLocal(l.variable)) }

func (l *loop) sortBy() *node {
	return l.newLoopNode(l.list.typ, func(it *itemFrame) value {
		defer it.propagateErrors(nil)
		keys, order := it.evalAll(l.bodies[0]), make([]int32, 0, it.n)
		for i := range it.parent.n {
			if from, to := int(it.offsets[i]), int(it.offsets[i+1]); it.chargeSortCost(keys, from, to) {
				order = appendSorted(order, keys, from, to)
			} else {
				return nullOf(l.list.typ)
			}
		}
		return it.newLists(l.list.typ, it.offsets, it.gather(it.value.selectRows(order)))
	})
}

func loopFunctions() []*function {
	one := newQuantifier(func(trueCount, _, _ int) (bool, bool) { return trueCount == 1, true }, false)
	return []*function{
		defineLoop("list.all([i, ]x, condition)", "Whether the condition holds for every item, joined as by `&&`.", `[1, 2].all(x, x > 0)`, `true`,
			newQuantifier(func(_, falseCount, nullCount int) (bool, bool) {
				return falseCount == 0, falseCount > 0 || nullCount == 0
			}, true)),
		defineLoop("list.exists([i, ]x, condition)", "Whether it holds for some item, joined as by `||`.", `[1, null].exists(x, x > 5)`, `null`,
			newQuantifier(func(trueCount, _, nullCount int) (bool, bool) { return trueCount > 0, trueCount > 0 || nullCount == 0 }, true)),
		defineLoop("list.exists_one([i, ]x, condition)", "Whether it holds for exactly one item.", `[1, 2].exists_one(x, x > 1)`, `true`, one),
		defineLoop("list.existsOne([i, ]x, condition)", "The same as `exists_one`.", `[1, 2].existsOne(x, x > 0)`, `false`, one),
		defineLoop("list.filter(x, condition)", "The items for which it holds.", `[1, null, 3].filter(x, x > 1)`, `[3]`, &loopMacro{1, (*loop).filter, itemVariable}),
		defineLoop("list.map(x[, condition], result)", "The result for each item, or for each that passes.", `[1, 2].map(x, x * 10)`, `[10,20]`, &loopMacro{2, (*loop).mapItems, itemVariable}),
		defineLoop("list.sortBy(x, key)", "The items in the order of their keys; ties keep their places.", `["ccc", "a"].sortBy(s, size(s))`, `["a","ccc"]`, &loopMacro{1, (*loop).sortBy, itemVariable}),
		defineLoop("list.transformList(i, x[, condition], result)", "As `map`, with each index and item of a list, or each key and value of a map.", `[5, 7].transformList(i, x, i * x)`, `[0,7]`,
			&loopMacro{2, (*loop).mapItems, keyAndItemVariable}),
		defineLoop("m.transformMap(k, v[, condition], result)", "A map from each key, or index, to the result.", `{"a": 1}.transformMap(k, v, v + 1)`, `{"a":2}`,
			&loopMacro{2, (*loop).mapValues, keyAndItemVariable}),
		defineLoop("m.transformMapEntry(k, v[, condition], entries)", "The maps that `entries` gives, as one. A repeated key fails.", `{"a": "b"}.transformMapEntry(k, v, {v: k})`, `{"b":"a"}`,
			&loopMacro{2, (*loop).mapEntries, keyAndItemVariable}),
		defineFunction("cel.bind(name, value, body)", "The body, with a name for a value that is computed once.", `cel.bind(n, 2 + 3, n * n)`, `25`),
	}
}
