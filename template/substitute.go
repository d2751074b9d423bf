package template

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"edk/internal/diag"
)

// bytesPerValue is the length of text that counts as one value toward the expansion limits.
const bytesPerValue = 16

// A placeholder is the bytes [start, end) of a scalar: ${name}, or with an empty name the escape $${.
type placeholder struct {
	name       string
	start, end int
}

var getPlaceholderPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\$\{|\$\{[A-Za-z_]\w*\}`) })

func findPlaceholders(text string) (placeholders []placeholder) {
	if !strings.Contains(text, "${") {
		return nil
	}
	for _, match := range getPlaceholderPattern().FindAllStringIndex(text, -1) {
		placeholders = append(placeholders, placeholder{strings.Trim(text[match[0]:match[1]], "${}"), match[0], match[1]})
	}
	return placeholders
}

// A substitution replaces a macro's parameters by the arguments of one use.
type substitution struct {
	*decoder

	arguments map[string]*node
}

func (s *substitution) bindArguments(m *macro, use *macroUse) {
	parameters := Texts(m.Parameters)
	var misspelled []string
	for _, argument := range use.With {
		name := argument.Name
		if s.arguments[name.Text] = argument.Value.node; !slices.Contains(parameters, name.Text) {
			s.failf(name.Pos, "the macro %s has no parameter %s", quoteTruncated(m.Name.Text), quoteTruncated(name.Text)).Hintf("remove it").Suggest(name.Text, parameters)
			nearest, _ := diag.Nearest(name.Text, parameters)
			misspelled = append(misspelled, nearest)
		}
	}
	for _, name := range parameters {
		if s.arguments[name] == nil && !slices.Contains(misspelled, name) {
			s.failf(use.Macro.Pos, "the macro %s needs an argument for %s", quoteTruncated(m.Name.Text), name).Hintf("add with: {%s: VALUE}", name)
		}
	}
}

// substitute returns a copy of n with the arguments in place. It stops copying once valueCount exceeds its limit.
func (s *substitution) substitute(n *node) *node {
	switch {
	case s.valueCount > maxMacroValues:
		return n
	case n.kind == scalar:
		return s.substituteScalar(n)
	}
	s.valueCount++
	result := *n
	result.keys, result.items, result.expandedSize = nil, nil, 1
	appendChild := func(children []*node, child *node) []*node {
		result.expandedSize, result.height = result.expandedSize+child.expandedSize, max(result.height, child.height+1)
		return append(children, child)
	}
	var names []Name
	for i, item := range n.items {
		if n.kind == mapping {
			key := s.substitute(n.keys[i])
			s.expect(key, scalar, "an argument that is used as a key", "text")
			result.keys, names = appendChild(result.keys, key), append(names, key.name())
		}
		result.items = appendChild(result.items, s.substitute(item))
	}
	s.checkDistinctNames(names, "this mapping")
	return &result
}

func (s *substitution) substituteScalar(n *node) *node {
	placeholders := slices.DeleteFunc(findPlaceholders(n.text), func(p placeholder) bool { return p.name != "" && s.arguments[p.name] == nil })
	if len(placeholders) == 1 && strings.TrimSpace(n.text) == "${"+placeholders[0].name+"}" {
		n, placeholders = s.arguments[placeholders[0].name], nil
	}
	if s.valueCount += n.expandedSize; len(placeholders) == 0 {
		return n
	}
	result := *n
	for _, p := range placeholders {
		if p.name != "" {
			result.expandedSize += s.arguments[p.name].expandedSize
		}
	}
	if s.valueCount += result.expandedSize - n.expandedSize; s.valueCount > maxMacroValues {
		return n
	}
	result.interpolation = &interpolation{n, placeholders, s.arguments}
	result.text = result.interpolation.formatText()
	return &result
}

// An interpolation is a scalar with arguments inside it. It reads differently as text and as an expression.
type interpolation struct {
	original     *node
	placeholders []placeholder
	arguments    map[string]*node
}

// formatText inserts each argument as it was written. A list or mapping has no text, and stays a placeholder.
func (in *interpolation) formatText() string {
	var text strings.Builder
	end := 0
	for _, p := range in.placeholders {
		if argument := in.arguments[p.name]; argument != nil && argument.kind == scalar {
			text.WriteString(in.original.text[end:p.start] + argument.text)
			end = p.end
		}
	}
	return text.String() + in.original.text[end:]
}

// A segment is the part of an expression's text from start on, which is that of source from offset on.
type segment struct {
	start, offset int
	source        Expr
}

// An exprBuilder concatenates an expression from parts that were written in several places.
type exprBuilder struct {
	text     strings.Builder
	segments []segment
}

func (b *exprBuilder) appendText(text string, source Expr, offset int) {
	b.segments = append(b.segments, segment{b.text.Len(), offset, source})
	b.text.WriteString(text)
}

// getCELStringPattern matches the string literals and comments of CEL.
var getCELStringPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)//[^\n]*|[rR](""".*?"""|'''.*?'''|"[^"]*"|'[^']*')|"""(\\.|.)*?"""|'''(\\.|.)*?'''|"(\\.|[^"\\])*"|'(\\.|[^'\\])*'`)
})

// decodeInterpolation returns the expression with each argument in parentheses or, inside a string literal, as escaped text.
func (d *decoder) decodeInterpolation(in *interpolation) Expr {
	n := in.original
	source := Expr{Text: n.text, Pos: n.pos(), Quoted: n.isQuoted(), node: n}
	literals := getCELStringPattern().FindAllStringIndex(n.text, -1)
	var b exprBuilder
	end := 0
	for _, p := range in.placeholders {
		b.appendText(n.text[end:p.start], source, end)
		for len(literals) > 0 && literals[0][1] <= p.start {
			literals = literals[1:]
		}
		switch argument := in.arguments[p.name]; {
		case argument == nil:
			b.appendText("${", source, p.start)
		case len(literals) > 0 && literals[0][0] < p.start:
			b.appendText(d.escapeArgument(argument, n.text[literals[0][0]]), source, p.start)
		default:
			d.appendArgument(&b, argument, "the argument for "+p.name)
		}
		end = p.end
	}
	b.appendText(n.text[end:], source, end)
	return Expr{Text: strings.TrimRight(b.text.String(), " \n"), Pos: n.pos(), segments: &b.segments}
}

// escapeArgument returns the text of argument for the string literal or comment that starts with the byte opening.
func (d *decoder) escapeArgument(argument *node, opening byte) string {
	if opening == '/' || !d.expect(argument, scalar, "an argument inside a string literal", "text") {
		return ""
	}
	if opening == '"' || opening == '\'' {
		quoted := strconv.Quote(argument.text)
		return strings.ReplaceAll(quoted[1:len(quoted)-1], "'", `\'`)
	}
	if strings.ContainsAny(argument.text, "\"'\n") {
		d.failf(argument.pos(), "an argument inside a raw string literal cannot contain a quote or a line break").Hintf("remove the r before the literal")
	}
	return argument.text
}

// appendArgument appends a scalar as an expression in parentheses, and a list or mapping as a CEL list or map of expressions.
func (d *decoder) appendArgument(b *exprBuilder, n *node, what string) {
	appendPunctuation := func(text string) { b.appendText(text, Expr{Pos: n.pos()}, 0) }
	if n.kind == scalar {
		var e Expr
		e.decode(d, n, what)
		appendPunctuation("(")
		if b.appendText(e.Text, e, 0); strings.Contains(e.Text, "//") {
			appendPunctuation("\n") // which ends a comment
		}
		appendPunctuation(")")
		return
	}
	brackets := map[nodeKind]string{list: "[]", mapping: "{}"}[n.kind]
	appendPunctuation(brackets[:1])
	for i, item := range n.items {
		if i > 0 {
			appendPunctuation(", ")
		}
		if n.kind == mapping {
			appendPunctuation(strconv.Quote(n.keys[i].text) + ": ")
		}
		d.appendArgument(b, item, what)
	}
	appendPunctuation(brackets[1:])
}

// locateInSegments returns the position of a byte of a concatenated expression.
func locateInSegments(segments []segment, offset int) diag.Pos {
	next, _ := slices.BinarySearchFunc(segments, offset+1, func(s segment, start int) int { return cmp.Compare(s.start, start) })
	s := segments[max(next-1, 0)]
	return s.source.At(s.offset + offset - s.start)
}
