package bind

import (
	"math"
	"math/big"

	"edk/internal/column"
	"edk/internal/decimal"
	"edk/internal/text"
	"edk/pipeline/logical"
	"edk/template"
)

func (b *binder) bindAsOfJoin(leftInput *logical.Node, stage *template.AsOfJoin) *logical.Node {
	rightInput, partitionParts := b.bindCollection(stage.RightInput)
	if rightInput == nil {
		return nil
	}
	j := b.newJoinBinder(stage.Pos, leftInput, rightInput, partitionParts)
	j.bindKeys(stage.Pairing, false)

	leftTime, rightTime := j.scopes[left].bindFieldOrExpr(stage.LeftTime), j.scopes[right].bindFieldOrExpr(stage.RightTime)
	t, tolerance := j.unifyOperands("time", leftTime, rightTime), stage.Tolerance
	if t.Kind == column.Date {
		if _, isNumber := text.ParseDouble([]byte(tolerance.Text)); isNumber {
			tolerance.Text += "d" // dates count in days
		}
		t = column.Timestamp.Type()
	}
	op := &logical.AsOfJoin{Direction: stage.Direction, Strict: stage.Strict}
	op.Times = [2]*logical.Expr{leftTime.CastTo(t, logical.CastRounding), rightTime.CastTo(t, logical.CastRounding)}
	if kind := t.Kind; !kind.Numeric() && kind != column.Timestamp && kind != column.Duration && kind != column.Null {
		b.errorf(leftTime, "a time must be a timestamp, date, duration or number, but %s is of type %s", stage.LeftTime.Text, t).
			Hintf("read text as a time with parseTime, or with date_format in the source")
	} else if tolerance.Given() && kind != column.Null {
		op.Tolerance = b.parseTolerance(tolerance, t)
	}

	j.bindOutputFields([2]template.Selections{nil, stage.RightSelections}, stage.RightPrefix.Text, left)
	schema := j.bindSchema(false, left)
	op.JoinSpec = j.JoinSpec
	return newNode(op, schema, leftInput, rightInput)
}

func (b *binder) parseTolerance(tolerance template.Name, t column.Type) *logical.TimeDistance {
	if !t.Kind.Numeric() {
		if nanos, ok := text.ParseDuration([]byte(tolerance.Text)); ok && nanos >= 0 {
			return &logical.TimeDistance{Units: decimal.FromInt(nanos)}
		}
		b.diagnostics.Addf(tolerance.Pos, "tolerance %q is not a duration of zero or more", tolerance.Text).Hintf("write it as 30s, 5m, 1h or 2d")
		return nil
	}
	number, ok := text.ParseDouble([]byte(tolerance.Text))
	switch {
	case !ok || number < 0 || math.IsNaN(number):
		b.diagnostics.Addf(tolerance.Pos, "the times are of type %s, so tolerance must be a number of zero or more, not %q", t, tolerance.Text).
			Hintf("give it in the times' own unit, or turn them into timestamps with fromEpoch")
		return nil
	case math.IsInf(number, 1):
		return nil
	case t.Kind == column.Double:
		return &logical.TimeDistance{Float: number}
	}
	// Distances are whole units, so a fraction of one makes no difference.
	units := decimal.Int{Hi: math.MaxInt64}
	if exact, ok := new(big.Rat).SetString(tolerance.Text); ok && number < 1e38 {
		exact.Quo(exact, decimal.FromInt(1).Rat(t.Scale))
		if truncated, fits := decimal.FromBig(new(big.Int).Quo(exact.Num(), exact.Denom())); fits {
			units = truncated
		}
	}
	return &logical.TimeDistance{Units: units}
}
