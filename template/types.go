package template

import (
	"strings"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/internal/text"
)

// ParseType reads a type as templates write it.
func ParseType(input string) (Type, error) { return parseType(input, diag.Pos{}) }

func parseType(input string, pos diag.Pos) (Type, error) {
	body, required := strings.CutSuffix(strings.TrimSpace(input), "!")
	t, err := text.ParseType(body, pos)
	if err != nil {
		return Type{}, err
	}
	return Type{t, required, pos}, nil
}

func (t *Type) decode(d *decoder, n *node, what string) {
	if n.kind == mapping {
		var entries []Entry[Type]
		d.into(&entries, n, what)
		*t = Type{Type: column.StructOf(), Pos: n.pos()}
		for _, e := range entries {
			if e.Value.Required {
				d.failf(e.Value.Pos, "! applies to a whole field or value, not to a part of a struct").Hintf("remove it, and test for null with an error stage")
			}
			t.Fields = append(t.Fields, column.Field{Name: e.Name.Text, Type: e.Value.Type})
		}
	} else if n.kind == list {
		d.failf(n.pos(), "the type of %s cannot be a YAML list", what).Hintf("write a list's type as list<int>")
	} else if d.expect(n, scalar, what, "a type") {
		var err error
		*t, err = parseType(n.text, n.pos())
		d.fail(err)
	}
}
