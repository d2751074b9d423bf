package sql

import (
	"strings"
	"time"

	"edk/internal/column"
	"edk/internal/expr"
)

func listTimeFunctions() functionTable {
	return functionTable{
		"now current_timestamp get_current_timestamp transaction_timestamp localtimestamp": {0, 0, func(c *functionCall) *expr.Expr {
			c.usesNow = true
			return c.call("now")
		}},
		"today current_date": {0, 0, func(c *functionCall) *expr.Expr { return c.call("date", c.callFunction("now")) }},
		"date_part datepart": {2, 2, func(c *functionCall) *expr.Expr { return c.extractPart(c.requireConstantString(0), 1) }},
		"year quarter month day dayofmonth hour minute second millisecond microsecond decade week weekofyear isoyear yearweek dayofweek weekday isodow dayofyear epoch": {
			1, 1, func(c *functionCall) *expr.Expr { return c.extractPart(c.name, 0) },
		},
		"date_trunc datetrunc": {2, 2, func(c *functionCall) *expr.Expr { return c.truncateTime(c.getTime(1), c.getUnit(0)) }},
		"date_diff datediff":   {3, 3, translateDateDiff},
		"date_sub datesub":     {3, 3, translateDateSub},
		"date_add":             {2, 2, func(c *functionCall) *expr.Expr { return c.applyArithmetic("+", c.args[0], c.args[1]) }},
		"time_bucket":          {2, 2, translateTimeBucket},
		"last_day": {1, 1, func(c *functionCall) *expr.Expr {
			first := c.call("truncate", c.cast(c.getTime(0), dateType), newString("month"))
			return c.call("addDays", c.call("addMonths", first, newInt(1)), newInt(-1))
		}},
		"make_date": rename("date", column.Int, column.Int, column.Int),
		"dayname":   {1, 1, func(c *functionCall) *expr.Expr { return c.call("formatTime", c.getTime(0), newString("%A")) }},
		"monthname": {1, 1, func(c *functionCall) *expr.Expr { return c.call("formatTime", c.getTime(0), newString("%B")) }},
		"strftime": {2, 2, func(c *functionCall) *expr.Expr {
			if getKind(c.args[0]) == column.String {
				c.args = []*expr.Expr{c.args[1], c.args[0]}
			}
			return c.call("formatTime", c.getTime(0), c.getTimeFormat(1))
		}},
		"strptime": {2, 2, func(c *functionCall) *expr.Expr {
			return c.call("parseTime", c.getString(0), c.getTimeFormat(1), c.getZone(), newString("later"))
		}},
		"try_strptime": {2, 2, func(c *functionCall) *expr.Expr { return c.call("sqlTry", c.callFunction("strptime", c.args...)) }},
		"to_timestamp": {1, 1, func(c *functionCall) *expr.Expr {
			return c.call("fromEpoch", c.cast(c.call("*", c.getArgument(0, column.Double), newDouble(1e6)), intType), newString("us"))
		}},
		"epoch_us": {1, 1, func(c *functionCall) *expr.Expr { return c.getEpochMicros(c.getTime(0)) }},
		"epoch_ms": {1, 1, func(c *functionCall) *expr.Expr {
			if getKind(c.args[0]) == column.Int {
				return c.call("fromEpoch", c.args[0], newString("ms"))
			}
			return c.divideInts(c.getEpochMicros(c.getTime(0)), 1000)
		}},
		"to_millennia to_centuries to_decades to_years to_quarters to_months to_weeks to_days to_hours to_minutes to_seconds to_milliseconds to_microseconds": {
			1, 1, func(c *functionCall) *expr.Expr {
				return c.newIntervalOfUnits(c.args[0], getTimeUnits()[strings.TrimPrefix(c.name, "to_")])
			},
		},
		"timezone": {1, 2, func(c *functionCall) *expr.Expr {
			panic(c.newUnsupportedError("AT TIME ZONE, or function timezone,", "a timestamp is an instant: set the template's top-level timezone"))
		}},
	}
}

// getTime returns an argument as a date if it is one, and otherwise as a timestamp.
func (c *functionCall) getTime(index int) *expr.Expr {
	if getKind(c.args[index]) == column.Date {
		return c.args[index]
	}
	return c.getArgument(index, column.Timestamp)
}

func (c *functionCall) getUnit(index int) timeUnit {
	name := c.requireConstantString(index)
	unit, ok := getTimeUnits()[strings.ToLower(name)]
	c.rejectIf(!ok || unit.months > 12, "unit "+name+" in "+c.name, "use year, quarter, month, week, day, hour, minute or second")
	return unit
}

// getTimeFormat returns a format whose directives mean the same to DuckDB and to the engine.
func (c *functionCall) getTimeFormat(index int) *expr.Expr {
	format := c.requireConstantString(index)
	for _, rest := range strings.Split(strings.ReplaceAll(format, "%%", ""), "%")[1:] {
		c.rejectIf(rest == "" || !strings.Contains("YymdHIMSpbBaAjuGVf", rest[:1]), "the directive at %"+rest+" in "+c.name,
			"use %Y %y %m %d %H %I %M %S %f %p %b %B %a %A %j %u %G and %V")
	}
	return newString(format)
}

// divideInts truncates toward zero.
func (b *binder) divideInts(x *expr.Expr, divisor int64) *expr.Expr {
	if divisor == 1 {
		return x
	}
	return b.applyArithmetic("//", x, newInt(divisor))
}

// computeModulo returns the remainder from 0 up to a positive divisor.
func (b *binder) computeModulo(x *expr.Expr, divisor int64) *expr.Expr {
	return b.call("%", b.call("+", b.call("%", x, newInt(divisor)), newInt(divisor)), newInt(divisor))
}

func (b *binder) getMicrosOfSecond(t *expr.Expr) *expr.Expr {
	t = b.cast(t, timestampType)
	return b.divideInts(b.call("int", b.call("-", t, b.call("truncate", t, newString("second")))), 1000)
}

func (b *binder) getEpochMicros(t *expr.Expr) *expr.Expr {
	return b.call("+", b.multiplyInts(b.call("int", b.cast(t, timestampType)), 1e6), b.getMicrosOfSecond(t))
}

// countMonths returns the number of months from the start of year 0 to that of t.
func (b *binder) countMonths(t *expr.Expr) *expr.Expr {
	return b.call("+", b.multiplyInts(b.call("year", t), 12), b.call("getMonth", t))
}

func (c *functionCall) extractPart(part string, index int) *expr.Expr {
	if unit, ok := getTimeUnits()[strings.ToLower(part)]; ok {
		part = unit.name
	}
	if part = strings.ToLower(part); getKind(c.args[index]) == column.Duration {
		return c.extractIntervalPart(part, c.call("int", c.args[index]))
	}
	t := c.getTime(index)
	formatInt := func(format string) *expr.Expr { return c.call("int", c.call("formatTime", t, newString(format))) }
	switch part {
	case "year", "month", "day", "hour", "minute":
		return c.call(part, t)
	case "second":
		return c.call("getSeconds", t)
	case "millisecond", "microsecond":
		micros := c.call("+", c.multiplyInts(c.call("getSeconds", t), 1e6), c.getMicrosOfSecond(t))
		return c.divideInts(micros, getTimeUnits()[part].nanos/1000)
	case "quarter":
		return c.divideInts(c.call("+", c.call("month", t), newInt(2)), 3)
	case "decade":
		return c.divideInts(c.call("year", t), 10)
	case "dow", "dayofweek", "weekday":
		return c.call("getDayOfWeek", t)
	case "isodow":
		return c.call("weekday", t)
	case "doy", "dayofyear":
		return c.call("+", c.call("getDayOfYear", t), newInt(1))
	case "week":
		return formatInt("%V")
	case "isoyear":
		return formatInt("%G")
	case "yearweek":
		return formatInt("%G%V")
	case "epoch":
		return c.applyArithmetic("/", c.getEpochMicros(t), newDouble(1e6))
	}
	panic(c.newUnsupportedError("the date part "+part, "docs/sql.md lists the supported parts"))
}

// extractIntervalPart reads a duration as DuckDB reads the difference of two timestamps: whole days, and then the rest.
func (c *functionCall) extractIntervalPart(part string, nanos *expr.Expr) *expr.Expr {
	if part == "epoch" {
		return c.applyArithmetic("/", c.divideInts(nanos, 1000), newDouble(1e6))
	}
	_, isLiteral := c.intervals[c.args[len(c.args)-1]]
	modulus, ok := map[string]time.Duration{"day": 0, "hour": 24 * time.Hour, "minute": time.Hour, "second": time.Minute}[part]
	c.rejectIf(!ok || isLiteral, "the part "+part+" of this interval", "use epoch(x), or date_diff")
	if part == "day" {
		return c.divideInts(nanos, nanosPerDay)
	}
	return c.divideInts(c.call("%", nanos, newInt(int64(modulus))), getTimeUnits()[part].nanos)
}

func (b *binder) truncateTime(t *expr.Expr, unit timeUnit) *expr.Expr {
	return b.cast(b.call("truncate", t, newString(unit.name)), timestampType)
}

// translateDateDiff counts the boundaries of a unit between two times.
func translateDateDiff(c *functionCall) *expr.Expr {
	unit, from, to := c.getUnit(0), c.getTime(1), c.getTime(2)
	if unit.days != 0 {
		return c.divideInts(c.call("daysBetween", from, to), unit.days)
	}
	countUnits := func(t *expr.Expr) *expr.Expr {
		if unit.months != 0 {
			return c.divideInts(c.countMonths(t), unit.months)
		}
		count, divisor := c.getEpochMicros(t), unit.nanos/1000
		if divisor >= 1e6 {
			count, divisor = c.call("int", c.cast(t, timestampType)), divisor/1e6
		}
		return c.divideInts(c.call("-", count, c.computeModulo(count, divisor)), divisor)
	}
	return c.call("-", countUnits(to), countUnits(from))
}

// translateDateSub counts the complete units between two times.
func translateDateSub(c *functionCall) *expr.Expr {
	unit, from, to := c.getUnit(0), c.getArgument(1, column.Timestamp), c.getArgument(2, column.Timestamp)
	if unit.months == 0 {
		return c.divideInts(c.call("-", c.getEpochMicros(to), c.getEpochMicros(from)), (unit.days*nanosPerDay+unit.nanos)/1000)
	}
	countComplete := func(earlier, later *expr.Expr) *expr.Expr {
		months := c.call("-", c.countMonths(later), c.countMonths(earlier))
		return c.call("-", months, c.call("int", c.call(">", c.addInterval(earlier, interval{months: months}), later)))
	}
	return c.divideInts(c.choose(c.call("<=", from, to), countComplete(from, to), c.call(expr.NegateOperator, countComplete(to, from))), unit.months)
}

// translateTimeBucket starts buckets of months at 2000-01-01, and others at Monday 2000-01-03.
func translateTimeBucket(c *functionCall) *expr.Expr {
	const originMicros = 946_857_600_000_000
	width, t := c.getArgument(0, column.Duration), c.getTime(1)
	var start *expr.Expr
	if v := c.getInterval(width); v.months != nil {
		months, _ := getConstantInt(v.months)
		c.rejectIf(months <= 0 || len(v.listParts()) > 1, "this width of time_bucket", "give a positive constant, in months or in shorter units")
		excess := c.computeModulo(c.call("-", c.countMonths(t), newInt(2000*12)), months)
		start = c.addInterval(c.call("truncate", t, newString("month")), interval{months: c.call(expr.NegateOperator, excess)})
	} else {
		nanos, _ := getConstantInt(c.call("int", width))
		c.rejectIf(nanos < 1000, "this width of time_bucket", "give a positive constant")
		c.rejectIf(c.env.Zone != "" && c.env.Zone != "UTC", "time_bucket with a template timezone", "use date_trunc")
		micros := c.getEpochMicros(t)
		start = c.call("fromEpoch", c.call("-", micros, c.computeModulo(c.call("-", micros, newInt(originMicros)), nanos/1000)), newString("us"))
	}
	return c.cast(start, t.Type())
}
