package bind

import (
	"cmp"
	"fmt"
	"strings"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/pipeline/logical"
	"edk/template"
)

// The sides of a join, as the template names them.
const (
	left = iota
	right

	noSide = -1
)

var sideNames = [2]string{"left", "right"}

// A joinBinder binds what all joins share. Its JoinSpec is indexed by side, not yet by input.
type joinBinder struct {
	*binder
	logical.JoinSpec

	pos    diag.Pos
	scopes [2]*scope
	// sharedNames has the fields that both sides match on under the same name.
	sharedNames map[string]bool
	invalidKeys bool
	fields      *fieldList
}

func (b *binder) newJoinBinder(pos diag.Pos, leftInput, rightInput *logical.Node, rightPartitionParts int) *joinBinder {
	j := &joinBinder{binder: b, pos: pos, sharedNames: map[string]bool{}, fields: newFieldList(nil)}
	j.Pos, j.PartitionParts = logical.Position(pos), rightPartitionParts
	j.scopes = [2]*scope{b.newRowScope(leftInput), b.newScope(rightInput.Schema, rightPartitionParts)}
	for side, s := range j.scopes {
		j.Keys[side] = logical.NewKeyRefs(s.schema)[:rightPartitionParts]
	}
	return j
}

// bindKeys binds the equi-join keys. With defaultToOwnKeys, leaving both out means the rows' own keys.
func (j *joinBinder) bindKeys(stage template.Pairing, defaultToOwnKeys bool) {
	keys, ok := j.resolveKeys(stage, defaultToOwnKeys)
	if j.invalidKeys = !ok; !ok {
		return
	}
	// An int that no double equals becomes null, unless that null would then match.
	policy := logical.CastToNull
	if j.MatchNulls = stage.MatchNulls; j.MatchNulls {
		policy = logical.CastOrError
	}
	for i, leftKey := range keys[left] {
		rightKey := keys[right][i]
		j.rejectDecimalAgainstDouble(leftKey, rightKey)
		t := j.unifyOperands("key", leftKey, rightKey)
		j.Keys[left] = append(j.Keys[left], leftKey.CastTo(t, policy))
		j.Keys[right] = append(j.Keys[right], rightKey.CastTo(t, policy))
	}
}

func (j *joinBinder) resolveKeys(stage template.Pairing, defaultToOwnKeys bool) (keys [2][]*logical.Expr, ok bool) {
	written := [2][]template.Expr{stage.LeftKey, stage.RightKey}
	for side, s := range j.scopes {
		switch {
		case stage.Using != nil:
			for _, name := range stage.Using {
				if s.fields.find(name.Text) < 0 {
					j.diagnostics.Addf(name.Pos, "the %s side has no field %q, and `using` needs it on both", sideNames[side], name.Text).
						Suggest(name.Text, column.Names(s.schema.Fields))
					return keys, false
				}
				keys[side] = append(keys[side], s.bindField(name))
			}
		case written[side] != nil:
			keys[side] = s.bindTuple(written[side]...)
		case defaultToOwnKeys || written[1-side] != nil:
			keys[side] = j.bindOwnKey(s)
		}
	}
	switch {
	case stage.Using == nil && j.matchesByPosition(keys) && (written[left] == nil || written[right] == nil):
		j.diagnostics.Addf(j.pos, "both sides are keyed by position, so this would pair rows by their positions").
			Hintf("name the fields to match, as in `using: [id]`; or, to pair by position, write out `left_key: key` and `right_key: key`")
	case len(keys[left]) != len(keys[right]):
		j.diagnostics.Addf(j.pos, "the keys differ in length: the left is (%s) and the right is (%s)", formatTypes(keys[left]), formatTypes(keys[right])).
			Hintf("give left_key and right_key as lists of the same length, or name the fields with `using`")
	default:
		ok = true
	}
	return keys, ok
}

// bindOwnKey returns the parts of a side's key, each with the source text that would name it.
func (j *joinBinder) bindOwnKey(s *scope) []*logical.Expr {
	parts := logical.NewKeyRefs(s.schema)[s.hiddenKeyParts:]
	for i, e := range parts {
		text := "key"
		if len(parts) > 1 {
			text = fmt.Sprintf("key[%d]", i)
		}
		e.Source = newSource(cmp.Or(e.Name, text), j.pos)
	}
	return parts
}

func (j *joinBinder) matchesByPosition(keys [2][]*logical.Expr) bool {
	for side, s := range j.scopes {
		if !s.schema.Positional || len(keys[side]) != 1 || keys[side][0].KeyPart < s.hiddenKeyParts {
			return false
		}
	}
	return true
}

// rejectDecimalAgainstDouble reports keys that would match at 0.25 but not at 0.19, which no double equals.
func (j *joinBinder) rejectDecimalAgainstDouble(leftKey, rightKey *logical.Expr) {
	keys := [2]*logical.Expr{leftKey, rightKey}
	for side, key := range keys {
		if other := keys[1-side].Type; key.Type.Kind == column.Double && other.Kind == column.Decimal && other.Scale > 0 {
			j.errorf(key, "%s, and a double is rarely equal to a decimal fraction", describeMismatch("key", leftKey, rightKey)).
				Hintf("match on decimal(%s, %d) as %s_key, or declare the double as %s in its source's `fields`", key, other.Scale, sideNames[side], other)
		}
	}
}

// rejectDateAgainstLocalTime reports a date that would be matched as its midnight in UTC where days start at another instant.
func (j *joinBinder) rejectDateAgainstLocalTime(role string, leftExpr, rightExpr *logical.Expr) {
	exprs := [2]*logical.Expr{leftExpr, rightExpr}
	for side, e := range exprs {
		other := exprs[1-side].Type
		if zone := cmp.Or(j.env.Zone, other.Zone, "UTC"); e.Type.Kind == column.Date && other.Kind == column.Timestamp && zone != "UTC" {
			j.errorf(e, "%s, and the date starts at different instants in %s and in UTC", describeMismatch(role, leftExpr, rightExpr), zone).
				Hintf("match on timestamp(%s, %q) as %s_%s", e, zone, sideNames[side], role)
		}
	}
}

// unifyOperands returns the type in which two expressions that the join compares are compared.
func (j *joinBinder) unifyOperands(role string, leftExpr, rightExpr *logical.Expr) column.Type {
	if leftExpr.Name != "" && leftExpr.Name == rightExpr.Name {
		j.sharedNames[leftExpr.Name] = true
	}
	j.rejectDateAgainstLocalTime(role, leftExpr, rightExpr)
	t, ok := column.Unify(leftExpr.Type, rightExpr.Type)
	if !ok {
		j.errorf(rightExpr, "%s", describeMismatch(role, leftExpr, rightExpr)).
			Hintf("convert one side, with string(), int() or date() for instance, or declare its type in the source's `fields`")
	}
	return t
}

func describeMismatch(role string, leftExpr, rightExpr *logical.Expr) string {
	format := func(e *logical.Expr) string { return strings.TrimSuffix(role+" "+e.Source.Text, " "+role) } // not "key key"
	return fmt.Sprintf("the left %s is of type %s, but the right %s is of type %s", format(leftExpr), leftExpr.Type, format(rightExpr), rightExpr.Type)
}

func formatTypes(exprs []*logical.Expr) string {
	types := make([]string, len(exprs))
	for i, e := range exprs {
		types[i] = e.Type.String()
	}
	return strings.Join(types, ", ")
}

// bindOutputFields binds the output's fields. preserved is the side that every output row has, or noSide.
func (j *joinBinder) bindOutputFields(selections [2]template.Selections, rightPrefix string, preserved int) {
	for side, s := range j.scopes {
		selected, prefix := selections[side], ""
		if selected == nil {
			for _, field := range s.schema.Fields {
				selected = append(selected, template.Selection{Name: template.Name{Text: field.Name, Pos: j.pos}, Bare: true})
			}
			prefix = [2]string{"", rightPrefix}[side]
		}
		for _, selection := range selected {
			output, name := logical.JoinOutput{Input: side, Expr: s.bindSelection(selection)}, selection.Name
			if j.sharedNames[name.Text] && output.Expr.Name == name.Text {
				if j.isSharedOutput(name.Text) {
					continue
				}
				output = j.bindSharedField(name.Text, preserved)
			} else {
				name.Text = prefix + name.Text
			}
			if !j.invalidKeys || j.fields.find(name.Text) < 0 { // else the collision follows from the error in the keys
				j.appendField(j.fields, name, output.Expr.Type, "both sides have it: set right_prefix, or choose and rename fields with right_selections")
				j.OutputFields = append(j.OutputFields, output)
			}
		}
	}
}

// isSharedOutput reports whether the named output field exists and comes from either side.
func (j *joinBinder) isSharedOutput(name string) bool {
	i := j.fields.find(name)
	return i >= 0 && j.OutputFields[i].Fallback != nil
}

// bindSharedField returns a field that both sides match on, from the side that has the row.
func (j *joinBinder) bindSharedField(name string, preserved int) logical.JoinOutput {
	var exprs [2]*logical.Expr
	for side, s := range j.scopes {
		exprs[side] = s.bindField(template.Name{Text: name, Pos: j.pos})
	}
	if preserved == noSide {
		return coalesce(exprs[left], exprs[right])
	}
	return logical.JoinOutput{Input: preserved, Expr: exprs[preserved], Fallback: exprs[1-preserved]}
}

func coalesce(leftExpr, rightExpr *logical.Expr) logical.JoinOutput {
	t, _ := column.Unify(leftExpr.Type, rightExpr.Type) // unifyOperands has reported a failure
	return logical.JoinOutput{Input: left, Expr: leftExpr.CastTo(t, logical.CastOrError), Fallback: rightExpr.CastTo(t, logical.CastOrError)}
}

// appendOutputKey adds one side's key, from part first on, to the output key. It
// returns those parts, named after the output fields that equal them.
func (j *joinBinder) appendOutputKey(side, first int) []column.Field {
	exprs, otherSide := make([]*logical.Expr, len(j.OutputFields)), logical.NewNull(logical.Source{})
	for i, output := range j.OutputFields {
		if exprs[i] = output.Expr; output.Input != side {
			exprs[i] = otherSide
		}
	}
	schema := j.scopes[side].schema
	for _, e := range logical.NewKeyRefs(schema)[first:] {
		j.OutputKey = append(j.OutputKey, logical.JoinOutput{Input: side, Expr: e})
	}
	return logical.NameKeyParts(schema.Key, j.fields.fields, exprs)[first:]
}
