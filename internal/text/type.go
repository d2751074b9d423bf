package text

import (
	"strconv"
	"strings"

	"edk/internal/column"
	"edk/internal/decimal"
	"edk/internal/diag"
)

const maxTypeDepth = 100

// typeSynonyms gives the type for what other tools call by another word.
var typeSynonyms = map[string]string{
	"integer": "int", "int64": "int", "bigint": "int", "long": "int", "float": "double", "float64": "double",
	"number": "double", "real": "double", "str": "string", "text": "string", "varchar": "string", "boolean": "bool",
	"datetime": "timestamp", "numeric": "decimal(2)", "interval": "duration", "binary": "bytes", "array": "list<T>",
}

// ParseType parses a type as templates write it. The error is a *diag.Error at pos.
func ParseType(input string, pos diag.Pos) (column.Type, error) {
	p := typeParser{input: input, rest: input, pos: pos}
	t := p.parse(0)
	if strings.TrimSpace(p.rest) != "" {
		p.failExpected("nothing more")
	}
	if p.err != nil {
		return column.Type{}, p.err
	}
	return t, nil
}

// A typeParser keeps its first error, and reads nothing after it.
type typeParser struct {
	input, rest string
	pos         diag.Pos
	err         *diag.Error
}

func (p *typeParser) fail(err *diag.Error) {
	if p.err == nil {
		p.err, p.rest = err, ""
	}
}

func (p *typeParser) failExpected(what string) {
	p.fail(diag.Errorf(p.pos, "cannot read the type %s: expected %s after %s", Quote([]byte(p.input)), what, Quote([]byte(p.consumed()))).
		Hintf("types look like int, int!, decimal(2), list<int>, 'map<string,int>' and 'struct<a:int,b:date>'"))
}

func (p *typeParser) consumed() string {
	return strings.TrimSuffix(p.input, p.rest)
}

func (p *typeParser) readWord() string {
	end := strings.IndexAny(p.rest, "<>(),:!")
	if end < 0 {
		end = len(p.rest)
	}
	word := strings.TrimSpace(p.rest[:end])
	p.rest = p.rest[end:]
	return word
}

func (p *typeParser) accept(token string) (ok bool) {
	p.rest, ok = strings.CutPrefix(strings.TrimSpace(p.rest), token)
	return ok
}

func (p *typeParser) expect(token string) {
	if !p.accept(token) {
		p.failExpected(token)
	}
}

func (p *typeParser) parse(depth int) (t column.Type) {
	if depth > maxTypeDepth {
		p.fail(diag.Errorf(p.pos, "values are nested more than %d deep", maxTypeDepth).Hintf("flatten them"))
		return t
	}
	switch word := p.readWord(); word {
	case "decimal":
		p.expect("(")
		scale, err := strconv.Atoi(p.readWord())
		if err != nil || scale < 0 || scale > decimal.MaxDigits || !p.accept(")") {
			p.fail(diag.Errorf(p.pos, "decimal takes one number, its scale, from 0 to %d", decimal.MaxDigits).Hintf("for example, decimal(2)"))
		}
		return column.DecimalOf(scale)
	case "list":
		p.expect("<")
		t = column.ListOf(p.parse(depth + 1))
	case "map":
		p.expect("<")
		key := p.parse(depth + 1)
		if key.Kind.Nested() {
			p.fail(diag.Errorf(p.pos, "a map's key cannot be a %s", key.Kind).Hintf("use a scalar type, such as string"))
		}
		p.expect(",")
		t = column.MapOf(key, p.parse(depth+1))
	case "struct":
		p.expect("<")
		t = p.parseFields(depth)
	default:
		return p.parseScalar(word)
	}
	p.expect(">")
	return t
}

func (p *typeParser) parseFields(depth int) column.Type {
	var fields []column.Field
	seen := map[string]bool{}
	for more := !strings.HasPrefix(p.rest, ">"); more; more = p.accept(",") {
		name := p.readWord()
		if name == "" || seen[name] {
			p.failExpected("a new field name")
		}
		seen[name] = true
		p.expect(":")
		fields = append(fields, column.Field{Name: name, Type: p.parse(depth + 1)})
	}
	return column.StructOf(fields...)
}

func (p *typeParser) parseScalar(word string) column.Type {
	var names []string
	for kind := column.Bool; kind <= column.Struct; kind++ {
		if word == kind.String() {
			return kind.Type()
		}
		names = append(names, kind.String())
	}
	err := diag.Errorf(p.pos, "unknown type %s", Quote([]byte(word))).Suggest(word, names)
	if synonym, ok := typeSynonyms[strings.ToLower(word)]; ok {
		err.Hintf("did you mean %q?", synonym)
	}
	p.fail(err)
	return column.Type{}
}
