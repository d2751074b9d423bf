package expr

import (
	"time"

	"edk/internal/column"
)

// NewTimeVector returns t as a timestamp vector of one row.
func NewTimeVector(t time.Time) *column.Vector {
	v := column.New(column.Timestamp.Type(), 1)
	v.AppendTime(t.UnixMicro(), int16(t.Nanosecond()%1000))
	return v
}

// UsesNow reports whether e calls now(), including in its calls' arguments.
func (e *Expr) UsesNow() bool { return e.appendNames(nil, opNow) != nil }

// checkNow checks a call of now(), which is a constant of the scope.
func (c *checker) checkNow(args []*Syntax) *Expr {
	switch {
	case len(args) > 0:
		c.failf(c.offset, "now takes no arguments").Hintf("write now()")
	case c.scope.Now.IsZero():
		c.failf(c.offset, "now() cannot be used here, since a row would get another result each time it is read").
			Hintf("call it in a pipeline")
	default:
		c.resolved++
		return c.typed(&Expr{op: opNow, value: NewTimeVector(c.scope.Now)})
	}
	return c.invalidExpr()
}
