package cel

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"edk/internal/expr"
)

// simplifyMessage removes the parser generator's terminology from a syntax error.
func simplifyMessage(message string) string {
	message, _, _ = strings.Cut(strings.TrimPrefix(message, "Syntax error: "), " expecting {")
	return strings.NewReplacer(
		"mismatched input '<EOF>'", "it ends too soon", " expecting <EOF>", "", "at '<EOF>'", "at the end",
		"mismatched input", "unexpected", "extraneous input", "unexpected", " expecting ", ", expected ",
		"token recognition error at:", "unexpected", "no viable alternative at input", "unexpected",
	).Replace(message)
}

// stripStrings returns the text with each string literal emptied.
func (s Source) stripStrings() string {
	return regexp.MustCompile(`"(\\.|[^"\\])*"|'(\\.|[^'\\])*'`).ReplaceAllString(s.Text, `""`)
}

// mayBeStringLiteral reports whether YAML's quotes may have been meant as CEL's: the text is quoted and contains no string literal.
func (s Source) mayBeStringLiteral() bool {
	return s.Quoted && !strings.Contains(s.stripStrings(), `""`)
}

func (s Source) syntaxHint(scope *expr.Scope) string {
	code := s.stripStrings()
	for _, f := range scope.Row.Fields {
		if !expr.IsIdentifier(f.Name) && f.Name != "" && strings.Contains(code, f.Name) {
			return fmt.Sprintf("the field %q is written %s", f.Name, expr.FormatSelection("fields", f.Name))
		}
	}
	var hints []string
	for _, pattern := range [][2]string{
		{`(^|[^=!<>])=([^=]|$)`, "equality is written =="},
		{`<>`, "inequality is written !="},
		{`(?i)\b(and|or|not)\s`, "and, or and not are written &&, || and !"},
		{`(?i)\bis\s+(not\s+)?null\b`, "a test for null is written x == null or x != null"},
		{`(?i)\b(if\s*\(|(if|case)\s.*\s(then|else)\s)`, "a choice is written condition ? a : b"},
		{`\bcount\(\s*\*`, "the number of rows is written count()"},
		{`(?i)\s(asc|desc)$`, "an order is ascending unless written {desc: x}"},
		{`(?i)\si?like\s`, `a pattern is written s.startsWith("a"), s.contains("a") or s.matches("^a.*z$")`},
		{`(?i)\sin\s*\(`, "a list is written in square brackets: x in [1, 2]"},
		{`(?i)\bcast\(`, "a conversion is written int(x), double(x), string(x) or date(x)"},
		{`\b\d+(d|h|m|s|ms)\b`, `a duration is written duration("7d")`},
	} {
		if regexp.MustCompile(pattern[0]).MatchString(code) {
			hints = append(hints, pattern[1])
		}
	}
	// Plain words are probably meant as text; a call or a comparison is not.
	words := !strings.ContainsAny(code, `(=<>"`)
	if s.Quoted && words || hints == nil && (s.mayBeStringLiteral() || words && isSentence(code)) {
		hints = append(hints, s.literalHint())
	}
	return strings.Join(hints, "; ")
}

func isSentence(code string) bool { return regexp.MustCompile(`^\pL+ +\pL`).MatchString(code) }

func (s Source) literalHint() string {
	text := s.Text
	if len(text) > 80 {
		text = "text"
	}
	return fmt.Sprintf("YAML takes the outer quotes, so a string literal needs two pairs: '%s'",
		strings.ReplaceAll(strconv.Quote(text), "'", "''"))
}
