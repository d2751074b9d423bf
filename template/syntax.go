package template

import (
	"errors"
	"io"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"gopkg.in/yaml.v3"

	"edk/internal/diag"
)

// parse returns the file's YAML documents, or its first syntax error.
func (d *document) parse() ([]*yaml.Node, *diag.Error) {
	roots, problem := d.decodeYAML(d.runes)
	if problem != nil {
		if text := slices.Clone(d.runes); d.replaceLeadingTabs(text) {
			roots, problem = d.decodeYAML(text)
		}
	}
	if problem == nil {
		return roots, nil
	}
	return nil, d.describeSyntaxError(problem)
}

// A syntaxError is a syntax error, with the YAML library's message.
type syntaxError struct {
	text                  string
	offset, contextOffset int // where it was noticed, and where the construct being read began
}

func (d *document) decodeYAML(text []rune) ([]*yaml.Node, *syntaxError) {
	var roots []*yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(string(text)))
	for {
		var doc yaml.Node
		err := decoder.Decode(&doc)
		if errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, d.locateError(decoder, err)
		}
		roots = append(roots, doc.Content...)
	}
}

// locateError reads the positions of a syntax error out of the decoder. The library's
// message has no column, and often the line of the enclosing block instead.
func (d *document) locateError(decoder *yaml.Decoder, err error) *syntaxError {
	token := func(path ...string) int {
		v := reflect.ValueOf(decoder)
		for _, name := range path {
			v = reflect.Indirect(v).FieldByName(name)
		}
		return d.index(int(v.FieldByName("line").Int())+1, int(v.FieldByName("column").Int())+1)
	}
	text := strings.TrimPrefix(err.Error(), "yaml: ")
	if strings.HasPrefix(text, "unknown anchor") {
		at := token("parser", "event", "start_mark")
		return &syntaxError{text, at, at}
	}
	if strings.HasPrefix(text, "line ") {
		_, text, _ = strings.Cut(text, ": ")
	}
	return &syntaxError{text, token("parser", "parser", "problem_mark"), token("parser", "parser", "context_mark")}
}

// replaceLeadingTabs turns to spaces the tabs on blank lines and before comments,
// which YAML allows and the library does not. It reports whether there were any.
func (d *document) replaceLeadingTabs(text []rune) (changed bool) {
	for _, start := range d.lineStarts {
		end := d.skip(start, " \t")
		for i := start; i < end && (d.at(end) == '\n' || d.at(end) == '#'); i++ {
			changed = changed || text[i] == '\t'
			text[i] = ' '
		}
	}
	return changed
}

// findValueAt returns the value around a problem, or an empty range.
func (d *document) findValueAt(at int) (from, to int) {
	i := d.skip(d.lineStarts[d.lineOf(at)-1], " ")
	for d.at(i) == '-' && d.at(i+1) == ' ' {
		i = d.skip(i+1, " ")
	}
	for inFlow := false; i <= at && d.at(i) != '\n' && d.at(i) != '\t'; {
		if i = d.skipKey(i); i > at {
			break
		}
		if d.opensFlow(i) {
			i, inFlow = d.skip(i+1, " "), true
			continue
		}
		end := d.valueEnd(i, inFlow)
		if at <= end || d.at(i) == '!' {
			return i, end
		}
		i = d.skip(end+1, ",]} ")
	}
	return 0, 0
}

// skipKey returns the index after the `key: ` at i, or i if there is none.
func (d *document) skipKey(i int) int {
	end := d.find(i, ":?,[]{}\"'\n")
	if r := d.at(i); r == '"' || r == '\'' {
		end = d.find(i+1, string(r)+"\n") + 1
	}
	if d.at(end) == ':' && unicode.IsSpace(d.at(end+1)) {
		return d.skip(end+1, " \t")
	}
	return i
}

// opensFlow reports whether a bracket at i begins a YAML collection, and not
// an expression such as [1, 2].size().
func (d *document) opensFlow(i int) bool {
	if d.at(i) != '[' {
		return d.at(i) == '{'
	}
	for d.at(i) != ']' && d.at(i) != '\n' {
		i = d.skip(max(d.valueEnd(i+1, true), i+1), " ")
	}
	return strings.ContainsRune(",]}#\n", d.at(d.skip(i+1, " "))) || d.at(i) == '\n'
}

// newQuotingError explains why YAML could not read the value between two indexes.
func (d *document) newQuotingError(from, to int, syntaxErr *syntaxError) *diag.Error {
	value := string(d.runes[from:to])
	hint, why := d.quoteHint(from, to), ""
	switch first := value[0]; {
	case first == '"' && strings.Contains(value, `\`) && strings.Count(value, `"`) == 2 && strings.HasSuffix(value, `"`):
		hint, why = "use single quotes: "+singleQuoted(value[1:len(value)-1]), `inside double quotes it reads \ as an escape`
	case first == '"' || first == '\'':
		why = "it ends a value that starts with a quote at the closing quote"
	case first == '!':
		why = "it reads a leading ! as a tag"
	case first == '*':
		why = "it reads a leading * as an alias, and no anchor has that name"
	case d.at(syntaxErr.offset) == ':':
		why = `it reads ": " as the start of a mapping`
	default:
		why = "it gives " + string(d.at(min(syntaxErr.offset, to-1))) + " a meaning of its own here"
	}
	return diag.Errorf(d.pos(min(syntaxErr.offset, to-1)), "YAML cannot read this value: %s", why).Hintf("%s", hint)
}

// describeSyntaxError returns the diagnostic for a syntax error. One inside a value is attributed to missing quotes.
func (d *document) describeSyntaxError(syntaxErr *syntaxError) *diag.Error {
	at, hint := syntaxErr.offset, "check this line's indentation and quotes"
	lineStart := d.lineStarts[d.lineOf(at)-1]
	from, to := d.findValueAt(at)
	switch has := func(s string) bool { return strings.Contains(syntaxErr.text, s) }; {
	case d.at(at) == '\t' || has("tab character") || slices.Contains(d.runes[lineStart:d.skip(lineStart, " \t")], '\t'):
		return diag.Errorf(d.pos(at), "YAML does not allow a tab for indentation").Hintf("indent with spaces")
	case d.at(lineStart) == '`':
		hint = "remove the Markdown fence"
	case slices.Contains(d.runes[d.lineStarts[max(d.lineOf(at)-2, 0)]:at], '\u00a0'):
		hint = "this line or the one above holds a no-break space; use an ordinary one"
	case has("max depth"):
		return newDepthError(d.pos(at))
	case has("unexpected end of stream"), has("unexpected document indicator"):
		at, hint = syntaxErr.contextOffset, "close this quote"
	case has("expected ':'"):
		at, hint = syntaxErr.contextOffset, "write key: value, with a space after the colon"
	case from < to && from > d.skip(lineStart, " "): // a value that starts a line may be a misplaced key
		return d.newQuotingError(from, to, syntaxErr)
	case has("unknown anchor"):
		hint = "mark a value with &NAME before using *NAME"
	case has("expected ',' or"):
		at, hint = syntaxErr.contextOffset, "close this bracket, or quote the values inside that hold any of , : ? # [ ] { }"
	case has("mapping values"):
		hint = `line this key up with its siblings, check that the line above has ": " after its key, or quote a value that holds ": "`
	case has("expected key"), has("expected '-'"):
		hint = "line this up with its siblings, or check the brackets and quotes before it"
	}
	return diag.Errorf(d.pos(at), "invalid YAML: %s", syntaxErr.text).Hintf("%s", hint)
}

func newDepthError(pos diag.Pos) *diag.Error {
	return diag.Errorf(pos, "values are nested more than %d deep", maxDepth).Hintf("flatten them")
}
