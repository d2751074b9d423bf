package pipeline_test

import (
	"strings"
	"testing"

	"edk/internal/diag"
	"edk/internal/parallel"
)

// assertDiagnostic checks that err is one diagnostic, positioned at the ^ in stages, that says expected.
func assertDiagnostic(t *testing.T, err error, stages, expected string) {
	t.Helper()
	var list diag.List
	if list.Add(err); len(list) != 1 {
		t.Fatalf("expected one diagnostic, got: %v", err)
	}
	actual := list[0].Err.Error()
	if list[0].Hint != "" {
		actual += " | " + list[0].Hint
	}
	if actual != expected {
		t.Errorf("\n  actual %s\nexpected %s", actual, expected)
	}
	if column := len("    stages: [") + strings.Index(stages, "^") + 1; list[0].Pos.Column != column {
		t.Errorf("reported at column %d, expected %d:\n%v", list[0].Pos.Column, column, err)
	}
}

func TestDiagnosticsGivePositionAndHint(t *testing.T) {
	const inside = "{partitionBy: [g]}, {partitionedTransform: {"
	for _, c := range [][2]string{
		{"{filter: ^lag(x) > 1}", "lag is a window function, which cannot be used here | use it in the selections of a window stage"},
		{
			"{withFields: {s: x / ^sum(x)}}",
			"sum is an aggregate function, which cannot be used here | a window stage gives its value to every row; an aggregate or pivot stage, to each group, but not inside another aggregate",
		},
		{
			"{aggregate: {aggregations: {s: sum(^max(x))}}}",
			"max is an aggregate function, which cannot be used here | a window stage gives its value to every row; an aggregate or pivot stage, to each group, but not inside another aggregate",
		},
		{
			"{aggregate: {aggregations: {s: ^rank()}}}",
			"rank is a window function, which cannot be used here | use it in the selections of a window stage",
		},
		{
			"{aggregate: {group_by: [g], aggregations: {s: ^x}}}",
			"field \"x\" has a value for each row, not for each group | add it to group_by, or aggregate it, as in first(x)",
		},
		{"{aggregate: {group_by: [g], aggregations: {^g: count()}}}", "the result would have two fields named \"g\" | rename one of them"},
		{
			"{aggregate: {group_by: {l: ^'[g]'}, aggregations: {n: count()}}}",
			"a key is made of scalars, but [g] is of type list<int> | give each part of the key an entry of its own, or turn the value into text with string()",
		},
		{
			"{aggregate: {aggregations: {n: count()}}}, {^limit: 1}",
			"limit needs a collection, but its input is a plain value of type struct<n:int> | compute one value from another with transform",
		},
		{
			"{window: {partition_by: [^rank()], selections: {n: rowNumber()}}}",
			"rank is a window function, which cannot be used here | use it in the selections of a window stage",
		},
		{
			"{window: {order_by: [t], selections: {n: \"^rollingSum(x, '1h')\"}}}",
			"rollingSum over a duration needs order_by to be a date or timestamp, not int; convert it with parseTime or fromEpoch, or give n as a number of rows",
		},
		{"{filter: ^x + 1}", "a condition must be a bool, but x + 1 is of type int | compare it with something, as in x > 0 or x != null"},
		{
			"{^transform: x}",
			"transform needs a plain value, but its input is a collection | compute fields with withFields or select, or reduce the rows to one value with aggregate",
		},
		{"{dropFields: [^xx]}", "there is no field \"xx\" here | did you mean \"x\"?"},
		{"{renameFields: {x: ^t}}", "the result would have two fields named \"t\" | drop or rename the other one"},
		{
			"{disaggregate: {collection: ^x}}",
			"disaggregate needs a list or a map, but x is of type int | to divide text, use split, as in tags.split(\",\")",
		},
		{
			"{withFields: {s: string(x)}}, {unpivot: {fields: [s, ^x]}}",
			"field \"x\" is of type int, but others that unpivot puts in one field are of type string | leave it out, or convert the fields to one type first, with string() for instance",
		},
		{"{pivot: {group_by: [g], name: t, values: [1, ^1], aggregation: count()}}", "values names \"1\" twice | remove or rename one of them"},
		{
			"{withFields: {y: string(x)}}, {concatenate: {inputs: [^b]}}",
			"field \"y\" is of type int in \"b\", but of type string in the rows before it | convert or rename one of them first",
		},
		{"{innerJoin: {right_input: b, using: [^t]}}", "the right side has no field \"t\", and `using` needs it on both | choose from: g, u, y"},
		{"{innerJoin: {right_input: b, using: [^u]}}", "the left side has no field \"u\", and `using` needs it on both | choose from: g, t, x"},
		{
			"{withFields: {g: string(g)}}, {innerJoin: {right_input: b, using: [^g]}}",
			"the left key g is of type string, but the right key g is of type int | convert one side, with string(), int() or date() for instance, or declare its type in the source's `fields`",
		},
		{
			"{semiJoin: {right_input: b, left_key: string(g), right_key: ^g}}",
			"the left key string(g) is of type string, but the right key g is of type int | convert one side, with string(), int() or date() for instance, or declare its type in the source's `fields`",
		},
		{
			"{semiJoin: {right_input: b, left_key: 'decimal(g, 2)', right_key: ^double(g)}}",
			"the left key decimal(g, 2) is of type decimal(2), but the right key double(g) is of type double, and a double is rarely equal to a decimal fraction | " +
				"match on decimal(double(g), 2) as right_key, or declare the double as decimal(2) in its source's `fields`",
		},
		{
			"{^semiJoin: {right_input: b, left_key: string(g)}}",
			"the left key string(g) is of type string, but the right key is of type int | convert one side, with string(), int() or date() for instance, or declare its type in the source's `fields`",
		},
		{
			"{^semiJoin: {right_input: b, left_key: [g, t]}}",
			"the keys differ in length: the left is (int, int) and the right is (int) | give left_key and right_key as lists of the same length, or name the fields with `using`",
		},
		{
			"{^leftJoin: {right_input: b, left_key: t, right_key: u}}",
			"the result would have two fields named \"g\" | both sides have it: set right_prefix, or choose and rename fields with right_selections",
		},
		{
			"{semiJoin: {right_input: b, where: left.t > right.^key}}",
			"right holds the row's fields, not its key | copy the key to a field first, with withFields: {id: key}",
		},
		{"{select: {selections: [^x + 1]}}", "there is no field \"x + 1\" here | an expression needs a name, as in {name: x + 1}"},
		{"{filter: x ^is null}", "cannot parse the expression: unexpected 'is' | a test for null is written x == null or x != null"},
		{"{aggregate: {aggregations: {m: ^avg(x)}}}", "unknown function \"avg\" | write mean(x)"},
		{"{semiJoin: {right_input: b, where: ^t > right.u}}", "`where` must say which side t is from | write left.t"},
		{
			"{^outerJoin: {right_input: b, where: left.t > right.u, right_prefix: r}}",
			"an outerJoin is keyed by the join value, and this one matches on `where` alone | add `many: true` to key it by the two rows' keys",
		},
		{
			"{sort: [t]}, {^innerJoin: {right_input: numbered}}",
			"both sides are keyed by position, so this would pair rows by their positions | name the fields to match, as in `using: [id]`; or, to pair by position, write out `left_key: key` and `right_key: key`",
		},
		{
			"{sort: [t]}, {withFields: {place: key}}, {^semiJoin: {right_input: numbered}}",
			"both sides are keyed by position, so this would pair rows by their positions | name the fields to match, as in `using: [id]`; or, to pair by position, write out `left_key: key` and `right_key: key`",
		},
		{"{aggregate: {aggregations: {s: x.^sum()}}}", "sum is not a method | write sum(x)"},
		{"{withFields: {s: '^coalesce(x, \"none\")'}}", "coalesce cannot take (int, string) | convert the arguments to one type, with string(x), int(s) or double(s)"},
		{"{innerJoin: {right_input: ^total}}", "\"total\" is a plain value, not a collection | read it in an expression, as inputs[\"total\"]"},
		{
			"{asOfJoin: {right_input: b, using: [g], left_time: ^string(t), right_time: string(u)}}",
			"a time must be a timestamp, date, duration or number, but string(t) is of type string | read text as a time with parseTime, or with date_format in the source",
		},
		{
			"{asOfJoin: {right_input: b, using: [g], left_time: t, right_time: u, tolerance: ^5m}}",
			"the times are of type int, so tolerance must be a number of zero or more, not \"5m\" | give it in the times' own unit, or turn them into timestamps with fromEpoch",
		},
		{
			"{^partitionedTransform: {stages: [{limit: 1}]}}",
			"partitionedTransform needs a partitioned input | put a partitionBy stage just before it",
		},
		{inside + "other: ^b, stages: [{limit: 1}]}}", "\"b\" is not partitioned | end its pipeline with partitionBy"},
		{
			"{withFields: {g: string(g)}}, " + inside + "other: ^pb, stages: [{limit: 1}]}}",
			"the partition fields do not match: this has [g: string], but \"pb\" has [g: int] | partition both by fields of the same types; they pair by name, or else by position",
		},
	} {
		t.Run(c[0], func(t *testing.T) {
			_, err := compileStages(strings.Replace(c[0], "^", "", 1))
			assertDiagnostic(t, err, c[0], c[1])
		})
	}
}

func TestFailuresNameTheRowWithOrWithoutSpilling(t *testing.T) {
	var a, b []row
	for i := range 50 {
		a, b = append(a, row{[]int{i}, []int{i / 40, i, i - 45}}), append(b, row{[]int{i}, []int{min(i, 1), i, i}})
	}
	for _, c := range [][2]string{
		{
			"{window: {selections: {q: ^diff(sign(x * 2 + 1) * 5000000000000000000)}}}",
			"pipeline \"p\": diff(sign(x * 2 + 1) * 5000000000000000000) fails at key 45: " +
				"int overflow: the difference does not fit 64 bits; use diff(decimal(x, 0)) or diff(double(x))",
		},
		{"{withFields: {q: ^int(t / x)}}", "pipeline \"p\": int(t / x) fails at key 45: division by zero"},
		{"{window: {order_by: [t], selections: {q: ^int(t / lag(x))}}}", "pipeline \"p\": int(t / lag(x)) fails at key 46: division by zero"},
		{
			"{window: {selections: {q: ^cumSum(t * 10000000000000000)}}}",
			"pipeline \"p\": cumSum(t * 10000000000000000) fails at key 43: int overflow: the sum does not fit 64 bits; sum decimal(x, 0) or double(x) instead",
		},
		{
			"{window: {order_by: [t], selections: {q: ^sum(t * 10000000000000000)}}}",
			"pipeline \"p\": sum(t * 10000000000000000) fails at key 0: int overflow: the sum does not fit 64 bits; sum decimal(x, 0) or double(x) instead",
		},
		{
			"{aggregate: {group_by: [g], aggregations: {q: ^sum(t * 100000000000000000)}}}",
			"pipeline \"p\": sum(t * 100000000000000000) fails at key 0: int overflow: the sum does not fit 64 bits; sum decimal(x, 0) or double(x) instead",
		},
		{
			"{^error: {if: x > 2, message: string(x) + ' is too much'}}",
			"pipeline \"p\" fails a check; rows where x > 2: 2\n  key 48: 3 is too much\n  key 49: 4 is too much",
		},
		{
			"{select: {selections: [g], output_key: ^g}}",
			"pipeline \"p\": output_key is 0 for two rows, those with keys 0 and 1 | add a part that tells them apart, or keep one with distinct first",
		},
		{
			"{^leftJoin: {right_input: b, using: [g]}}",
			"pipeline \"p\": the left row with key 40 matches more than one right row for the join value 1: those with keys 1 and 2 | set `many: true` to get a row for each match, or remove the repeats first with distinct",
		},
		{
			"{^outerJoin: {right_input: b, left_key: g, right_key: u, right_prefix: r}}",
			"pipeline \"p\": outerJoin would give two rows the key 0 | set `many: true` to key each row by the keys of the two it came from, or remove the repeats first with distinct",
		},
		{
			"{filter: key < 2}, {^outerJoin: {right_input: b, left_key: 'key == 0 ? null : key', right_key: 'key == 0 ? null : key', right_prefix: r}}",
			"pipeline \"p\": outerJoin would give two rows the key null | a null join value matches nothing: set `match_nulls: true` to pair nulls, and also `many: true` if one side has several",
		},
		{
			"{withFields: {y: 9007199254740993}}, {withFields: {d: 0.5}}, {unpivot: {fields: [d, ^y]}}",
			"pipeline \"p\": y fails at key 0: 9007199254740993 would be rounded on becoming a double; convert it with double() if that is fine",
		},
		{
			"{filter: g == 1}, {partitionBy: [g]}, {^partitionedTransform: {other: pb, unpaired: error, stages: [{limit: 1}]}}",
			"pipeline \"p\": partitions with no partner: 1\n  0 is only in other | set `unpaired` to drop or empty to go on without them",
		},
	} {
		t.Run(c[0], func(t *testing.T) {
			plan, err := compileStages(strings.Replace(c[0], "^", "", 1))
			if err != nil {
				t.Fatal(err)
			}
			job := parallel.NewJob(t.Context())
			_, err = runPlan(job, plan, a, b)
			assertDiagnostic(t, err, c[0], c[1])
			job.SetMemory(4000)
			job.ChunkRows = 4
			_, err = runPlan(job, plan, a, b)
			assertDiagnostic(t, err, c[0], c[1])
		})
	}
}
