package aggregate

import (
	"fmt"
	"slices"
	"strings"

	"edk/internal/column"
)

// An Arg describes an argument at bind time.
type Arg struct {
	Type     column.Type
	Constant *column.Vector // a vector of one row, or nil if the argument is not constant
}

// A Param describes the constraints on an argument.
type Param struct {
	Name     string
	Kinds    []column.Kind // empty for any kind; the null type is always accepted
	Wants    string        // describes Kinds in error messages
	Constant bool
	Optional bool
}

// The parameters that aggregate and window functions share.
var (
	Value  = Param{Name: "x"}
	Number = Param{Name: "x", Wants: "a number", Kinds: []column.Kind{column.Int, column.Double, column.Decimal}}
	Amount = Param{
		Name: "x", Wants: "a number or a duration",
		Kinds: []column.Kind{column.Int, column.Double, column.Decimal, column.Duration},
	}

	conditionParam = Param{Name: "c", Wants: "a condition, such as x > 0", Kinds: []column.Kind{column.Bool}}
	quantileParam  = Param{Name: "q", Wants: "a number from 0 to 1", Kinds: Number.Kinds, Constant: true}
	stringParam    = Param{Name: "s", Wants: "a string", Kinds: []column.Kind{column.String}}
	separatorParam = Param{Name: "separator", Wants: "a string", Kinds: stringParam.Kinds, Constant: true, Optional: true}
)

func (p Param) withName(name string) Param {
	p.Name = name
	return p
}

// A Signature lists a function's parameters, the optional ones last.
type Signature []Param

// Check returns an error for the first argument that violates s.
func (s Signature) Check(name string, args []Arg) error {
	if len(args) > len(s) || len(args) < len(s) && !s[len(args)].Optional {
		return fmt.Errorf("wrong number of arguments to %s (%d): write %s", name, len(args), s.formatUsage(name))
	}
	for i, arg := range args {
		if expected := s[i].describeViolation(arg); expected != "" {
			return fmt.Errorf("in %s, %s must be %s", s.formatUsage(name), s[i].Name, expected)
		}
	}
	return nil
}

func (p Param) describeViolation(arg Arg) string {
	kind := arg.Type.Kind
	switch {
	case len(p.Kinds) > 0 && kind != column.Null && !slices.Contains(p.Kinds, kind):
		return fmt.Sprintf("%s, not %s%s", p.Wants, arg.Type, p.suggestConversion(kind))
	case p.Constant && arg.Constant == nil:
		return "the same for every row: use a literal or a value from vars"
	case p.Constant && arg.Constant.IsNull(0):
		return p.Wants + ", not null"
	default:
		return ""
	}
}

// suggestConversion returns a hint for converting a value of kind from to one that p accepts, or "".
func (p Param) suggestConversion(from column.Kind) string {
	switch {
	case !p.Constant && slices.Equal(p.Kinds, stringParam.Kinds):
		return "; convert it with string(x)"
	case p.Constant || !slices.Contains(p.Kinds, column.Double):
		return ""
	case from == column.String:
		return "; convert it with double(x), or declare the field's type in its source"
	case from == column.Bool:
		return "; count with countIf(x), or convert it with x ? 1 : 0"
	default:
		return ""
	}
}

// formatUsage formats the call as the documentation does: lag(x[, n[, default]]).
func (s Signature) formatUsage(name string) string {
	var params, closers strings.Builder
	for i, p := range s {
		if p.Optional {
			params.WriteByte('[')
			closers.WriteByte(']')
		}
		if i > 0 {
			params.WriteString(", ")
		}
		params.WriteString(p.Name)
	}
	return name + "(" + params.String() + closers.String() + ")"
}
