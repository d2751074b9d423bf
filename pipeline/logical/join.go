package logical

import (
	"slices"
	"strings"

	"edk/internal/column"
	"edk/internal/decimal"
)

// The inputs of a join. Output rows follow the order of the primary input,
// which is the left side except in a right join.
const (
	Primary = iota
	Secondary
)

// A JoinSpec is what all joins have in common.
type JoinSpec struct {
	// Keys has the equi-join keys of each input, pairwise of one type.
	Keys [2][]*Expr `json:"keys"`
	// PartitionParts is the number of leading keys that are partition values, in which null equals null.
	PartitionParts int `json:"partitionParts,omitempty"`
	// MatchNulls makes null equal null in the other keys too.
	MatchNulls bool `json:"matchNulls,omitempty"`
	// NullSafeKeys is the number of leading keys in which it does even without MatchNulls.
	NullSafeKeys int `json:"nullSafeKeys,omitempty"`
	// HashPrimary builds a hash table of the primary input's keys and streams the
	// secondary input through it, so that only its matching rows are buffered.
	HashPrimary bool `json:"hashPrimary,omitempty"`
	// RuntimeFilters come from the secondary input or, with HashPrimary, from the primary one.
	RuntimeFilters []RuntimeFilter `json:"runtimeFilters,omitempty"`

	// OutputKey and OutputFields are both empty in a semi, anti or mark join.
	OutputKey    []JoinOutput `json:"outputKey,omitempty"`
	OutputFields []JoinOutput `json:"outputFields,omitempty"`
	Pos          Position     `json:"pos,omitzero"`
}

// CountNullSafeKeys returns the number of leading keys in which null equals null.
func (spec *JoinSpec) CountNullSafeKeys() int {
	if spec.MatchNulls {
		return len(spec.Keys[Primary])
	}
	return max(spec.PartitionParts, spec.NullSafeKeys)
}

// A JoinOutput is one output column: Expr over one input's row. Where that row
// is missing it is Fallback over the other input's row, or null.
type JoinOutput struct {
	Input    int   `json:"input"`
	Expr     *Expr `json:"expr"`
	Fallback *Expr `json:"fallback,omitempty"`
}

// IsEvaluated reports whether the output for a field must be computed.
func (o JoinOutput) IsEvaluated(field int, required column.Bitmap) bool {
	return required.Has(field) || AnyCanFail(o.Expr, o.Fallback)
}

func (o JoinOutput) exprOver(input int) *Expr {
	if o.Input == input {
		return o.Expr
	}
	return o.Fallback
}

// listOutputFields returns the fields of one input that the output columns read.
func (spec *JoinSpec) listOutputFields(input int, required column.Bitmap) (fields []int) {
	for _, output := range spec.OutputKey {
		fields = append(fields, ListFields(output.exprOver(input))...)
	}
	for i, output := range spec.OutputFields {
		if output.IsEvaluated(i, required) {
			fields = append(fields, ListFields(output.exprOver(input))...)
		}
	}
	return fields
}

func (spec *JoinSpec) exprsCanFail() bool {
	return AnyCanFail(slices.Concat(spec.Keys[:]...)...) ||
		slices.ContainsFunc(spec.OutputFields, func(o JoinOutput) bool { return AnyCanFail(o.Expr, o.Fallback) })
}

func (spec *JoinSpec) formatKeys() string {
	pairs := make([]string, len(spec.Keys[Primary]))
	for i, key := range spec.Keys[Primary] {
		pairs[i] = key.String() + " == " + spec.Keys[Secondary][i].String()
	}
	return formatIf(len(pairs) > 0, " on "+strings.Join(pairs, " && ")) + formatIf(spec.MatchNulls || spec.NullSafeKeys > 0, " match nulls")
}

func (spec *JoinSpec) formatBuildSide() string {
	if spec.HashPrimary {
		return " build first input"
	}
	return " build second input"
}

// A JoinKind says which rows a join gives.
type JoinKind string

// The kinds of join. A right join is a LeftJoin with Swapped inputs.
const (
	InnerJoin JoinKind = "Inner"
	LeftJoin  JoinKind = "Left"
	OuterJoin JoinKind = "Outer"
	SemiJoin  JoinKind = "Semi"
	AntiJoin  JoinKind = "Anti"
	// MarkJoin appends to each primary row a bool that says whether it has a match.
	MarkJoin JoinKind = "Mark"
)

// Join matches rows by equal keys, a residual condition or both.
type Join struct {
	JoinSpec

	Kind JoinKind `json:"kind"`
	// Swapped says that the primary input is the template's right side.
	Swapped bool `json:"swapped,omitempty"`
	// Many allows a primary row several matches. Otherwise a second match is an error.
	Many bool `json:"many,omitempty"`
	// Condition reads the left side as record 0 and the right side as record 1.
	Condition *Expr `json:"condition,omitempty"`

	// IsRelational marks a join from NewJoin, and On is the condition that it was given. Keys and Condition are derived from that.
	IsRelational bool  `json:"relational,omitempty"`
	On           *Expr `json:"on,omitempty"`
}

// TestsExistence reports whether the join only finds out which primary rows have a match.
func (op *Join) TestsExistence() bool { return op.IsFilter() || op.Kind == MarkJoin }

// IsSingle reports whether a second match is possible, and is an error.
func (op *Join) IsSingle(n *Node) bool { return !op.Many && !op.TestsExistence() && !op.IsToOne(n) }

// IsToOne reports whether no primary row can have a second match.
func (op *Join) IsToOne(n *Node) bool {
	return coversKey(op.Keys[Secondary], n.Inputs[Secondary].Schema) || n.Inputs[Secondary].HasAtMostOneRow()
}

// IsFilter reports whether the join only keeps or drops primary rows.
func (op *Join) IsFilter() bool { return op.Kind == SemiJoin || op.Kind == AntiJoin }

// Side returns 0 if input is the template's left side, and 1 if it is the right. It is its own inverse.
func (op *Join) Side(input int) int {
	if op.Swapped {
		return 1 - input
	}
	return input
}

// ListMatchFields returns the fields of one input that finding matches reads.
func (op *Join) ListMatchFields(input int) []int {
	fields := ListFields(op.Keys[input]...)
	if op.Condition != nil {
		fields = append(fields, op.Condition.Tree.RecordFields(op.Side(input))...)
	}
	return fields
}

// Name returns the kind of join as the template's author knows it, as in RightJoin.
func (op *Join) Name() string {
	if op.Swapped {
		return "RightJoin"
	}
	return string(op.Kind) + "Join"
}

func (op *Join) describe(*Node) string {
	text := op.Name() + op.formatKeys()
	if op.Condition != nil {
		text += " where " + op.Condition.String()
	}
	return text + formatIf(op.Many, " many") + op.formatBuildSide() + formatRuntimeFilters(op.RuntimeFilters)
}

func (op *Join) dependency(*Node) Dependency {
	if op.Kind == OuterJoin {
		return Dependency{Scope: ScopeGroup, Groups: op.Keys[:]}
	}
	return Dependency{Scope: ScopeProbeRow, Groups: op.Keys[:], PreservesKey: !op.Swapped || !op.Many}
}

func (op *Join) canFail(n *Node) bool {
	canRepeatKey := !op.dependency(n).PreservesKey && !op.IsRelational
	return canRepeatKey || op.IsSingle(n) || op.exprsCanFail() || AnyCanFail(op.Condition)
}

// coversKey reports whether exprs include every key part of s, and so identify a row.
func coversKey(exprs []*Expr, s column.Schema) bool {
	for part := range s.Key {
		if !slices.ContainsFunc(exprs, func(e *Expr) bool { return e.KeyPart == part }) {
			return false
		}
	}
	return true
}

func (op *Join) inputFields(n *Node, input int, required column.Bitmap) []int {
	if op.TestsExistence() && input == Primary {
		return append(op.ListMatchFields(input), passThrough(n, required)...)
	}
	return append(op.ListMatchFields(input), op.listOutputFields(input, required)...)
}

// AsOfJoin matches each primary row with the secondary row of its group that is closest in time.
type AsOfJoin struct {
	JoinSpec

	Times [2]*Expr `json:"times"`
	// Direction is "backward", "forward" or "nearest".
	Direction string        `json:"direction"`
	Strict    bool          `json:"strict,omitempty"`
	Tolerance *TimeDistance `json:"tolerance,omitempty"`
}

// A TimeDistance is the difference of two times: in the smallest unit of their
// type, or a double if they are doubles.
type TimeDistance struct {
	Units decimal.Int `json:"units,omitzero"`
	Float float64     `json:"float,omitempty"`
}

// MatchExprs returns one input's keys and then its time.
func (op *AsOfJoin) MatchExprs(input int) []*Expr {
	return append(slices.Clone(op.Keys[input]), op.Times[input])
}

func (op *AsOfJoin) describe(*Node) string {
	return "AsOfJoin" + op.formatKeys() + " time " + formatList(op.Times[:]) + " " + op.Direction + formatIf(op.Strict, " strict") + op.formatBuildSide()
}

func (op *AsOfJoin) canFail(*Node) bool { return op.exprsCanFail() || AnyCanFail(op.Times[:]...) }

func (op *AsOfJoin) dependency(*Node) Dependency {
	return Dependency{Scope: ScopeProbeRow, Groups: op.Keys[:], PreservesKey: true}
}

func (op *AsOfJoin) inputFields(_ *Node, input int, required column.Bitmap) []int {
	return append(ListFields(op.MatchExprs(input)...), op.listOutputFields(input, required)...)
}
