package expr

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"edk/internal/column"
	"edk/internal/diag"
)

func (c *checker) hasRow() bool { return len(c.scope.Row.Fields)+len(c.scope.Row.Key) > 0 }

func (c *checker) findField(name string) int { return c.scope.lookup(c.scope.Row.Fields, name) }

func (c *checker) findRecord(name string) int {
	return slices.IndexFunc(c.scope.Records, func(r Record) bool { return r.Name == name })
}

func (c *checker) readColumn(ref ColumnRef, t column.Type, text string) *Expr {
	return c.typed(&Expr{op: opColumn, column: ref, typ: t, name: text})
}

func (c *checker) readField(i int) *Expr {
	field, ref := c.scope.Row.Fields[i], ColumnRef{Kind: FieldColumn, Index: i}
	if c.findVariable(field.Name) != nil || c.isBoundOutside(field.Name) {
		return c.readColumn(ref, field.Type, FormatSelection("fields", field.Name))
	}
	return c.readColumn(ref, field.Type, formatColumn(ref, field.Name))
}

func (c *checker) readRecordField(record, i int) *Expr {
	r := c.scope.Records[record]
	return c.readColumn(ColumnRef{RecordColumn, i, record}, r.Fields[i].Type, FormatSelection(r.Name, r.Fields[i].Name))
}

// readRow returns all of a row's fields as a struct.
func (c *checker) readRow(name string, fields []column.Field, readField func(i int) *Expr) *Expr {
	e := &Expr{op: opRow, name: name, typ: column.StructOf(fields...)}
	for i := range fields {
		e.args = append(e.args, readField(i))
	}
	return c.typed(e)
}

func (c *checker) readKey(name string) *Expr {
	key := c.scope.Row.Key
	if len(key) == 1 {
		e := c.readColumn(ColumnRef{Kind: KeyColumn}, key[0].Type, name)
		c.compile(e).isEntireKey = true
		return e
	}
	e := &Expr{op: opKey, name: name}
	for i, part := range key {
		e.args = append(e.args, c.readColumn(ColumnRef{Kind: KeyColumn, Index: i}, part.Type, fmt.Sprintf("%s[%d]", name, i)))
	}
	return c.typed(e)
}

// resolveName checks an identifier.
func (c *checker) resolveName(name string) *Expr {
	if c.findLocal(name) != nil {
		return c.typed(&Expr{op: opLocal, name: name})
	}
	field := c.findField(name)
	if c.isBoundOutside(name) {
		diagnostic := c.failf(c.offset, "%q cannot be used in the arguments of an aggregate or window function, which see only the input's rows", name)
		if field >= 0 {
			diagnostic.Hintf("here it is the variable of a loop or of cel.bind; write fields.%s for the field", name)
		}
		return c.invalidExpr()
	}
	readVariable := c.findVariable(name)
	if field < 0 && readVariable == nil {
		c.reportUnknownName(name)
		return c.invalidExpr()
	}
	c.resolved++
	switch key := c.scope.Row.Key; {
	case field < 0, name == "key" && len(key) == 1 && key[0].Name == "key":
		return readVariable()
	case readVariable == nil:
		return c.readField(field)
	case name == "key":
		c.failf(c.offset, `"key" is ambiguous: the row has a field of that name which is not its key`).
			Hintf("write fields.key for the field, or row_key for the row's key")
	default:
		c.failf(c.offset, "%q is ambiguous: it is both a field and a variable here", name).
			Hintf("write fields.%s for the field; to use the variable, first rename the field with renameFields", name)
	}
	return c.invalidExpr()
}

// isBoundOutside reports whether name is a local variable declared outside the enclosing aggregate call.
func (c *checker) isBoundOutside(name string) bool {
	return c.outer != nil && (c.outer.findLocal(name) != nil || c.outer.isBoundOutside(name))
}

// findVariable returns the function that reads a name other than a field, or nil if the scope has no such name.
func (c *checker) findVariable(name string) func() *Expr {
	if i := c.scope.lookup(c.scope.Variables, name); i >= 0 {
		return func() *Expr {
			return c.readColumn(ColumnRef{Kind: VariableColumn, Index: i}, c.scope.Variables[i].Type, name)
		}
	}
	switch record := c.findRecord(name); {
	case record >= 0:
		return func() *Expr {
			return c.readRow(name, c.scope.Records[record].Fields, func(i int) *Expr { return c.readRecordField(record, i) })
		}
	case (name == "key" || name == "row_key") && len(c.scope.Row.Key) > 0:
		return func() *Expr { return c.readKey(name) }
	case name == "fields" && c.hasRow():
		return func() *Expr { return c.readRow(name, c.scope.Row.Fields, c.readField) }
	}
	return nil
}

// resolveMember checks owner.name without reading the rest of owner,
// if owner is fields, a record, vars or inputs. Otherwise it returns nil.
func (c *checker) resolveMember(owner, name string) *Expr {
	record := c.findRecord(owner)
	var e *Expr
	switch {
	case c.findLocal(owner) != nil, c.isBoundOutside(owner):
		return nil
	case owner == "inputs":
		e = c.readInput(name)
	case owner == "vars" && c.scope.Vars[name] == nil:
		c.reportUnknown("var", name, slices.Sorted(maps.Keys(c.scope.Vars)))
		e = c.invalidExpr()
	case owner == "vars":
		e = c.typed(&Expr{op: opVar, name: name, value: c.scope.Vars[name]})
	case owner == "fields" && c.findField(name) < 0 && c.reportScopeError(name, false):
		e = c.invalidExpr()
	case owner == "fields" && c.hasRow():
		e = c.readNamedField(c.scope.Row.Fields, name, c.readField)
	case record >= 0 && name == "key" && c.scope.lookup(c.scope.Records[record].Fields, name) < 0:
		c.failf(c.offset, "%s holds the row's fields, not its key", owner).Hintf("copy the key to a field first, with withFields: {id: key}")
		e = c.invalidExpr()
	case record >= 0 && c.findField(owner) < 0:
		e = c.readNamedField(c.scope.Records[record].Fields, name, func(i int) *Expr { return c.readRecordField(record, i) })
	default:
		return nil
	}
	c.resolved++
	return e
}

func (c *checker) readNamedField(fields []column.Field, name string, readField func(i int) *Expr) *Expr {
	if i := c.scope.lookup(fields, name); i >= 0 {
		return readField(i)
	}
	c.reportUnknown("field", name, column.Names(fields))
	return c.invalidExpr()
}

func (c *checker) readInput(name string) *Expr {
	if c.scope.Inputs == nil {
		c.failf(c.offset, "other streams cannot be read here")
		return c.invalidExpr()
	}
	schema, err := c.scope.Inputs(name)
	if err != nil {
		c.report(c.offset, err)
		return c.invalidExpr()
	}
	return c.typed(&Expr{op: opInput, name: name, schema: &schema})
}

// listNames returns the identifiers in scope.
func (c *checker) listNames() []string {
	names := slices.Concat(column.Names(c.scope.Row.Fields), column.Names(c.scope.Variables))
	for _, variable := range c.locals {
		names = append(names, variable.name)
	}
	for _, record := range c.scope.Records {
		names = append(names, record.Name)
	}
	if len(c.scope.Row.Key) > 0 {
		names = append(names, "key")
	}
	return names
}

// reportScopeError reports the diagnostic that Scope.Explain gives for an unknown name, and returns whether there was one.
func (c *checker) reportScopeError(name string, isCall bool) bool {
	if c.scope.Explain == nil {
		return false
	}
	problem, hint := c.scope.Explain(name, isCall)
	if problem != "" {
		c.failf(c.offset, "%s", problem).Hint = hint
	}
	return problem != ""
}

func (c *checker) reportUnknownName(name string) {
	switch {
	case name == "inputs" || name == "vars":
		c.failf(c.offset, "%s must be followed by a name written out", name).Hintf(`write %s.name or %s["Some Name"]`, name, name)
		return
	case c.reportScopeError(name, false):
		return
	}
	for _, record := range c.scope.Records {
		if column.Lookup(record.Fields, name) >= 0 {
			c.failf(c.offset, "unknown name %q", name).Hintf("say whose field it is, as in %s", FormatSelection(record.Name, name))
			return
		}
	}
	c.unresolved++
	names := c.listNames()
	diagnostic := c.reportUnknown("name", name, slices.Concat(names, []string{"true", "false", "null"}))
	if nearest, ok := diag.Nearest(name, names); ok && !IsIdentifier(nearest) {
		diagnostic.Hintf("did you mean %s?", FormatSelection("fields", nearest))
	} else if !strings.HasPrefix(diagnostic.Hint, "did you mean") {
		diagnostic.Hint = ""
		diagnostic.Suggest(name, names)
	}
}

func (c *checker) reportUnknownFunction(name string) {
	if c.reportScopeError(name, true) {
		return
	}
	if equivalent, ok := functionAliases[strings.ToLower(name)]; ok {
		c.failf(c.offset, "unknown function %q", name).Hintf("write %s", equivalent)
		return
	}
	if fn := c.functions[name]; fn != nil {
		c.failf(c.offset, "%s is a method here", name).Hintf("write %s", fn.usage)
		return
	}
	names := slices.Clone(c.scope.AggregateNames)
	for _, name := range slices.Sorted(maps.Keys(c.functions)) {
		if c.functions[name].usage != "" {
			names = append(names, name)
		}
	}
	if diagnostic := c.reportUnknown("function", name, names); !strings.HasPrefix(diagnostic.Hint, "did you mean") {
		diagnostic.Hint = "docs/expressions.md lists the functions"
	}
}

// functionAliases maps function names from other languages to their equivalents.
var functionAliases = map[string]string{
	"min": "least(a, b, …)", "max": "greatest(a, b, …)", "len": "size(x)", "length": "size(x)", "str": "string(x)",
	"float": "double(x)", "ln": "log(x)", "ifnull": "coalesce(a, b)", "isnull": "x == null", "concat": "a + b",
	"avg": "mean(x)", "std": "stddev(x)", "cast": "int(x), double(x), string(x) or date(x)", "second": "t.getSeconds()",
	"strftime": "formatTime(t, format)", "strptime": "parseDate(s, format) or parseTime(s, format)", "date_trunc": "truncate(t, unit)",
	"substr": "s.substring(from, to)", "now": "now()", "today": "date(now())", "current_timestamp": "now()",
}

// reportUnknown reports that name, of that kind, is not among the candidates.
func (c *compiler) reportUnknown(kind, name string, candidates []string) *diag.Error {
	problem := fmt.Sprintf("unknown %s %q", kind, name)
	if i := slices.IndexFunc(candidates, func(s string) bool { return strings.EqualFold(s, name) }); i >= 0 {
		return c.failf(c.offset, "%s: it differs from %q only in letter case", problem, candidates[i]).Hintf("did you mean %q?", candidates[i])
	}
	return c.failf(c.offset, "%s", problem).Suggest(name, candidates)
}
