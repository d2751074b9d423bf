package template

import (
	"strconv"
	"strings"
	"unicode"

	"gopkg.in/yaml.v3"

	"edk/internal/column"
	"edk/internal/diag"
)

// An Expr is the text of a CEL expression. A YAML number, boolean or null is
// already written as the CEL literal. The zero Expr was not written.
type Expr struct {
	Text   string
	Pos    diag.Pos
	Quoted bool // written inside YAML quotes, which are not part of Text
	// Functions has the template's functions, or is nil.
	Functions *Functions

	node     *node      // nil unless Text is as written
	segments *[]segment // nil unless a macro's arguments are in Text
}

// Given reports whether the expression was written.
func (e Expr) Given() bool { return e.Text != "" }

// At returns the position of the byte at offset in Text. YAML
// folds and indents white space, so it lines up the other characters.
func (e Expr) At(offset int) diag.Pos {
	if e.segments != nil {
		return locateInSegments(*e.segments, offset)
	}
	n := e.node
	if n == nil && e.Pos.File != nil && e.Pos.File.Text == e.Text { // it stands alone, as in --where
		at := e.Pos
		for _, r := range e.Text[:min(offset, len(e.Text))] {
			if at.Column++; r == '\n' {
				at.Line, at.Column = at.Line+1, 1
			}
		}
		return at
	}
	if n == nil {
		return e.Pos
	}
	doc, i := n.doc, n.start
	if e.Quoted {
		i++
	} else if n.style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
		i = doc.find(i, "\n")
	}
	for at, r := range e.Text {
		if !unicode.IsSpace(r) {
			i = n.skipSpace(i)
			if at >= offset {
				break
			}
			i += n.encodedWidth(i)
		}
	}
	return doc.pos(min(i, len(doc.runes)))
}

// skipSpace passes over a scalar's white space, escaped or not.
func (n *node) skipSpace(i int) int {
	for i < len(n.doc.runes) {
		escaped := n.style&yaml.DoubleQuotedStyle != 0 && n.doc.at(i) == '\\' && strings.ContainsRune("nrt \n", n.doc.at(i+1))
		if !escaped && !unicode.IsSpace(n.doc.at(i)) {
			break
		}
		i += n.encodedWidth(i)
	}
	return i
}

// encodedWidth returns how many characters at i encode one of the scalar's.
func (n *node) encodedWidth(i int) int {
	switch r := n.doc.at(i); {
	case r == '\'' && n.style&yaml.SingleQuotedStyle != 0:
		return 2
	case r == '\\' && n.style&yaml.DoubleQuotedStyle != 0:
		return 2 + map[rune]int{'x': 2, 'u': 4, 'U': 8}[n.doc.at(i+1)]
	}
	return 1
}

func (e *Expr) decode(d *decoder, n *node, what string) {
	if n.interpolation != nil {
		*e = d.decodeInterpolation(n.interpolation)
	} else {
		e.decodeText(d, n, what)
	}
	if e.Functions = d.functions; e.callsBrokenFunction() {
		d.failures++
	}
}

func (e *Expr) decodeText(d *decoder, n *node, what string) {
	text, quoted := strings.TrimSpace(n.text), n.isQuoted()
	switch {
	case n.kind != scalar:
		err := d.failf(n.pos(), "%s must be an expression, but YAML reads this as %s", what, n.describe())
		if err.Hintf("write one expression; join conditions with && or ||"); strings.ContainsRune("[{", n.doc.at(n.start)) {
			err.Hintf("%s", n.doc.quoteHint(n.start, n.doc.valueEnd(n.start, n.inFlow)))
		}
	case text == "" && quoted:
		d.failf(n.pos(), "%s is an empty expression: the quotes belong to YAML", what).Hintf(`for the text itself, write %s`, singleQuoted(strconv.Quote(n.text)))
	case text == "":
		d.failf(n.pos(), "%s has no value", what).Hintf("give it an expression")
	case kindOfText(text) == column.Date:
		d.failf(n.pos(), "as an expression, %s is a subtraction", text).Hintf(`write date(%q) for the date, or '%[1]q' for the text`, text)
	case n.isPlain() && n.doc.at(n.doc.skip(n.end(), " \t")) == '#' && n.doc.valueEnd(n.start, false) > n.doc.skip(n.end(), " \t"):
		d.failf(n.doc.pos(n.doc.skip(n.end(), " \t")), `YAML reads " #" as the start of a comment, even inside this string`).
			Hintf("%s", n.doc.quoteHint(n.start, n.doc.valueEnd(n.start, false)))
	default:
		*e = Expr{Text: text, Pos: n.pos(), Quoted: quoted, node: n}
		if literal := celLiteral(n); literal != "" && literal != text {
			e.Text, e.node = literal, nil
		}
	}
}

// celLiteral formats a YAML null, boolean or number in CEL. It returns "" for anything else.
func celLiteral(n *node) string {
	if !n.isPlain() {
		return ""
	}
	switch text := strings.TrimPrefix(n.text, "+"); {
	case n.isNull():
		return "null"
	case kindOfText(n.text) == column.Bool:
		return strings.ToLower(text)
	case specialDouble(text) != "":
		return `double("` + specialDouble(text) + `")`
	case kindOfText(text).Numeric():
		if whole, rest, cut := strings.Cut(text, "."); cut && (rest == "" || rest[0] > '9') {
			return whole + ".0" + rest
		}
		return text
	}
	return ""
}
