package sql

import (
	"edk/internal/column"
	"edk/internal/expr"
)

func listListFunctions() functionTable {
	return functionTable{
		"list_value list_pack": {0, variadic, func(c *functionCall) *expr.Expr { return c.newList(c.unify(c.args...)...) }},
		"array_extract list_extract list_element struct_extract": {2, 2, func(c *functionCall) *expr.Expr {
			switch x := c.args[0]; getKind(x) {
			case column.Struct:
				return c.selectField(x, c.requireConstantString(1))
			case column.Map:
				return c.call(expr.IndexOperator, x, c.args[1])
			case column.String:
				return c.call("sqlSubstring", x, c.getArgument(1, column.Int), newInt(1))
			}
			return c.getListItem(c.getList(0), c.getArgument(1, column.Int))
		}},
		"array_slice list_slice": {3, 3, translateSlice},
		"list_contains array_contains list_has array_has": {2, 2, func(c *functionCall) *expr.Expr {
			list := c.getList(0)
			return c.call("in", c.unify(c.args[1], newNull(c.getItemType(list)))[0], list)
		}},
		"list_concat list_cat array_concat array_cat": {1, variadic, func(c *functionCall) *expr.Expr {
			lists := make([]*expr.Expr, len(c.args))
			for i := range lists {
				lists[i] = c.call("coalesce", c.getList(i), c.newList())
			}
			return c.fold("+", c.unify(lists...)...)
		}},
		"list_append array_append": {2, 2, func(c *functionCall) *expr.Expr {
			return c.callFunction("list_concat", c.args[0], c.newList(c.args[1]))
		}},
		"list_prepend array_prepend": {2, 2, func(c *functionCall) *expr.Expr {
			return c.callFunction("list_concat", c.newList(c.args[0]), c.args[1])
		}},
		"list_reverse array_reverse": {1, 1, func(c *functionCall) *expr.Expr { return c.call("reverse", c.getList(0)) }},
		"list_sort array_sort": {1, 1, func(c *functionCall) *expr.Expr {
			return c.call("+", c.call("sort", c.getNonNullItems()), c.loop("filter", c.args[0], c.isNull))
		}},
		"list_distinct array_distinct": {1, 1, func(c *functionCall) *expr.Expr { return c.call("distinct", c.getNonNullItems()) }},
		"list_unique array_unique":     {1, 1, func(c *functionCall) *expr.Expr { return c.call("size", c.call("distinct", c.getNonNullItems())) }},
		"flatten":                      {1, 1, func(c *functionCall) *expr.Expr { return c.call("flatten", c.getNonNullItems()) }},
		"list_min":                     {1, 1, func(c *functionCall) *expr.Expr { return c.call("listMin", c.getList(0)) }},
		"list_max":                     {1, 1, func(c *functionCall) *expr.Expr { return c.call("listMax", c.getList(0)) }},
		"list_avg":                     {1, 1, func(c *functionCall) *expr.Expr { return c.call("listMean", c.getList(0)) }},
		"list_sum": {1, 1, func(c *functionCall) *expr.Expr {
			return c.keepIf(c.call(">", c.call("size", c.getNonNullItems()), newInt(0)), c.call("listSum", c.args[0]))
		}},
		"array_to_string": {2, 2, func(c *functionCall) *expr.Expr {
			items := c.cast(c.getNonNullItems(), column.ListOf(stringType))
			hasValue := c.call("||", c.call(">", c.call("size", items), newInt(0)), c.call("==", c.call("size", c.args[0]), newInt(0)))
			return c.keepIf(hasValue, c.call("join", items, c.getString(1)))
		}},
		"range generate_series": {1, 3, translateSeries},
	}
}

func (c *functionCall) getList(index int) *expr.Expr {
	c.getItemType(c.args[index])
	return c.args[index]
}

func (c *functionCall) getNonNullItems() *expr.Expr {
	return c.loop("filter", c.args[0], c.isNotNull)
}

// toIndex converts a position that counts from 1, or from the end if it is negative, to an index from 0.
func (b *binder) toIndex(sequence, position *expr.Expr) *expr.Expr {
	if n, ok := getConstantInt(position); ok && n >= 0 {
		return newInt(n - 1)
	}
	return b.call("+", position, b.choose(b.call("<", position, newInt(0)), b.call("size", sequence), newInt(-1)))
}

func (b *binder) getListItem(list, position *expr.Expr) *expr.Expr {
	return b.call(expr.IndexOperator, list, b.toIndex(list, position))
}

func translateSlice(c *functionCall) *expr.Expr {
	x, function := c.args[0], "substring"
	if getKind(x) != column.String {
		x, function = c.getList(0), "slice"
	}
	size := c.call("size", x)
	from := c.call("clip", c.toIndex(x, c.getArgument(1, column.Int)), newInt(0), size)
	to := c.call("clip", c.call("+", c.toIndex(x, c.getArgument(2, column.Int)), newInt(1)), from, size)
	return c.call(function, x, from, to)
}

// translateSeries lists the values from a start up to a stop, which generate_series includes and range does not.
func translateSeries(c *functionCall) *expr.Expr {
	if len(c.args) == 1 {
		c.args = []*expr.Expr{newInt(0), c.args[0]}
	}
	if len(c.args) == 2 {
		c.args = append(c.args, newInt(1))
	}
	kind := column.Int
	if getKind(c.args[2]) == column.Duration || getKind(c.args[0]) == column.Date || getKind(c.args[0]) == column.Timestamp {
		kind = column.Timestamp
	}
	start, stop := c.getArgument(0, kind), c.getArgument(1, kind)
	var step, distance *expr.Expr // in one unit
	getValue := func(index *expr.Expr) *expr.Expr { return c.call("+", start, c.call("*", index, step)) }
	if kind == column.Int {
		step, distance = c.getArgument(2, kind), c.call("-", stop, start)
	} else {
		stride := c.getArgument(2, column.Duration)
		getValue = func(index *expr.Expr) *expr.Expr {
			return c.applyArithmetic("+", start, c.applyArithmetic("*", stride, index))
		}
		if v := c.getInterval(stride); v.months != nil {
			c.rejectIf(len(v.listParts()) > 1, "a step of both months and days in "+c.name, "step by one of them")
			// DuckDB adds each step to the previous value, so a day that February lacks would drift.
			start = c.failIf(c.call(">", c.call("day", start), newInt(28)), c.name+" by months from a day after the 28th is not supported", start)
			step, distance = v.months, c.call("-", c.countMonths(stop), c.countMonths(start))
		} else {
			step, distance = c.divideInts(c.call("int", stride), 1000), c.call("-", c.getEpochMicros(stop), c.getEpochMicros(start))
		}
	}
	// One more than fit covers a day that is shorter than 24 hours.
	count := c.call("greatest", c.call("+", c.applyArithmetic("//", distance, step), newInt(2)), newInt(0))
	operator := map[string]string{"range": "<", "generate_series": "<="}[c.name]
	return c.loop("filter", c.loop("map", c.call("lists.range", count), getValue), func(value *expr.Expr) *expr.Expr {
		return c.choose(c.call(">", step, newInt(0)), c.call(operator, value, stop), c.call(operator, stop, value))
	})
}
