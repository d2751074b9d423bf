package template

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/internal/text"
)

// A Var is a variable, typed by its default.
type Var struct {
	Name    Name
	Default *column.Vector
}

// Vars holds each variable's value, as a vector of one row.
type Vars map[string]*column.Vector

// Bind returns the variables' values given settings of the form name=value. Later ones win.
// Even with an error, every variable has a value.
func (t *Template) Bind(settings []string) (Vars, error) {
	vars := Vars{}
	for _, v := range t.Vars {
		vars[v.Name.Text] = v.Default
	}
	defaults := maps.Clone(vars)
	var errs diag.List
	for _, setting := range settings {
		name, raw, ok := strings.Cut(setting, "=")
		switch {
		case !ok:
			errs.Addf(diag.Pos{}, "--var %s gives no value", quoteTruncated(setting)).Hintf("write --var name=value")
		case defaults[name] == nil && t.partial:
		case defaults[name] == nil:
			errs.Add(newUnknownVarError(diag.Pos{}, name, slices.Sorted(maps.Keys(vars))))
		default:
			if v, ok := parseSetting(raw, defaults[name].Type, t.zone); ok {
				vars[name] = v
			} else {
				errs.Addf(diag.Pos{}, "--var %s is of type %s, which cannot hold %s", name, defaults[name].Type, quoteTruncated(raw)).
					Hintf("a variable has the type of its default, which is %s", text.Describe([]*column.Vector{defaults[name]}, 0))
			}
		}
	}
	return vars, errs.Err()
}

// parseSetting reads a scalar as it stands, and a list or struct as YAML.
func parseSetting(raw string, t column.Type, zone *time.Location) (*column.Vector, bool) {
	n := &node{doc: newDocument(&diag.File{Text: raw}), text: raw}
	var errs diag.List
	if t.Kind.Nested() {
		roots := n.doc.parseNodes(&errs, new(int))
		if len(errs) > 0 || len(roots) != 1 {
			return nil, false
		}
		n = roots[0]
	} else if t.Kind != column.Null || n.isNull() {
		n.style = yaml.SingleQuotedStyle // so that no text means null
	}
	v, err := Value{node: n, zone: zone}.Vector(t)
	return v, err == nil
}

func newUnknownVarError(pos diag.Pos, name string, names []string) *diag.Error {
	return diag.Errorf(pos, "unknown variable %s", quoteTruncated(name)).
		Hintf("declare it under vars; an environment variable is ${env.NAME}").Suggest(name, names)
}

// A Pattern is text in which ${name} and ${env.NAME} expand. $${ is a literal ${.
type Pattern struct {
	Text string
	Pos  diag.Pos
}

// Given reports whether the pattern was written.
func (p Pattern) Given() bool { return p != Pattern{} }

// Expanded is a pattern with its variables filled in.
type Expanded struct {
	Real    string   // for use; never to be stored or printed
	Shown   string   // with ${env.NAME} left as written
	Secrets []Secret // what to scrub from others' messages
}

// String returns Shown, so that printing an Expanded by accident gives nothing away.
func (e Expanded) String() string { return e.Shown }

// A Secret is what one ${env.NAME} expanded to.
type Secret struct {
	Shown string // ${env.NAME}
	Value string
}

// ErrUnsetEnv is wrapped by the error for a ${env.NAME} that has no value.
var ErrUnsetEnv = errors.New("is not set")

// Expand fills in variables; env is usually os.LookupEnv. What a variable holds is not expanded again.
func (p Pattern) Expand(vars Vars, env func(string) (string, bool)) (Expanded, error) {
	parts, err := p.parts()
	if err != nil {
		return Expanded{}, err
	}
	var e Expanded
	var actual, shown strings.Builder
	for _, part := range parts {
		value := part.text
		switch v := vars[part.text]; {
		case part.kind == envPart:
			secret, ok := Secret{Shown: "${env." + part.text + "}"}, false
			if secret.Value, ok = env(part.text); !ok {
				return Expanded{}, diag.Errorf(p.Pos, "the environment variable %s %w", part.text, ErrUnsetEnv).Hintf("set it before running edk")
			}
			if secret.Value != "" {
				e.Secrets = append(e.Secrets, secret)
			}
			actual.WriteString(secret.Value)
			shown.WriteString(secret.Shown)
			continue
		case part.kind == textPart:
		case v == nil:
			return Expanded{}, newUnknownVarError(p.Pos, part.text, slices.Sorted(maps.Keys(vars)))
		case v.IsNull(0):
			return Expanded{}, diag.Errorf(p.Pos, "the variable %s is not set", part.text).Hintf("pass --var %s=VALUE", part.text)
		default:
			value = string(text.Append(nil, v, 0))
		}
		actual.WriteString(value)
		shown.WriteString(value)
	}
	e.Real, e.Shown = actual.String(), shown.String()
	return e, nil
}

type partKind uint8

const (
	textPart partKind = iota
	varPart
	envPart
)

// A part of a pattern is literal text or a variable's name.
type part struct {
	kind partKind
	text string
}

func (p Pattern) parts() ([]part, error) {
	var parts []part
	for rest := p.Text; rest != ""; {
		before, after, found := strings.Cut(rest, "${")
		if escaped, ok := strings.CutSuffix(before, "$"); ok && found {
			parts, rest = append(parts, part{textPart, escaped + "${"}), after
			continue
		}
		if parts = append(parts, part{textPart, before}); !found {
			break
		}
		name, after, closed := strings.Cut(after, "}")
		kind := varPart
		if variable, ok := strings.CutPrefix(name, "env."); ok {
			kind, name = envPart, variable
		}
		if !closed || name == "" {
			return nil, diag.Errorf(p.Pos, "${ must be followed by a name and }").Hintf("write ${name} or ${env.NAME}, or $${ for the characters themselves")
		}
		parts, rest = append(parts, part{kind, name}), after
	}
	return parts, nil
}

func (p *Pattern) decode(d *decoder, n *node, what string) {
	if !d.expect(n, scalar, what, "text") {
		return
	}
	if *p = (Pattern{n.text, n.pos()}); p.Text == "" {
		d.failf(p.Pos, "%s is empty", what).Hintf("give it a value, or remove it")
	}
	parts, err := p.parts()
	d.fail(err)
	for _, part := range parts {
		if part.kind != varPart || slices.Contains(d.vars, part.text) {
			continue
		}
		if d.partial {
			d.failures++
		} else {
			d.fail(newUnknownVarError(p.Pos, part.text, d.vars))
		}
	}
}

// CheckRequiredVars reports each of RequiredVars that is not a key of settings.
func (t *Template) CheckRequiredVars(settings map[string]string) error {
	var errs diag.List
	for _, name := range t.RequiredVars {
		if _, ok := settings[name.Text]; !ok {
			errs.Addf(name.Pos, "the required variable %s is not set", name.Text).Hintf("pass --var %s=VALUE", name.Text)
		}
	}
	return errs.Err()
}

// declareRequiredVars declares as strings the required variables that are not under vars.
func (l *loader) declareRequiredVars() {
	for _, name := range l.t.RequiredVars {
		if !slices.Contains(l.vars, name.Text) {
			l.declareVariable(name)
			l.t.Vars = append(l.t.Vars, &Var{name, column.Nulls(column.String.Type(), 1)})
		}
	}
}

func (d *decoder) declareVariable(name Name) {
	if name.Text == "" || strings.ContainsAny(name.Text, "=}") || strings.HasPrefix(name.Text, "env.") {
		d.failf(name.Pos, "a variable cannot be named %s", quoteTruncated(name.Text)).Hintf("use letters, digits and _")
	}
	d.vars = append(d.vars, name.Text)
}

func (d *decoder) decodeVariable(name Name, n *node) *Var {
	d.declareVariable(name)
	v := &Var{name, column.Nulls(column.Type{}, 1)}
	if !n.containsInvalid {
		value, err := Value{node: n, zone: d.zone}.Vector(column.Type{})
		if d.fail(err); err == nil {
			v.Default = value
		}
	}
	return v
}
