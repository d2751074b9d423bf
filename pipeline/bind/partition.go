package bind

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"edk/internal/column"
	"edk/pipeline/logical"
	"edk/template"
)

// A partitionScope is what the stages inside a partitionedTransform can read.
type partitionScope struct {
	sides      map[logical.PartitionSide]*logical.Node
	keys       *logical.Node
	correlated map[logical.PartitionSide]bool // the sides that expressions read through `inputs`
}

// findSide returns the node for `this` or `other`, or nil. p may be nil.
func (p *partitionScope) findSide(name string) *logical.Node {
	if p == nil {
		return nil
	}
	return p.sides[logical.PartitionSide(name)]
}

func (p *partitionScope) hasRowsInEveryPartition(n *logical.Node) bool {
	return len(p.sides) == 1 && n.IsPartitionInput(logical.This)
}

// mergePartitions ends any partitioning of input.
func mergePartitions(input *logical.Node) *logical.Node {
	if input.Schema.Partition == nil {
		return input
	}
	return newNode(&logical.Merge{}, column.Schema{Key: input.Schema.Key, Fields: input.Schema.Fields}, input)
}

func (b *binder) bindPartitionBy(input *logical.Node, stage *template.PartitionBy) *logical.Node {
	s := b.newRowScope(input)
	var exprs []*logical.Expr
	for _, name := range stage.Fields {
		exprs = append(exprs, s.bindField(name))
	}
	return b.newRepartition(input, template.Texts(stage.Fields), s.prependPartition(exprs), b.partitionParts)
}

// newRepartition keys input's rows by leading, and then by their old key from part firstKept on.
func (b *binder) newRepartition(input *logical.Node, names []string, leading []*logical.Expr, firstKept int) *logical.Node {
	op := &logical.Repartition{Leading: leading, Trailing: logical.NewKeyRefs(input.Schema)[firstKept:]}
	schema := input.Schema
	schema.Key, schema.Partition = b.describeKey(op.Key()), names
	return newNode(op, schema, input)
}

func (b *binder) bindPartitionedTransform(input *logical.Node, stage *template.PartitionedTransform) *logical.Node {
	if input.Schema.Partition == nil {
		b.diagnostics.Addf(stage.Pos, "partitionedTransform needs a partitioned input").Hintf("put a partitionBy stage just before it")
		return nil
	}
	inputs := []*logical.Node{input}
	op := &logical.Partitioned{PartitionParts: b.partitionParts + len(input.Schema.Partition)}
	if stage.Other.Given() {
		if inputs = b.alignPartitions(input, stage.Other); inputs == nil {
			return nil
		}
		op.Unpaired, op.Report = stage.Unpaired, b.newReport("log", "partitions dropped because they have no partner", stage.Pos)
	}

	body := *b
	body.partitionParts, body.partition = op.PartitionParts, newPartitionScope(inputs, op.PartitionParts)
	first := 0
	if stage.From == template.Other && len(inputs) == 2 {
		first, body.sourceName = 1, template.BareName(stage.Other.Text)
	}
	result := body.bindStages(body.partition.sides[logical.PartitionSides[first]], stage.Stages)
	if result == nil {
		return nil
	}
	names := inputs[first].Schema.Partition
	op.Body = restorePartitionFields(mergePartitions(result), names, b.partitionParts)
	op.Correlated = slices.Sorted(maps.Keys(body.partition.correlated))
	n := newNode(op, op.Body.Schema, inputs...)
	n.Schema.Partition = names
	return n
}

func newPartitionScope(inputs []*logical.Node, partitionParts int) *partitionScope {
	p := &partitionScope{sides: map[logical.PartitionSide]*logical.Node{}, correlated: map[logical.PartitionSide]bool{}}
	for i, input := range inputs {
		side, schema := logical.PartitionSides[i], input.Schema
		schema.Partition = nil
		p.sides[side] = newNode(&logical.PartitionInput{Side: side}, schema)
	}
	p.keys = newNode(&logical.PartitionInput{Side: logical.PartitionKeys}, column.Schema{Key: logical.ClearNames(inputs[0].Schema.Key[:partitionParts])})
	return p
}

// alignPartitions returns this and the named stream, with their partition values in one order and of one type.
func (b *binder) alignPartitions(this *logical.Node, name template.Name) []*logical.Node {
	other := b.bindStream(name)
	if other == nil {
		return nil
	}
	thisNames, otherNames := this.Schema.Partition, other.Schema.Partition
	if otherNames == nil {
		b.diagnostics.Addf(name.Pos, "%q is not partitioned", name.Text).Hintf("end its pipeline with partitionBy")
		return nil
	}
	if b.partition.findSide(name.Text) == nil {
		other = b.broadcastToPartitions(other, 0)
	}
	outer := b.partitionParts
	leading := [2][]*logical.Expr{logical.NewKeyRefs(this.Schema)[:outer], logical.NewKeyRefs(other.Schema)[:outer]}
	names := [2][]string{thisNames}
	for i, otherIndex := range pairPartitionFields(thisNames, otherNames) {
		x, y := logical.NewKeyRef(this.Schema, outer+i), logical.NewKeyRef(other.Schema, outer+otherIndex)
		if t, _ := column.Unify(x.Type, y.Type); x.Type.Equal(y.Type) || x.Type.Kind == column.Null || y.Type.Kind == column.Null {
			leading[0], leading[1] = append(leading[0], x.CastTo(t, logical.CastOrError)), append(leading[1], y.CastTo(t, logical.CastOrError))
			names[1] = append(names[1], otherNames[otherIndex])
		}
	}
	if len(names[1]) != len(thisNames) {
		b.diagnostics.Addf(name.Pos, "the partition fields do not match: this has [%s], but %q has [%s]",
			formatPartitionFields(this.Schema, outer), name.Text, formatPartitionFields(other.Schema, outer)).
			Hintf("partition both by fields of the same types; they pair by name, or else by position")
		return nil
	}
	sides := []*logical.Node{this, other}
	for i, side := range sides {
		if !logical.IsKeyPrefix(leading[i]) {
			sides[i] = b.newRepartition(side, names[i], leading[i], len(leading[i]))
		}
	}
	return sides
}

// pairPartitionFields returns the index in other of each of this: by name, or else by position. It is nil if their lengths differ.
func pairPartitionFields(this, other []string) []int {
	if len(this) != len(other) {
		return nil
	}
	byName, byPosition := make([]int, len(this)), make([]int, len(this))
	for i, name := range this {
		byName[i], byPosition[i] = slices.Index(other, name), i
	}
	if slices.Contains(byName, -1) {
		return byPosition
	}
	return byName
}

func formatPartitionFields(s column.Schema, firstPart int) string {
	items := make([]string, len(s.Partition))
	for i, name := range s.Partition {
		items[i] = fmt.Sprintf("%s: %s", name, s.Key[firstPart+i].Type)
	}
	return strings.Join(items, ", ")
}

// restorePartitionFields makes rows of a body's result, and prepends any partition
// fields that the body dropped, which are the key's parts from firstPart on.
func restorePartitionFields(body *logical.Node, partition []string, firstPart int) *logical.Node {
	if body.Scalar && body.Schema.Fields[0].Type.Kind == column.Struct {
		body = newNode(&logical.Unpack{}, column.Schema{Key: body.Schema.Key, Fields: body.Schema.Fields[0].Type.Fields}, body)
	}
	var names []string
	var exprs []*logical.Expr
	for i, name := range partition {
		if column.Lookup(body.Schema.Fields, name) < 0 {
			names, exprs = append(names, name), append(exprs, logical.NewKeyRef(body.Schema, firstPart+i))
		}
	}
	return logical.NewProject(body, append(names, column.Names(body.Schema.Fields)...), append(exprs, logical.NewFieldRefs(body.Schema)...))
}

// broadcastToPartitions returns n, whose key starts with partitionParts partition
// values, with all of them: a stream that is read whole is repeated for each partition.
func (b *binder) broadcastToPartitions(n *logical.Node, partitionParts int) *logical.Node {
	if n == nil || partitionParts == b.partitionParts {
		return n
	}
	schema := n.Schema
	schema.Key = slices.Concat(b.partition.keys.Schema.Key, schema.Key)
	return newNode(&logical.Broadcast{}, schema, b.partition.keys, n)
}
