package expr

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"edk/internal/column"
	"edk/internal/text"
)

// String returns e as CEL text. In the scope that e was checked in, the text parses to an equivalent tree.
func (e *Expr) String() string {
	var p printer
	p.print(e, conditionalPrecedence)
	return p.String()
}

// CEL's precedence levels, from the loosest binding.
const (
	conditionalPrecedence = iota + 1
	orPrecedence
	andPrecedence
	comparisonPrecedence
	additivePrecedence
	multiplicativePrecedence
	unaryPrecedence
	memberPrecedence
)

var operatorPrecedence = map[string]int{
	ConditionalOperator: conditionalPrecedence, "||": orPrecedence, "&&": andPrecedence,
	"==": comparisonPrecedence, "!=": comparisonPrecedence, "<": comparisonPrecedence, "<=": comparisonPrecedence,
	">": comparisonPrecedence, ">=": comparisonPrecedence, "in": comparisonPrecedence,
	"+": additivePrecedence, "-": additivePrecedence,
	"*": multiplicativePrecedence, "/": multiplicativePrecedence, "%": multiplicativePrecedence,
	"!": unaryPrecedence, NegateOperator: unaryPrecedence,
}

func (e *Expr) precedence() int {
	switch {
	case e.op == opCall:
		return cmp.Or(operatorPrecedence[e.name], memberPrecedence)
	case e.op == opLiteral && e.value.Type.Kind.Numeric():
		return unaryPrecedence // a sign before it would become part of it
	}
	return memberPrecedence
}

type printer struct {
	strings.Builder
	locals []string // the variables in scope, which hide fields
}

// print writes e, in parentheses if it binds less tightly than minPrecedence.
func (p *printer) print(e *Expr, minPrecedence int) {
	if e.precedence() < minPrecedence {
		p.WriteByte('(')
		defer p.WriteByte(')')
	}
	switch e.op {
	case opLiteral:
		p.WriteString(formatLiteral(e.value, e.name))
	case opNow:
		p.WriteString("now()")
	case opVar:
		p.WriteString(FormatSelection("vars", e.name))
	case opInput:
		p.WriteString(FormatSelection("inputs", e.name))
	case opColumn, opLocal:
		if e.op == opColumn && e.column.Kind == FieldColumn && slices.Contains(p.locals, e.name) {
			p.WriteString("fields.")
		}
		p.WriteString(e.name)
	case opKey, opRow, opList, opMap:
		p.printContainer(e)
	case opSelect:
		p.print(e.args[0], memberPrecedence)
		p.WriteString(FormatSelection("", e.name))
	case opCall:
		p.printCall(e)
	case opBind:
		fmt.Fprintf(p, "%s(%s, ", bindFunction, e.variable)
		p.print(e.args[0], conditionalPrecedence)
		p.printBodies(e)
	case opLoop:
		p.print(e.args[0], memberPrecedence)
		fmt.Fprintf(p, ".%s(%s", e.name, strings.TrimPrefix(e.keyVariable+", "+e.variable, ", "))
		p.printBodies(e)
	default:
		p.printConversion(e, minPrecedence)
	}
}

func (p *printer) printList(opening string, items []*Expr, closing string) {
	p.WriteString(opening)
	for i, item := range items {
		if i > 0 {
			p.WriteString(", ")
		}
		p.print(item, conditionalPrecedence)
	}
	p.WriteString(closing)
}

func (p *printer) printBodies(e *Expr) {
	p.locals = append(p.locals, e.keyVariable, e.variable)
	p.printList(", ", e.args[1:], ")")
	p.locals = p.locals[:len(p.locals)-2]
}

func (p *printer) printContainer(e *Expr) {
	switch {
	case e.name != "":
		p.WriteString(e.name)
		return
	case e.op == opList || e.op == opKey:
		p.printList("[", e.args, "]")
		return
	}
	p.WriteByte('{')
	for i, arg := range e.args {
		switch {
		case e.op == opMap && i%2 == 1:
			p.WriteString(": ")
		case i > 0:
			p.WriteString(", ")
		}
		if e.op == opRow {
			fmt.Fprintf(p, "%q: ", e.typ.Fields[i].Name)
		}
		p.print(arg, orPrecedence)
	}
	p.WriteByte('}')
}

func (p *printer) printCall(e *Expr) {
	switch precedence := e.precedence(); {
	case e.name == IndexOperator:
		p.print(e.args[0], memberPrecedence)
		p.printList("[", e.args[1:], "]")
	case e.isMethod:
		p.print(e.args[0], memberPrecedence)
		p.printList("."+e.name+"(", e.args[1:], ")")
	case precedence == memberPrecedence:
		p.printList(e.name+"(", e.args, ")")
	case precedence == unaryPrecedence:
		p.WriteString(e.name[:1])
		p.print(e.args[0], memberPrecedence)
	case precedence == conditionalPrecedence:
		p.print(e.args[0], orPrecedence)
		p.WriteString(" ? ")
		p.print(e.args[1], orPrecedence)
		p.WriteString(" : ")
		p.print(e.args[2], conditionalPrecedence)
	default:
		p.print(e.args[0], precedence)
		p.WriteString(" " + e.name + " ")
		if precedence > andPrecedence { // only && and || are associative
			precedence++
		}
		p.print(e.args[1], precedence)
	}
}

// printConversion writes an opExact, opStruct or opCast, as a call if CEL has one for the conversion.
func (p *printer) printConversion(e *Expr, minPrecedence int) {
	switch arg := e.args[0]; {
	case e.typ.Equal(arg.typ) && !arg.isExact || arg.typ.Kind == column.Null || e.typ.Kind.Nested():
		p.print(arg, minPrecedence)
	case e.typ.Kind == column.Decimal:
		p.printList("decimal(", e.args, fmt.Sprintf(", %d)", e.typ.Scale))
	case e.typ.Kind == column.Timestamp:
		p.printList("timestamp(", e.args, `, "UTC")`)
	default:
		p.printList(e.typ.Kind.String()+"(", e.args, ")")
	}
}

// formatLiteral returns CEL text for the one row of v. digits is as in an opLiteral.
func formatLiteral(v *column.Vector, digits string) string {
	formatted := string(text.Append(nil, v, 0))
	switch kind := v.Type.Kind; {
	case kind == column.Null || v.IsNull(0):
		return "null"
	case digits != "" && math.Signbit(v.Doubles[0]):
		return "-" + digits
	case digits != "":
		return digits
	case kind == column.Bool, kind == column.Int:
		return formatted
	case kind == column.Double && isFinite(v.Doubles[0]):
		return "double(" + formatted + ")" // a bare literal would be exact beside a decimal
	case kind == column.String:
		return strconv.Quote(formatted)
	case kind == column.Bytes:
		var escaped strings.Builder
		for _, b := range v.Text(0) {
			fmt.Fprintf(&escaped, `\x%02x`, b)
		}
		return `b"` + escaped.String() + `"`
	case kind == column.Decimal:
		return fmt.Sprintf("decimal(%q, %d)", formatted, v.Type.Scale)
	case kind.Nested():
		return formatNestedLiteral(v)
	default:
		return fmt.Sprintf("%s(%q)", kind, formatted)
	}
}

func formatNestedLiteral(v *column.Vector) string {
	var items []string
	formatRow := func(child, row int) string { return formatLiteral(v.Children[child].Slice(row, row+1), "") }
	if v.Type.Kind == column.Struct {
		for i, field := range v.Type.Fields {
			if items = append(items, formatRow(i, 0)); !isTuple(v.Type) {
				items[i] = strconv.Quote(field.Name) + ": " + items[i]
			}
		}
	} else {
		for row, end := v.Range(0); row < end; row++ {
			item := formatRow(0, row)
			if v.Type.Kind == column.Map {
				item += ": " + formatRow(1, row)
			}
			items = append(items, item)
		}
	}
	if v.Type.Kind == column.List || isTuple(v.Type) {
		return "[" + strings.Join(items, ", ") + "]"
	}
	return "{" + strings.Join(items, ", ") + "}"
}

// formatColumn returns CEL text for a column with that name, assuming the names that stages give their scopes.
func formatColumn(ref ColumnRef, name string) string {
	switch {
	case ref.Kind == RecordColumn && ref.Record == 0:
		return FormatSelection("left", name)
	case ref.Kind == RecordColumn:
		return FormatSelection("right", name)
	case ref.Kind == KeyColumn && name == "" && ref.Index == 0:
		return "key"
	case ref.Kind == KeyColumn && name == "":
		return fmt.Sprintf("key[%d]", ref.Index)
	case ref.Kind == VariableColumn, ref.Kind == CallColumn, IsIdentifier(name) && !slices.Contains(predeclaredNames, name):
		return name
	}
	return FormatSelection("fields", name)
}

// predeclaredNames are the identifiers that may mean something other than a field of the same name.
var predeclaredNames = append([]string{"fields", "inputs", "key", "row_key", "vars"}, namespaces...)

// IsIdentifier reports whether name is a CEL identifier that is not reserved.
func IsIdentifier(name string) bool {
	const reserved = " as break const continue else false for function if import in let loop namespace null package return true var void while "
	for i, r := range name {
		if r != '_' && (r|0x20 < 'a' || r|0x20 > 'z') && (i == 0 || r < '0' || r > '9') {
			return false
		}
	}
	return name != "" && !strings.Contains(reserved, " "+name+" ")
}

// FormatSelection returns owner.name, or owner["name"] if name is not an identifier.
func FormatSelection(owner, name string) string {
	if IsIdentifier(name) {
		return owner + "." + name
	}
	return fmt.Sprintf("%s[%q]", owner, name)
}
