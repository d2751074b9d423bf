package sql

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"edk/internal/column"
	"edk/internal/expr"
	"edk/pipeline/logical"
)

// An interval is int expressions for a number of months, days and nanoseconds. A nil part is zero.
type interval struct{ months, days, nanos *expr.Expr }

func (v interval) listParts() (parts []*expr.Expr) {
	for _, part := range []*expr.Expr{v.months, v.days, v.nanos} {
		if part != nil {
			parts = append(parts, part)
		}
	}
	return parts
}

func (v interval) mapParts(f func(*expr.Expr) *expr.Expr) interval {
	for _, part := range []**expr.Expr{&v.months, &v.days, &v.nanos} {
		if *part != nil {
			*part = f(*part)
		}
	}
	return v
}

const nanosPerDay = int64(24 * time.Hour)

// A timeUnit is the length of a unit, of which only one part is not zero.
type timeUnit struct {
	name                string
	months, days, nanos int64
}

var getTimeUnits = sync.OnceValue(func() map[string]timeUnit {
	return expandAliases(map[string]timeUnit{
		"millennium millennia":                   {name: "millennium", months: 12000},
		"century centuries":                      {name: "century", months: 1200},
		"decade decades":                         {name: "decade", months: 120},
		"year years y yr yrs":                    {name: "year", months: 12},
		"quarter quarters":                       {name: "quarter", months: 3},
		"month months mon mons":                  {name: "month", months: 1},
		"week weeks w weekofyear":                {name: "week", days: 7},
		"day days d dayofmonth":                  {name: "day", days: 1},
		"hour hours h hr hrs":                    {name: "hour", nanos: int64(time.Hour)},
		"minute minutes m min mins":              {name: "minute", nanos: int64(time.Minute)},
		"second seconds s sec secs":              {name: "second", nanos: int64(time.Second)},
		"millisecond milliseconds ms msec msecs": {name: "millisecond", nanos: int64(time.Millisecond)},
		"microsecond microseconds us usec usecs": {name: "microsecond", nanos: int64(time.Microsecond)},
	})
})

// newInterval returns the tree for v. A duration cannot hold months, so such a tree is only valid as an operand of time arithmetic.
func (b *binder) newInterval(v interval) (tree *expr.Expr) {
	if v.months != nil {
		tree = b.newComputedColumn("interval", durationType, func(relation, int) relation {
			panic(b.newUnsupportedError("an interval of months or years as a value", "add it to a date or timestamp directly"))
		})
	} else {
		nanos := v.nanos
		if v.days != nil {
			nanos = b.fold("+", b.call("*", v.days, newInt(nanosPerDay)), nanos)
		}
		tree = b.call("sqlDuration", cmp.Or(nanos, newInt(0)))
	}
	b.intervals[tree] = v
	return tree
}

func (b *binder) getInterval(x *expr.Expr) interval {
	if v, ok := b.intervals[x]; ok {
		return v
	}
	return interval{nanos: b.call("int", x)}
}

func (b *binder) multiplyInts(x *expr.Expr, factor int64) *expr.Expr {
	if factor == 1 {
		return x
	}
	return b.call("*", x, newInt(factor))
}

// newIntervalOfUnits returns count units. Only a count of seconds or milliseconds keeps its fraction.
func (b *binder) newIntervalOfUnits(count *expr.Expr, unit timeUnit) *expr.Expr {
	switch {
	case unit.months != 0:
		return b.newInterval(interval{months: b.multiplyInts(b.cast(count, intType), unit.months)})
	case unit.days != 0:
		return b.newInterval(interval{days: b.multiplyInts(b.cast(count, intType), unit.days)})
	}
	return b.newInterval(interval{nanos: b.multiplyInts(b.cast(b.multiplyInts(count, unit.nanos/1000), intType), 1000)})
}

var getIntervalPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\s*(?:(-?)(\d{1,6}):([0-5]\d)(?::([0-5]\d(?:\.\d{1,6})?))?\s*$|(-?\d{1,9}(?:\.\d{1,6})?)\s*([a-z]+))\s*`)
})

// parseInterval reads text such as '1 month 2 days' or '01:30:00'.
func (b *binder) parseInterval(text string) *expr.Expr {
	var months, days, micros float64
	for rest := strings.ToLower(text); ; {
		match := getIntervalPattern().FindStringSubmatch(rest)
		b.rejectIf(match == nil, "the interval "+strconv.Quote(text), "write it as '1 month 2 days' or '90 minutes'")
		parse := func(group int) float64 {
			number, _ := strconv.ParseFloat(match[group], 64) // an absent group is 0
			return number
		}
		if match[2] != "" {
			micros += math.Round((parse(2)*3600+parse(3)*60+parse(4))*1e6) * (1 - 2*float64(len(match[1])))
		} else {
			unit, ok := getTimeUnits()[match[6]]
			count := parse(5)
			b.rejectIf(!ok || unit.nanos == 0 && count != math.Trunc(count), "the interval "+strconv.Quote(text), "write whole days and months, as in '36 hours'")
			months, days, micros = months+count*float64(unit.months), days+count*float64(unit.days), micros+math.Round(count*float64(unit.nanos/1000))
		}
		if rest = rest[len(match[0]):]; rest == "" {
			break
		}
	}
	b.rejectIf(math.Abs(micros) >= 1<<53, "the interval "+strconv.Quote(text), "write it in days")
	newPart := func(count float64, factor int64) *expr.Expr {
		if count == 0 {
			return nil
		}
		return newInt(int64(count) * factor)
	}
	return b.newInterval(interval{newPart(months, 1), newPart(days, 1), newPart(micros, 1000)})
}

func (b *binder) negateInterval(v interval) interval {
	return v.mapParts(func(part *expr.Expr) *expr.Expr { return b.call(expr.NegateOperator, part) })
}

func (b *binder) getZone() *expr.Expr { return newString(cmp.Or(b.env.Zone, "UTC")) }

func (b *binder) parseTimestamp(text *expr.Expr, appliesOffset bool) *expr.Expr {
	return b.call("sqlTimestamp", text, logical.NewBool(appliesOffset), b.getZone())
}

// addInterval adds months, then days, and then the rest, to a date or timestamp.
func (b *binder) addInterval(t *expr.Expr, v interval) *expr.Expr {
	if v.months != nil {
		t = b.call("addMonths", t, v.months, b.getZone(), newString("later"))
	}
	if v.days != nil {
		t = b.call("addDays", t, v.days, b.getZone(), newString("later"))
	}
	if t = b.cast(t, timestampType); v.nanos != nil {
		t = b.call("+", t, b.call("sqlDuration", v.nanos))
	}
	return t
}

// applyTimeArithmetic applies an operator to operands of which one is a date, timestamp or interval.
func (b *binder) applyTimeArithmetic(operator string, x, y *expr.Expr) *expr.Expr {
	isTime := func(operand *expr.Expr) bool {
		return getKind(operand) == column.Date || getKind(operand) == column.Timestamp
	}
	if operator == "+" && isTime(y) || operator == "*" && getKind(y) == column.Duration {
		x, y = y, x
	}
	isAdditive, left, right := operator == "+" || operator == "-", getKind(x), getKind(y)
	switch {
	case left == column.Null || right == column.Null:
		return newNull(column.Type{})
	case right == column.String && operator == "-":
		return b.applyTimeArithmetic(operator, x, b.unify(x, y)[1])
	case isAdditive && right == column.Duration && (isTime(x) || left == column.Duration):
		addend := b.getInterval(y)
		if operator == "-" {
			addend = b.negateInterval(addend)
		}
		if isTime(x) {
			return b.addInterval(x, addend)
		}
		v := b.getInterval(x)
		return b.newInterval(interval{b.fold("+", v.months, addend.months), b.fold("+", v.days, addend.days), b.fold("+", v.nanos, addend.nanos)})
	case operator == "+" && left == column.Date && right == column.Int:
		return b.call("addDays", x, y)
	case operator == "-" && left == column.Date && right == column.Int:
		return b.call("addDays", x, b.call(expr.NegateOperator, y))
	case operator == "-" && left == column.Date && right == column.Date:
		return b.call("daysBetween", y, x)
	case operator == "-" && isTime(x) && isTime(y):
		return b.call("-", b.cast(x, timestampType), b.cast(y, timestampType))
	case operator == "*" && left == column.Duration && right == column.Int:
		return b.newInterval(b.getInterval(x).mapParts(func(part *expr.Expr) *expr.Expr { return b.call("*", part, y) }))
	case operator == "/" && left == column.Duration:
		panic(b.newUnsupportedError("dividing an interval", "divide its seconds, epoch(x)"))
	}
	panic(b.newOperandError(operator, x, y))
}
