package parquet

import (
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go/deprecated"
	pq "github.com/parquet-go/parquet-go/format"

	"edk/internal/column"
	"edk/source/format"
	"edk/source/infer"
	"edk/source/internal/typeconv"
)

const maxDepth = 2*format.MaxDepth + 1 // of schema elements; a list takes two

// A node is a field, or a part of one, and where it stands in the levels of the leaves below it.
type node struct {
	column.Field

	children []*node
	// A leaf's entry begins a row of this node's vector if it is defined at least to
	// slot.def and repeats at most at slot.rep. That row is null unless defined to def.
	slot level
	def  int32

	leaf *leaf // the first one below, or the node's own
}

type level struct{ def, rep int32 }

// A leaf is a column of the file.
type leaf struct {
	*pq.SchemaElement

	index    int
	path     []string
	max      level
	nested   bool // its levels say more than which rows are null
	unsigned bool // 64 bits, so its type depends on its values
	node     *node
	convert  conversion
}

// A schema is the file's elements as a tree.
type schema struct {
	root   *node
	leaves []*leaf
	rest   []pq.SchemaElement
}

// An element is a schema element with its children.
type element struct {
	*pq.SchemaElement

	path     []string
	children []*element
}

func parseSchema(elements []pq.SchemaElement) (*schema, error) {
	s := &schema{rest: elements}
	root, err := s.parseElement(nil, 0)
	if err != nil {
		return nil, err
	}
	if len(elements) > 3*infer.MaxFields {
		return nil, fmt.Errorf("the file has more than the limit of %d fields", infer.MaxFields)
	}
	if len(root.children) == 0 {
		return nil, errors.New("the file has no fields")
	}
	if s.root, err = s.groupOf(root, level{}, level{}); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *schema) parseElement(parent []string, depth int) (*element, error) {
	if len(s.rest) == 0 {
		return nil, newCorruptionError("its schema ends early")
	}
	if depth > maxDepth {
		return nil, fmt.Errorf("field %q is nested more than %d deep", parent[0], format.MaxDepth)
	}
	e := &element{SchemaElement: &s.rest[0]}
	if s.rest = s.rest[1:]; depth > 0 {
		e.path = append(parent[:len(parent):len(parent)], e.Name)
	}
	for range e.NumChildren.V {
		child, err := s.parseElement(e.path, depth+1)
		if err != nil {
			return nil, err
		}
		e.children = append(e.children, child)
	}
	return e, nil
}

func (e *element) repeated() bool { return e.RepetitionType.V == pq.Repeated }

// buildField reads an element whose parent is defined at the given level, in rows that begin at slot.
func (s *schema) buildField(e *element, at, slot level) (n *node, err error) {
	if e.RepetitionType.V == pq.Optional {
		at.def++
	}
	if e.repeated() {
		n, err = s.listOf(e, at, s.buildValue)
	} else {
		n, err = s.buildValue(e, at, slot)
	}
	if err != nil {
		return nil, err
	}
	n.Name, n.slot = e.Name, slot
	return n, nil
}

// buildValue reads an element without regard to its repetition.
func (s *schema) buildValue(e *element, at, slot level) (n *node, err error) {
	var inner *element
	if len(e.children) == 1 && e.children[0].repeated() {
		inner = e.children[0]
	}
	switch logical := logicalType(e.SchemaElement); {
	case len(e.children) == 0:
		n, err = s.leafOf(e, at)
	case inner != nil && isLogicalType[*pq.MapType](logical) && len(inner.children) == 2:
		n, err = s.mapOf(inner, at)
	case inner != nil && (isLogicalType[*pq.ListType](logical) || isLogicalType[*pq.MapType](logical)):
		// Older writers left out the group that wraps each item.
		if len(inner.children) != 1 || inner.Name == "array" || inner.Name == e.Name+"_tuple" || inner.children[0].repeated() {
			n, err = s.listOf(inner, at, s.buildValue)
		} else {
			n, err = s.listOf(inner.children[0], at, s.buildField)
		}
	default:
		n, err = s.groupOf(e, at, slot)
	}
	if err != nil {
		return nil, err
	}
	n.slot = slot
	return n, nil
}

func (s *schema) listOf(item *element, at level, read func(e *element, at, slot level) (*node, error)) (*node, error) {
	inside := level{at.def + 1, at.rep + 1}
	child, err := read(item, inside, inside)
	if err != nil {
		return nil, err
	}
	child.Name = "item"
	return newParentNode(column.List, at, child), nil
}

func (s *schema) mapOf(entry *element, at level) (*node, error) {
	inside := level{at.def + 1, at.rep + 1}
	pair, err := s.groupOf(entry, inside, inside)
	if err != nil {
		return nil, err
	}
	pair.children[0].Name, pair.children[1].Name = "key", "value"
	return newParentNode(column.Map, at, pair.children...), nil
}

func (s *schema) groupOf(e *element, at, slot level) (*node, error) {
	children, names := make([]*node, len(e.children)), make([]column.Field, len(e.children))
	for i, child := range e.children {
		var err error
		if children[i], err = s.buildField(child, at, slot); err != nil {
			return nil, err
		}
		names[i].Name = child.Name
	}
	return newParentNode(column.Struct, at, children...), typeconv.CheckDistinctNames(names)
}

func newParentNode(kind column.Kind, at level, children ...*node) *node {
	return &node{Field: column.Field{Type: kind.Type()}, def: at.def, children: children, leaf: children[0].leaf}
}

func (s *schema) leafOf(e *element, at level) (*node, error) {
	l := &leaf{SchemaElement: e.SchemaElement, index: len(s.leaves), path: e.path, max: at, nested: len(e.path) > 1 || at.rep > 0}
	l.node = &node{def: at.def, leaf: l}
	s.leaves = append(s.leaves, l)
	if err := l.chooseType(); err != nil {
		return nil, typeconv.WrapRowError(0, e.path[0], err)
	}
	return l.node, nil
}

// resolveType gives each nested node its full type, once the leaves' types are final.
func (n *node) resolveType() column.Field {
	for _, child := range n.children {
		n.Type.Fields = append(n.Type.Fields, child.resolveType())
	}
	return n.Field
}

func isLogicalType[T pq.LogicalTypeValue](logical pq.LogicalTypeValue) bool {
	_, ok := logical.(T)
	return ok
}

// logicalType reads an element's annotation in either its present or its older form.
func logicalType(e *pq.SchemaElement) pq.LogicalTypeValue {
	if e.LogicalType.Value != nil || !e.ConvertedType.Valid {
		return e.LogicalType.Value
	}
	millis, micros := pq.TimeUnit{Value: &pq.MilliSeconds{}}, pq.TimeUnit{Value: &pq.MicroSeconds{}}
	switch e.ConvertedType.V {
	case deprecated.UTF8, deprecated.Enum, deprecated.Json:
		return &pq.StringType{}
	case deprecated.Map, deprecated.MapKeyValue:
		return &pq.MapType{}
	case deprecated.List:
		return &pq.ListType{}
	case deprecated.Decimal:
		return &pq.DecimalType{Scale: e.Scale.V}
	case deprecated.Date:
		return &pq.DateType{}
	case deprecated.TimeMillis:
		return &pq.TimeType{Unit: millis}
	case deprecated.TimeMicros:
		return &pq.TimeType{Unit: micros}
	case deprecated.TimestampMillis:
		return &pq.TimestampType{Unit: millis}
	case deprecated.TimestampMicros:
		return &pq.TimestampType{Unit: micros}
	case deprecated.Uint8, deprecated.Uint16, deprecated.Uint32, deprecated.Uint64:
		return &pq.IntType{}
	default:
		return nil
	}
}
