package sql

import (
	"slices"
	"strings"
	"sync"

	"edk/internal/column"
	"edk/internal/expr"
)

// An aggregation is a call of one of DuckDB's aggregates, in a group or over a window.
type aggregation struct {
	functionCall

	isDistinct bool
	filter     *expr.Expr // or nil
	order      []sortKey

	// emit returns the result of one of the engine's aggregates.
	emit func(function string, args ...*expr.Expr) *expr.Expr
	// numberRows returns each input row's number within its group and partition. It is nil over a window.
	numberRows func(partition []*expr.Expr, order []sortKey) *expr.Expr
}

type aggregateFunction struct {
	minArgs, maxArgs int
	translate        func(c *aggregation) *expr.Expr
}

var getAggregateFunctions = sync.OnceValue(func() map[string]aggregateFunction {
	rename := func(function string, argCount int) aggregateFunction {
		return aggregateFunction{argCount, argCount, func(c *aggregation) *expr.Expr { return c.apply(function, c.args...) }}
	}
	return expandAliases(map[string]aggregateFunction{
		"count count_star":                {0, 1, translateCount},
		"count_if countif":                {1, 1, func(c *aggregation) *expr.Expr { return c.sumValues(c.cast(c.args[0], boolType)) }},
		"sum fsum kahan_sum sumkahan":     {1, 1, func(c *aggregation) *expr.Expr { return c.sumValues(c.args[0]) }},
		"avg mean favg":                   rename("mean", 1),
		"min":                             rename("min", 1),
		"max":                             rename("max", 1),
		"bool_and":                        rename("all", 1),
		"bool_or":                         rename("any", 1),
		"stddev stddev_samp":              rename("stddev", 1),
		"variance var_samp":               rename("variance", 1),
		"covar_samp":                      rename("covariance", 2),
		"weighted_avg wavg":               rename("weightedMean", 2),
		"corr":                            {2, 2, translateCorrelation},
		"var_pop":                         {1, 1, func(c *aggregation) *expr.Expr { return c.scaleToPopulation("variance") }},
		"stddev_pop":                      {1, 1, func(c *aggregation) *expr.Expr { return c.call("sqrt", c.scaleToPopulation("variance")) }},
		"covar_pop":                       {2, 2, func(c *aggregation) *expr.Expr { return c.scaleToPopulation("covariance") }},
		"arg_min argmin min_by":           {2, 2, func(c *aggregation) *expr.Expr { return c.selectExtreme("argMin") }},
		"arg_max argmax max_by":           {2, 2, func(c *aggregation) *expr.Expr { return c.selectExtreme("argMax") }},
		"first arbitrary":                 {1, 1, func(c *aggregation) *expr.Expr { return c.selectEnd("first", "argMin") }},
		"last":                            {1, 1, func(c *aggregation) *expr.Expr { return c.selectEnd("last", "argMax") }},
		"any_value":                       {1, 1, translateAnyValue},
		"mode":                            {0, 1, translateMode},
		"median":                          {1, 1, func(c *aggregation) *expr.Expr { return c.interpolateQuantile(c.args[0], newDouble(0.5)) }},
		"quantile_cont":                   {1, 2, func(c *aggregation) *expr.Expr { return c.translateQuantile(c.interpolateQuantile) }},
		"quantile_disc quantile":          {1, 2, func(c *aggregation) *expr.Expr { return c.translateQuantile(c.selectQuantile) }},
		"list array_agg":                  {1, 1, func(c *aggregation) *expr.Expr { return c.collectValues(c.args[0]) }},
		"string_agg group_concat listagg": {1, 2, translateStringAgg},
	})
})

// expandAliases splits each key of table at spaces.
func expandAliases[T any](table map[string]T) map[string]T {
	expanded := map[string]T{}
	for names, entry := range table {
		for name := range strings.FieldsSeq(names) {
			expanded[name] = entry
		}
	}
	return expanded
}

func (c *aggregation) translate() *expr.Expr {
	f := getAggregateFunctions()[c.name]
	c.checkArgumentCount(f.minArgs, f.maxArgs)
	if c.isDistinct && !slices.Contains([]string{"count", "min", "max", "bool_and", "bool_or"}, c.name) {
		c.rejectIf(c.numberRows == nil, c.name+"(DISTINCT …) over a window", "aggregate in a subquery")
		partition := slices.Clone(c.args)
		if c.filter != nil {
			partition = append(partition, c.filter)
		}
		c.filter = c.fold("&&", c.filter, c.call(equalOperator, c.numberRows(partition, nil), newInt(1)))
	}
	return f.translate(c)
}

// apply aggregates the rows that pass the filter, with a function that skips a row whose first argument is null.
func (c *aggregation) apply(function string, args ...*expr.Expr) *expr.Expr {
	return c.emit(function, append([]*expr.Expr{c.keepIf(c.filter, args[0])}, args[1:]...)...)
}

// keepIfAny returns value, or null if no row has an x.
func (c *aggregation) keepIfAny(x, value *expr.Expr) *expr.Expr {
	return c.keepIf(c.call(">", c.apply("count", x), newInt(0)), value)
}

func translateCount(c *aggregation) *expr.Expr {
	switch {
	case len(c.args) == 0 && c.filter == nil:
		return c.emit("count")
	case len(c.args) == 0:
		return c.emit("countIf", c.filter)
	case c.isDistinct:
		return c.apply("countDistinct", c.args[0])
	}
	return c.apply("count", c.args[0])
}

func (c *aggregation) sumValues(x *expr.Expr) *expr.Expr {
	if getKind(x) == column.Bool {
		return c.keepIfAny(x, c.apply("countIf", x))
	}
	return c.keepIfAny(x, c.apply("sum", x))
}

// countCompleteRows counts the rows in which no argument is null.
func (c *aggregation) countCompleteRows() *expr.Expr {
	return c.apply("countIf", c.fold("&&", mapSlice(c.args, c.isNotNull)...))
}

// translateCorrelation gives NaN, not null, for a constant argument.
func translateCorrelation(c *aggregation) *expr.Expr {
	return c.keepIf(c.call(">", c.countCompleteRows(), newInt(0)), c.call("coalesce", c.apply("corr", c.args...), c.call("/", newDouble(0), newDouble(0))))
}

func (c *aggregation) scaleToPopulation(function string) *expr.Expr {
	count := c.cast(c.countCompleteRows(), doubleType)
	scaled := c.call("/", c.call("*", c.apply(function, c.args...), c.call("-", count, newDouble(1))), count)
	return c.choose(c.call(equalOperator, count, newDouble(1)), newDouble(0), scaled)
}

// getRowPosition returns each row's position in the call's ORDER BY.
func (c *aggregation) getRowPosition() *expr.Expr {
	c.rejectIf(c.numberRows == nil, "ORDER BY in the arguments of a window function", "order the window itself")
	return c.numberRows(nil, c.order)
}

func (c *aggregation) selectExtreme(function string) *expr.Expr {
	c.rejectIf(len(c.order) > 0, "ORDER BY in "+c.name, "write first(x ORDER BY a, b)")
	return c.apply(function, c.args...)
}

// selectEnd returns the value in the first or last row, even if it is null there.
func (c *aggregation) selectEnd(function, orderedFunction string) *expr.Expr {
	if len(c.order) == 0 && c.filter == nil {
		return c.emit(function+"Value", c.args[0])
	}
	boxed := c.newStruct([]string{"value"}, c.args[0])
	if len(c.order) == 0 {
		return c.selectField(c.apply(function, boxed), "value")
	}
	return c.selectField(c.apply(orderedFunction, boxed, c.getRowPosition()), "value")
}

func translateAnyValue(c *aggregation) *expr.Expr {
	if len(c.order) > 0 {
		return c.apply("argMin", c.args[0], c.getRowPosition())
	}
	return c.apply("first", c.args[0])
}

func translateMode(c *aggregation) *expr.Expr {
	c.rejectIf(len(c.order) > 0, "mode with ORDER BY or WITHIN GROUP", "write mode(x), which breaks a tie by the earlier row")
	c.checkArgumentCount(1, 1)
	return c.apply("mode", c.args[0])
}

func (c *aggregation) translateQuantile(compute func(x, fraction *expr.Expr) *expr.Expr) *expr.Expr {
	x, fraction := c.args[0], c.args[len(c.args)-1]
	if len(c.args) == 1 && len(c.order) == 1 { // WITHIN GROUP
		x = c.order[0].tree
	} else {
		c.checkArgumentCount(2, 2)
	}
	c.rejectIf(len(c.order) > 0 && c.order[0].desc, "a descending "+c.name, "subtract the fraction from 1")
	c.rejectIf(getKind(fraction) == column.List, c.name+" with a list of fractions", "call it once for each")
	v, ok := getConstant(c.cast(fraction, doubleType), column.Double)
	c.rejectIf(!ok || !(v.Doubles[0] >= 0 && v.Doubles[0] <= 1), c.name+" of other than a constant from 0 to 1", "write "+c.name+"(x, 0.9)")
	return compute(x, fraction)
}

func (c *aggregation) interpolateQuantile(x, fraction *expr.Expr) *expr.Expr {
	switch getKind(x) {
	case column.Decimal: // DuckDB interpolates the unscaled integers as doubles, and truncates
		sorted := c.call("sort", c.apply("collect", x))
		position := c.call("*", c.cast(c.call("-", c.apply("count", x), newInt(1)), doubleType), c.cast(fraction, doubleType))
		unit := c.cast(newString("1"+strings.Repeat("0", x.Type().Scale)), column.DecimalOf(0))
		getUnscaled := func(round string) *expr.Expr {
			return c.cast(c.call("*", c.call(expr.IndexOperator, sorted, c.call("int", c.call(round, position))), unit), doubleType)
		}
		weight := c.call("-", position, c.call("floor", position))
		unscaled := c.call("+", c.call("*", getUnscaled("floor"), c.call("-", newDouble(1), weight)), c.call("*", getUnscaled("ceil"), weight))
		return c.cast(c.call("/", c.call("math.trunc", unscaled), c.cast(unit, doubleType)), x.Type())
	case column.Date, column.Timestamp, column.String, column.Bool:
		panic(c.newUnsupportedError(c.name+" of type "+x.Type().String(), "use quantile_disc"))
	}
	return c.apply("quantile", x, c.cast(fraction, doubleType))
}

func (c *aggregation) selectQuantile(x, fraction *expr.Expr) *expr.Expr {
	rank := c.call("int", c.call("ceil", c.call("*", c.apply("count", x), fraction)))
	return c.call(expr.IndexOperator, c.call("sort", c.apply("collect", x)), c.call("-", c.call("greatest", rank, newInt(1)), newInt(1)))
}

// collectValues returns the list of x, nulls included, or null if there are no rows.
func (c *aggregation) collectValues(x *expr.Expr) *expr.Expr {
	var boxes *expr.Expr
	if len(c.order) > 0 {
		boxes = c.apply("collect", c.newStruct([]string{"value", "position"}, x, c.getRowPosition()))
		boxes = c.loop("sortBy", boxes, func(box *expr.Expr) *expr.Expr { return c.selectField(box, "position") })
	} else {
		boxes = c.apply("collect", c.newStruct([]string{"value"}, x))
	}
	return c.keepIfAny(newInt(1), c.loop("map", boxes, func(box *expr.Expr) *expr.Expr { return c.selectField(box, "value") }))
}

func translateStringAgg(c *aggregation) *expr.Expr {
	x, separator := c.cast(c.args[0], stringType), newString(",")
	if len(c.args) == 2 {
		separator = newString(c.requireConstantString(1))
	}
	if len(c.order) == 0 {
		return c.apply("stringAgg", x, separator)
	}
	c.filter = c.fold("&&", c.filter, c.isNotNull(x))
	return c.call("join", c.collectValues(x), separator)
}
