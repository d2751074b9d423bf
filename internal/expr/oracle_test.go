package expr_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"edk/internal/expr"

	celgo "github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/ext"

	"edk/internal/column"
	"edk/internal/text"
)

// The rules make expressions of a type, named by a letter: int, double, bool,
// string, list of ints, timestamp or duration (u). <i> is an operand, and <n> one
// that may be an int but is used as a double. A rule is the same in plain CEL,
// where a null operand is made to give null, unless it says otherwise after "~".
var rules = map[byte][]string{
	'i': {
		"<i> + <i>", "<i> - <i>", "<i> * <i>", "int(<i> / <i>)", "<i> % <i>", "-(<i>)", "size(<s>)", "size(<l>)", "int(<d>)", "int(<s>)", "int(<t>)",
		"math.abs(<i>)", "math.sign(<i>)", "math.greatest(<i>, <i>, <i>)", "math.bitXor(<i>, <i>)", "math.bitShiftRight(<i>, <i>)",
		"<s>.indexOf(<s>)", "<s>.indexOf(<s>, <i>)", "<s>.lastIndexOf(<s>)", "<s>.lastIndexOf(<s>, <i>)",
		"<t>.getDayOfYear()", "<t>.getDayOfWeek()", "<t>.getMonth()", `<t>.getHours("Australia/Lord_Howe")`, `<t>.getDate("-03:30")`, "<t>.getMilliseconds()", "<u>.getMilliseconds() ~ strict $0.getMilliseconds() % 1000",
		"(<i>).orValue(<i>) ~ $0 != null ? $0 : $1",
		"<l>[<i>] ~ strict $1 < 0 || $1 >= size($0) ? null : $0[$1]",
		"<b> ? <i> : <i> ~ $0 == true ? $1 : $2", "coalesce(<i>, <i>) ~ $0 != null ? $0 : $1", "cel.bind(x, <i>, <I>) ~ cel.bind(x, $0, #1)",
	},
	'd': {
		"<d> + <n>", "<n> - <d>", "<d> * <n>", "<n> / <d>", "-(<d>)", "double(<i>)", "math.floor(<d>)", "math.round(<d>)", "math.abs(<d>)", "math.sqrt(<n>)",
		"<b> ? <d> : <n> ~ $0 == true ? $1 : $2 == null ? null : double($2)",
	},
	'b': {
		"<i> < <i>", "<i> >= <i>", "<s> <= <s>", "<s> > <s>", "<t> < <t>", "<u> > <u>", "!(<b>)", "math.isNaN(<d>)",
		"<d> > <n> ~ strict !math.isNaN($0) && !math.isNaN(double($1)) && $0 > double($1)",
		"<i> == <i> ~ $0 == $1", "<s> != <s> ~ $0 != $1", "<d> == <d> ~ $0 == $1", "<l> == <l> ~ $0 == $1", "<t> == <t> ~ $0 == $1", "<i> == null ~ $0 == null",
		"<i> in <l>", "<s>.contains(<s>)", "<s>.startsWith(<s>)", "<s>.endsWith(<s>)", `<s>.matches("^a.*b$|[é,]")`,
		"<b> && <b> ~ $0 == false || $1 == false ? false : $0 == null || $1 == null ? null : true",
		"<b> || <b> ~ $0 == true || $1 == true ? true : $0 == null || $1 == null ? null : false",
		"<l>.exists(x, <B>) ~ $0 == null ? null : $0.exists(x, #1 == true) ? true : $0.exists(x, #1 == null) ? null : false",
		"<l>.all(x, <B>) ~ $0 == null ? null : $0.exists(x, #1 == false) ? false : $0.exists(x, #1 == null) ? null : true",
		"<l>.exists_one(x, <B>) ~ $0 == null ? null : $0.exists_one(x, #1 == true)",
	},
	's': {
		"<s> + <s>", "string(<i>)", "string(<b>)", "string(<t>)", "<s>.lowerAscii()", "<s>.upperAscii()", "<s>.trim()", "<s>.reverse()", "strings.quote(<s>)",
		"<s>.charAt(<i>)", "<s>.substring(<i>)", "<s>.substring(<i>, <i>)", "<s>.replace(<s>, <s>)", "<s>.replace(<s>, <s>, <i>)",
		`<s>.split(<s>).join("/")`, `<s>.split(<s>, <i>).join("/")`, `"%d %.2f%% %s %X %e %s".format([<i>, <d>, <s>, <s>, <d>, <l>]) ~ ` +
			`null in [$0, $1, $2, $3, $4, $5] ? null : "%d %.2f%% %s %X %e %s".format([$0, $1, $2, $3, $4, $5])`,
		"<b> ? <s> : <s> ~ $0 == true ? $1 : $2",
	},
	'l': {
		"[<i>, <i>] ~ [$0, $1]", "<l> + <l>", "<l>.reverse()", "<l>.distinct()", "<l>.slice(<i>, <i>)", "lists.range(<i> % 5)", "<b> ? <l> : <l> ~ $0 == true ? $1 : $2",
		"<l>.map(x, <I>) ~ $0 == null ? null : $0.map(x, #1)", "<l>.filter(x, <B>) ~ $0 == null ? null : $0.filter(x, #1 == true)",
		"<l>.filter(x, x != null).sort() ~ $0 == null ? null : $0.filter(x, x != null).sort()",
	},
	't': {"<t> + <u>", "<t> - <u>"},
	'u': {"<t> - <t>", "<u> + <u>"},
}

var leaves = map[byte][]string{
	'i': {"i", "j", "0", "1", "2", "(-1)"}, 'd': {"d", "0.0", "2.5"}, 'b': {"b", "true", "false"}, 's': {"s", "r", `""`, `"a"`, `"é,"`},
	'l': {"l", "[1, 0]"}, 't': {"t", `timestamp("2020-02-29T12:00:00Z")`}, 'u': {"u", `duration("-1.5h")`},
}

var operandPattern = regexp.MustCompile(`<[a-zA-Z]>`)

type generator struct {
	*rand.Rand
	names int
}

func choose[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }

// expression returns a random expression, and the same in plain CEL. A capital letter brings x into scope.
func (g *generator) expression(kind byte, depth int, hasX bool) (ours, plain string) {
	if depth == 0 || g.IntN(8) == 0 {
		if hasX && kind == 'i' && g.IntN(2) == 0 {
			return "x", "x"
		}
		leaf := choose(g.Rand, leaves[kind])
		return leaf, leaf
	}
	rule, formatted, custom := strings.Cut(choose(g.Rand, rules[kind]), " ~ ")
	formatted, strict := strings.CutPrefix(formatted, "strict ")
	var names, operands, swaps, uses []string
	ours = operandPattern.ReplaceAllStringFunc(rule, func(operand string) string {
		kind, name := operand[1]|0x20, fmt.Sprint("v", g.names)
		use := name
		if g.names++; kind == 'n' {
			kind, use = choose(g.Rand, []byte("id")), "double("+name+")"
		}
		ours, plain := g.expression(kind, depth-1, hasX || operand[1] < 'a')
		swaps = append(swaps, fmt.Sprint("$", len(names)), name, fmt.Sprint("#", len(names)), "("+plain+")")
		names, operands, uses = append(names, name), append(operands, plain), append(uses, use)
		return "(" + ours + ")"
	})
	plain = strings.NewReplacer(swaps...).Replace(formatted)
	if !custom {
		plain = operandPattern.ReplaceAllStringFunc(rule, func(string) (use string) { use, uses = uses[0], uses[1:]; return use })
	}
	if strict || !custom {
		plain = fmt.Sprintf("null in [%s] ? null : (%s)", strings.Join(names, ", "), plain)
	}
	for i, name := range names {
		if strings.Contains(plain, name) {
			plain = fmt.Sprintf("cel.bind(%s, %s, %s)", name, operands[i], plain)
		}
	}
	return ours, plain
}

func randomRows(r *rand.Rand, n int) *table {
	rows := new(table)
	add := func(name string, t column.Type, all string) {
		v := parseVector(t, all+"|~")
		picks := make([]int32, n)
		for i := range picks {
			picks[i] = int32(r.IntN(v.Len))
		}
		if v = v.Take(picks); name == "r" {
			v = v.Flat()
		}
		rows.field(name, v)
	}
	add("i", intType, "0|1|2|3|-1|-7|9223372036854775807|-9223372036854775808")
	add("j", intType, "0|1|2|3|4")
	add("d", doubleType, "0|-0.0|1.5|-2.5|1e19|NaN|Infinity")
	add("b", boolType, "true|false")
	add("s", stringType, "|a|ab| aé,b |12")
	add("r", stringType, "b|,|aAZz@[`{|-3|é\"\n")
	add("l", column.ListOf(intType), "[]|[0]|[3,1,3]|[2,null]")
	add("t", column.Timestamp.Type(), "1969-12-31T23:59:59.999999999Z|2021-10-02T15:45:00Z|2040-12-31T20:00:00.25Z|9999-12-31T23:00:00Z")
	add("u", column.Duration.Type(), "1ns|-90m|2000000h")
	return rows
}

func toCELValue(v *column.Vector, i int) ref.Val {
	switch kind := v.Type.Kind; {
	case v.IsNull(i):
		return types.NullValue
	case kind == column.Int:
		return types.Int(v.Ints[i])
	case kind == column.Bool:
		return types.Bool(v.True(i))
	case kind == column.Double:
		return types.Double(v.Doubles[i])
	case kind == column.String:
		return types.String(v.Str(i))
	case kind == column.Timestamp:
		return types.Timestamp{Time: text.Time(v, i)}
	case kind == column.Duration:
		return types.Duration{Duration: time.Duration(v.Ints[i])}
	}
	var items []ref.Val
	for j, to := v.Range(i); j < to; j++ {
		items = append(items, toCELValue(v.Children[0], j))
	}
	return types.NewRefValList(types.DefaultTypeAdapter, items)
}

func formatted(v ref.Val) string {
	switch v := v.(type) {
	case types.Double:
		return fmt.Sprint(float64(v), math.Signbit(float64(v)) && !math.IsNaN(float64(v)))
	case traits.Lister:
		var items []string
		for it := v.Iterator(); it.HasNext() == types.True; {
			items = append(items, formatted(it.Next()))
		}
		return fmt.Sprint(items)
	}
	return types.Format(v)
}

func TestAgreesWithInterpreter(t *testing.T) {
	env, err := celgo.NewEnv(ext.Strings(), ext.Math(), ext.Lists(), ext.Bindings())
	if err != nil {
		t.Fatal(err)
	}
	for seed := range uint64(600) {
		g := &generator{Rand: rand.New(rand.NewPCG(seed, 1)), names: 1000}
		rows := randomRows(g.Rand, 40)
		ours, plain := g.expression(choose(g.Rand, []byte("iidbbssltu")), 1+int(seed%3), false)
		tree, issues := env.Parse(plain)
		if issues.Err() != nil {
			t.Fatal(issues.Err())
		}
		program, err := env.Program(tree)
		if err != nil {
			t.Fatal(err)
		}
		vs, _ := column.Vectors(rows.batch.Fields)
		expected := make([]string, rows.batch.Len) // empty where the row fails
		for i := range expected {
			row := map[string]any{}
			for f, v := range vs {
				row[rows.schema.Fields[f].Name] = toCELValue(v, i)
			}
			if v, _, err := program.Eval(row); err == nil {
				expected[i] = formatted(v)
			}
		}
		e := mustCompile(t, ours, rows.scope())
		assertRoundTrips(t, rows, e)
		assertCanFailIsSound(t, rows, e)
		for _, size := range []int{1, 3, len(expected)} {
			if problem := findMismatch(mustNewProgram(t, e, 0), &rows.batch, size, expected); problem != "" {
				t.Errorf("seed %d, batches of %d: %s\n%s", seed, size, ours, problem)
				break
			}
		}
	}
}

// findMismatch runs e in batches, going on after each failing row.
func findMismatch(p *expr.Program, rows *column.Batch, size int, expected []string) string {
	for from := 0; from < rows.Len; {
		to := min(from+size, rows.Len)
		first := slices.Index(expected[from:to], "")
		c, err := p.Eval(newFrame(rows.Slice(from, to)))
		if failed, _ := err.(*column.RowError); (failed != nil) != (first >= 0) || failed != nil && failed.Row != first { //nolint:errorlint // Eval does not wrap
			return fmt.Sprintf("from row %d: got %v, want %q", from, err, expected[from:to])
		}
		if first >= 0 {
			to = from + first
			if c, err = p.Eval(newFrame(rows.Slice(from, to))); err != nil {
				return err.Error()
			}
		}
		v, _ := c.Vector()
		for i := range v.Len {
			if got := formatted(toCELValue(v, i)); got != expected[from+i] {
				return fmt.Sprintf("row %d: got %s, want %s", from+i, got, expected[from+i])
			}
		}
		if from = to; first >= 0 {
			from++
		}
	}
	return ""
}

// Any function, given anything, is rejected or gives the same in a batch as row by row.
func TestEveryFunctionOnAnything(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	rows := newOrdersTable()
	rows.batch = *rows.batch.Take([]int32{0, 1, 2, 1, 0, 0, 2, 1, 2, 2, 0, 1}).Slice(1, 12)
	atoms := append(strings.Fields(`qty price name type ok on at tags point counts nothing key fields null 0 2 -1 0.5 "" "UTC" "Europe/Paris" "later" "day" "%Y" "$[0]" "[1]" "list<int>" "NFD" b"a" [] {} [null] [name] [tags]
		[price,0.5] {"x":qty} [1,"a"] inputs.kinds inputs.pairs inputs.fx inputs.allowed inputs.kinds[type] duration("1h") 9223372036854775807 1/0`), `fields["Unit Price"]`)
	var shapes []string
	for _, op := range strings.Fields("+ - * / % < == != in && ||") {
		shapes = append(shapes, "@ "+op+" @")
	}
	shapes = append(shapes, "@[@]", "@.x", "ok ? @ : @", "[@, @]", "{@: @}", "-@", "@.map(x, [x, @])", "@.filter(x, x == @)", "@.sortBy(x, x)", "cel.bind(x, @, [x, @])")
	common := len(shapes)
	for _, fn := range expr.ListFunctions() {
		for _, arity := range fn.Arities {
			shapes = append(shapes, fn.Name+"("+strings.TrimSuffix(strings.Repeat("@,", arity), ",")+")")
		}
	}
	known, compiled := slices.Clone(atoms), 0
	for i := range 8_000 {
		src := choose(r, shapes[:max(common, i%2*len(shapes))])
		for strings.Contains(src, "@") {
			src = strings.Replace(src, "@", "("+choose(r, choose(r, [][]string{atoms, atoms, known}))+")", 1)
		}
		if assertSameByRow(t, rows, src) && len(src) < 80 {
			known, compiled = append(known, src), compiled+1
		}
	}
	if compiled < 1000 {
		t.Errorf("only %d compiled", compiled)
	}
}

func TestChoicesAgreeRowByRow(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 5))
	for _, n := range []int{2, 63, 64, 65, 128, 300} {
		rows := new(table)
		for _, name := range []string{"a", "b", "c"} {
			values := make([]string, n)
			for i := range values {
				values[i] = choose(r, []string{"~", "0", "1", "2"})
			}
			rows.field(name, parseVector(intType, strings.Join(values, "|")))
		}
		for _, src := range []string{
			`coalesce(a, b, c)`, `coalesce(a, 0.5)`, `coalesce(a, null)`, `coalesce(nullIf(1, 1), a)`, `coalesce([a, b][c], 7)`, `nullIf(a, 1)`, `nullIf(1, a)`,
			`a > 0 ? b : c`, `a > 0 ? b : null`, `a > 0 ? 1.5 : c`, `a > 0 ? int(b / a) : null`, `a > 0 ? 3 : c + 1`, `a > 0 ? b > 0 : c > 0`, `a > 0 ? string(b) : "no"`,
		} {
			e := mustCompile(t, src, rows.scope())
			together, _ := evalRows(t, e, newFrame(&rows.batch))
			for i := range n {
				one := &column.Batch{Len: 1}
				for _, c := range rows.batch.Fields {
					v, _ := c.Vector()
					one.Fields = append(one.Fields, v.Slice(i, i+1).Column())
				}
				if alone := formatRows(t, e, newFrame(one)); alone != together[i] {
					t.Fatalf("%s gives %s at row %d of %d, and %s alone", src, together[i], i, n, alone)
				}
			}
		}
	}
}

func TestRegexFunctionsAgreeWithRegexp(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	texts := make([]string, 100) // enough for package regex to switch from regexp to its own engines
	for i := range texts {
		for range r.IntN(8) {
			texts[i] += choose(r, []string{"a", "a", "b", "ab", "A", "\n", " ", "é"})
		}
	}
	rows := new(table).field("s", column.OfStrings(texts...))
	parts := strings.Fields(`a b . ^ $ * + ? | [^a] \w \b (?i) (?m) é ab (a|b$) (^b)? (a|ab) (a*) (b+?) (|a) (?:(a)|b)`)
	for range 600 {
		pattern := ""
		for range 1 + r.IntN(5) {
			pattern += choose(r, parts)
		}
		re, err := regexp.Compile(pattern)
		if err != nil {
			continue
		}
		group := r.IntN(re.NumSubexp() + 1)
		replacement := fmt.Sprintf("<${%d}>", group)
		src := fmt.Sprintf("[s.matches(%q), regexReplace(s, %[1]q, %q), regexExtract(s, %[1]q, %[3]d)]", pattern, replacement, group)
		results, _ := evalRows(t, mustCompile(t, src, rows.scope()), newFrame(&rows.batch))
		for i, s := range texts {
			spans, extracted := re.FindStringSubmatchIndex(s), "null"
			if spans != nil && spans[2*group] >= 0 {
				extracted = fmt.Sprintf("%q", s[spans[2*group]:spans[2*group+1]])
			}
			if expected := fmt.Sprintf("[%t,%q,%s]", spans != nil, re.ReplaceAllString(s, replacement), extracted); results[i] != expected {
				t.Fatalf("%s on %q: got %s, expected %s", src, s, results[i], expected)
			}
		}
	}
}
