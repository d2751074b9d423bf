package sql

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/sqlc-dev/darkwing/ast"

	"edk/internal/column"
	"edk/internal/decimal"
	"edk/internal/expr"
)

// unifyTypes returns the type that holds the values of both.
func (b *binder) unifyTypes(x, y column.Type) column.Type {
	if x.Kind == column.Bool && y.Kind == column.Int || x.Kind == column.Int && y.Kind == column.Bool {
		return intType
	}
	t, ok := column.Unify(x, y)
	if !ok {
		panic(b.errorf("cannot combine values of types %s and %s", x, y).Hintf("convert one with CAST(x AS type)"))
	}
	return t
}

// unify converts values to one type. A text constant takes the type of the others.
func (b *binder) unify(values ...*expr.Expr) []*expr.Expr {
	var t, literalType column.Type
	for _, value := range values {
		if _, isLiteral := getConstantString(value); isLiteral {
			literalType = stringType
		} else {
			t = b.unifyTypes(t, value.Type())
		}
	}
	if t.Kind == column.Null {
		t = literalType
	}
	return mapSlice(values, func(value *expr.Expr) *expr.Expr { return b.cast(value, t) })
}

// cast converts x to t by DuckDB's rules.
func (b *binder) cast(x *expr.Expr, t column.Type) *expr.Expr {
	from := getKind(x)
	switch {
	case x.Type().Equal(t):
		return x
	case from == column.Null:
		return b.call("coalesce", x, newNull(t))
	case t.Kind == column.String && from != column.Bytes && !from.Nested():
		if from == column.Timestamp {
			return b.call("sqlTimeText", x)
		}
		return b.call("sqlText", x)
	case t.Kind == column.List && from == column.List:
		return b.loop("map", x, func(item *expr.Expr) *expr.Expr { return b.cast(item, t.Item()) })
	case t.Kind == from && from.Nested():
		return b.call("coalesce", x, newNull(t))
	case from == column.String:
		return b.parseText(x, t)
	case from == column.Bool && t.Kind.Numeric():
		return b.cast(b.call("int", x), t)
	case from.Numeric() && (t.Kind.Numeric() || t.Kind == column.Bool):
		return b.castNumber(x, t)
	case from == column.Timestamp && t.Kind == column.Date:
		return b.call("date", x)
	case from == column.Date && t.Kind == column.Timestamp:
		return b.call("timestamp", x)
	}
	panic(b.newCastError(x, t))
}

func (b *binder) newCastError(x *expr.Expr, t column.Type) error {
	return b.newUnsupportedError(fmt.Sprintf("a cast from %s to %s", x.Type(), t), "convert it with a function; docs/sql.md lists them")
}

func (b *binder) castNumber(x *expr.Expr, t column.Type) *expr.Expr {
	switch isDouble := getKind(x) == column.Double; {
	case t.Kind == column.Bool:
		return b.compare(notEqualOperator, x, newInt(0))
	case t.Kind == column.Double:
		return b.call("double", x)
	case t.Kind == column.Int && isDouble:
		return b.call("int", b.call("sqlRoundEven", x))
	case t.Kind == column.Int:
		return b.call("int", b.call("round", x))
	case isDouble:
		x = b.call("sqlRound", x, newInt(int64(t.Scale)))
	}
	return b.call("decimal", x, newInt(int64(t.Scale)))
}

func (b *binder) parseText(x *expr.Expr, t column.Type) *expr.Expr {
	switch t.Kind {
	case column.Bool:
		word := b.call("lowerAscii", x)
		isAmong := func(words string) *expr.Expr {
			return b.call("in", word, b.newList(mapSlice(strings.Fields(words), newString)...))
		}
		return b.failIf(b.call("!", isAmong("true t yes y 1 false f no n 0")), "the text is not a boolean", isAmong("true t yes y 1"))
	case column.Int:
		return b.call("coalesce", b.call("tryInt", x), b.call("int", b.parseText(x, column.DecimalOf(0))))
	case column.Double:
		return b.call("double", b.call("trim", x))
	case column.Decimal:
		return b.call("decimal", b.call("trim", x), newInt(int64(t.Scale)))
	case column.Date:
		return b.call("sqlDate", x)
	case column.Timestamp:
		return b.parseTimestamp(x, b.env.Zone != "" && b.env.Zone != "UTC")
	case column.Duration:
		text, ok := getConstantString(x)
		b.rejectIf(!ok, "a cast to INTERVAL of text that is not a constant", "write INTERVAL (n) DAY, or n * INTERVAL 1 DAY")
		return b.parseInterval(text)
	}
	panic(b.newCastError(x, t))
}

// A castTarget is a type, and the range that a cast to it checks.
type castTarget struct {
	column.Type

	name     string
	min, max int64 // of an integer type; both 0 for any other
	digits   int   // of a decimal, before the point
}

func (s *scope) bindCast(e *ast.CastExpression) *expr.Expr {
	x, target := s.bindExpr(e.Child), s.resolveType(cmp.Or(e.CastType, &ast.TypeExpression{TypeName: e.ResolvedType}))
	original := x
	if getKind(x) == column.String && target.Kind == column.Timestamp && target.name != "timestamp" && target.name != "datetime" {
		x = s.parseTimestamp(x, true)
	}
	x = s.cast(x, target.Type)
	message := "the value is out of range for " + strings.ToUpper(target.name)
	switch {
	case target.max != 0 && target.min != math.MinInt64:
		x = s.failIf(s.call("||", s.call("<", x, newInt(target.min)), s.call(">", x, newInt(target.max))), message, x)
	case target.Kind == column.Decimal && target.digits+target.Scale < decimal.MaxDigits:
		limit := s.cast(newString("1"+strings.Repeat("0", target.digits)), column.DecimalOf(0))
		x = s.failIf(s.call(">=", s.call("abs", x), limit), message, x)
	}
	if e.TryCast && x != original {
		return s.call("sqlTry", x)
	}
	return x
}

func (s *scope) resolveType(e *ast.TypeExpression) castTarget {
	target := castTarget{name: strings.ToLower(e.TypeName)}
	isAmong := func(names string) bool { return slices.Contains(strings.Split(names, ","), target.name) }
	for bits, names := range map[int]string{8: "tinyint,int1", 16: "smallint,int2,short,int16", 32: "integer,int,int4,signed,int32", 64: "bigint,int8,long,int64,hugeint"} {
		if isAmong(names) {
			target.Type, target.min, target.max = intType, -1<<(bits-1), 1<<(bits-1)-1
			return target
		}
	}
	for kind, names := range map[column.Kind]string{
		column.Bool: "boolean,bool,logical", column.Double: "double,float8", column.String: "varchar,text,string,char,bpchar,nvarchar", column.Date: "date",
		column.Timestamp: "timestamp,datetime,timestamptz,timestamp with time zone,timestamp_tz", column.Duration: "interval",
	} {
		if isAmong(names) && (kind == column.String || len(e.Args) == 0) {
			target.Type = kind.Type()
			return target
		}
	}
	switch {
	case isAmong("decimal,numeric,dec") && len(e.Args) <= 2:
		size := [2]int64{18, 3}
		for i, arg := range e.Args {
			size[1] = 0
			size[i], _ = getConstantInt(s.bindExpr(arg))
		}
		if size[0] < 1 || size[0] > decimal.MaxDigits || size[1] < 0 || size[1] > size[0] {
			panic(s.errorf("DECIMAL(%d, %d) is not a valid type", size[0], size[1]).Hintf("the width is 1 to 38, and the scale at most the width"))
		}
		target.Type, target.digits = column.DecimalOf(int(size[1])), int(size[0]-size[1])
		return target
	case isAmong("list") && len(e.Args) == 1:
		if item, ok := e.Args[0].(*ast.TypeExpression); ok {
			target.Type = column.ListOf(s.resolveType(item).Type)
			return target
		}
	case isAmong("float,real,float4"):
		panic(s.newUnsupportedError("the 32-bit type FLOAT", "cast to DOUBLE"))
	}
	panic(s.newUnsupportedError("type "+strings.ToUpper(target.name), "use BOOLEAN, BIGINT, DOUBLE, DECIMAL, VARCHAR, DATE, TIMESTAMP, INTERVAL or a list"))
}
