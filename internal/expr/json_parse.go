package expr

import (
	"fmt"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/internal/text"
)

func compileParseJSON(c *call) *node {
	typeText, ok := c.args[1].constantString()
	if !ok {
		c.failf(c.args[1].offset, "the type of parseJson must be a constant string").Hintf(`for example "list<int>" or "struct<a:int,b:date>"`)
		return c.newInvalidNode()
	}
	t, err := text.ParseType(typeText, diag.Pos{})
	if err != nil {
		c.report(c.args[1].offset, err)
		return c.newInvalidNode()
	}
	zones := getArgumentCodec[*zone](c, 2)
	return c.applyKernel(t, func(k *kernelContext, args []*column.Vector) {
		parser, root, getZone := &jsonParser{kernel: k}, newJSONBuilder(k.out), newRowReader(k, zones, args[1])
		for row := range k.width {
			if k.seekRow(row) {
				parser.zone = getZone()
			}
			if !k.seekRow(row) {
				k.out.AppendNull()
				continue
			}
			s := args[0].Str(k.operandRow(args[0]))
			parser.startDocument(s)
			parser.finishDocument(k, s, parser.parseValue(root))
		}
		root.sortMaps()
		k.nulls = k.nulls.Or(k.out.Nulls)
	}, c.args[0], c.args[2])
}

// A jsonBuilder builds one vector of the result of parseJson.
type jsonBuilder struct {
	*column.Vector

	children     []*jsonBuilder
	fieldIndexes map[string]int
	entryOrder   []int32 // of a map: the rows of its children in key order
	rowCost      int
}

func newJSONBuilder(v *column.Vector) *jsonBuilder {
	b := &jsonBuilder{Vector: v, fieldIndexes: map[string]int{}, rowCost: valueCost * typeSize(v.Type)}
	for i, child := range v.Children {
		b.children, b.fieldIndexes[v.Type.Fields[i].Name] = append(b.children, newJSONBuilder(child)), i
	}
	return b
}

func (b *jsonBuilder) sortMaps() {
	for _, child := range b.children {
		child.sortMaps()
	}
	if len(b.entryOrder) > 0 {
		b.Children = column.TakeAll(b.Children, b.entryOrder)
	}
}

// A jsonParser reads documents into jsonBuilders.
type jsonParser struct {
	jsonReader

	kernel *kernelContext
	zone   *zone
}

// parseValue appends exactly one row to b, even if it fails.
func (p *jsonParser) parseValue(b *jsonBuilder) (err error) {
	switch opening, kind := p.Peek(), b.Type.Kind; {
	case !p.kernel.chargeCost(1, b.rowCost):
		b.AppendNull()
		return p.kernel.err
	case opening == '[' && kind == column.List:
		err = p.ForEachItem(func([]byte) error { return p.parseValue(b.children[0]) })
	case opening == '{' && kind == column.Struct:
		err = p.parseFields(b)
	case opening == '{' && kind == column.Map:
		err = p.parseEntries(b)
	default:
		contents, isNull, err := p.readText()
		if err != nil || isNull {
			b.AppendNull()
			return err
		}
		return p.appendScalar(b.Vector, contents)
	}
	b.EndNested()
	return err
}

// appendScalar appends s as v's type, or a null if that fails.
func (p *jsonParser) appendScalar(v *column.Vector, s []byte) (err error) {
	switch {
	case v.Type.Kind.Nested():
		err = text.NotA(s, v.Type)
	case v.Type.Kind != column.Timestamp:
		err = text.Parse(v, s)
	default:
		err = p.appendTimestamp(v, s)
	}
	if err != nil {
		v.AppendNull()
	}
	return err
}

func (p *jsonParser) appendTimestamp(v *column.Vector, s []byte) error {
	moment, ok := text.ParseMoment(s)
	if !ok {
		return text.NotA(s, v.Type)
	}
	micros, nanos, err := moment.Resolve(p.zone.Location, text.Reject)
	if err == nil {
		v.AppendTime(micros, nanos)
	}
	return err
}

func (p *jsonParser) parseFields(b *jsonBuilder) error {
	err := p.ForEachItem(func(name []byte) error {
		i, ok := b.fieldIndexes[string(name)]
		switch {
		case !ok:
			return p.SkipValue()
		case b.children[i].Len > b.Len:
			return fmt.Errorf("the name %s is repeated in one object", text.Quote(name))
		}
		return p.parseValue(b.children[i])
	})
	for _, child := range b.children {
		if child.Len == b.Len {
			child.AppendNull()
		}
	}
	return err
}

func (p *jsonParser) parseEntries(b *jsonBuilder) error {
	keys := b.Children[0]
	from := keys.Len
	err := p.ForEachItem(func(name []byte) error {
		if err := p.appendScalar(keys, name); err != nil {
			b.Children[1].AppendNull()
			return err
		}
		return p.parseValue(b.children[1])
	})
	b.entryOrder = appendSorted(b.entryOrder, keys, from, keys.Len)
	for i := from + 1; i < keys.Len && err == nil; i++ {
		if key := int(b.entryOrder[i]); column.Compare(keys, key, keys, int(b.entryOrder[i-1])) == 0 {
			err = fmt.Errorf("the map key %s is repeated", describeValue(keys, key))
		}
	}
	return err
}
