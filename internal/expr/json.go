package expr

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"edk/internal/column"
	"edk/internal/decimal"
	"edk/internal/text"
)

// encodedExpr is the JSON form of a tree node. Only the root has Calls.
type encodedExpr struct {
	Op          op              `json:"op"`
	Name        string          `json:"name,omitempty"`
	Variable    string          `json:"variable,omitempty"`
	KeyVariable string          `json:"keyVariable,omitempty"`
	IsMethod    bool            `json:"method,omitempty"`
	Type        column.Type     `json:"type"`
	Value       json.RawMessage `json:"value,omitempty"`
	Column      *ColumnRef      `json:"column,omitempty"`
	Schema      *column.Schema  `json:"schema,omitempty"`
	Args        []encodedExpr   `json:"args,omitempty"`
	Calls       []Call          `json:"calls,omitempty"`
}

// MarshalJSON encodes the tree, with the values of the vars and the schemas of the inputs that it reads.
func (e *Expr) MarshalJSON() ([]byte, error) {
	encoded := e.encode()
	encoded.Calls = e.Calls()
	return json.Marshal(encoded)
}

func (e *Expr) encode() encodedExpr {
	encoded := encodedExpr{Op: e.op, Name: e.name, Variable: e.variable, KeyVariable: e.keyVariable, IsMethod: e.isMethod, Type: e.typ, Schema: e.schema}
	if e.value != nil {
		encoded.Value = text.AppendJSON(nil, e.value, 0, true)
	}
	if e.op == opColumn {
		encoded.Column = &e.column
	}
	for _, arg := range e.args {
		encoded.Args = append(encoded.Args, arg.encode())
	}
	return encoded
}

// UnmarshalJSON decodes what MarshalJSON wrote into a zero Expr, and type-checks it.
func (e *Expr) UnmarshalJSON(data []byte) error {
	var encoded encodedExpr
	if err := json.Unmarshal(data, &encoded); err != nil {
		return err
	}
	var calls *[]Call
	if encoded.Calls != nil {
		calls = &encoded.Calls
	}
	decoded, err := encoded.decode(calls)
	if err == nil {
		c := newCompiler(0)
		c.compile(decoded)
		err = c.diagnostics.Err()
	}
	if err == nil && !decoded.typ.Equal(encoded.Type) {
		err = fmt.Errorf("its type is %s, but %s is declared", decoded.typ, encoded.Type)
	}
	if err != nil {
		return fmt.Errorf("cannot decode the expression: %w", err)
	}
	*e = *decoded
	return nil
}

func (j *encodedExpr) decode(calls *[]Call) (*Expr, error) {
	if !isValidType(j.Type) {
		return nil, errors.New("a node has an invalid type")
	}
	if !j.isWellFormed() {
		return nil, fmt.Errorf("the %s node %q with %d arguments is malformed", j.Op, j.Name, len(j.Args))
	}
	e := &Expr{op: j.Op, name: j.Name, variable: j.Variable, keyVariable: j.KeyVariable, isMethod: j.IsMethod, typ: j.Type, schema: j.Schema}
	switch j.Op {
	case opLiteral, opVar, opNow:
		list := column.New(column.ListOf(j.Type), 1) // text.Parse reads JSON only inside a nested value
		if err := text.Parse(list, slices.Concat([]byte("["), j.Value, []byte("]"))); err != nil {
			return nil, err
		}
		e.value = list.Children[0]
	case opColumn:
		if e.column = *j.Column; e.column.Kind == CallColumn {
			e.calls = calls
		}
	}
	for i := range j.Args {
		arg, err := j.Args[i].decode(calls)
		if err != nil {
			return nil, err
		}
		e.args = append(e.args, arg)
	}
	return e, nil
}

// isWellFormed reports whether j has the attributes and the number of arguments that its Op requires.
func (j *encodedExpr) isWellFormed() bool {
	argCount, fn := len(j.Args), functions()[j.Name]
	switch j.Op {
	case opLiteral:
		return j.Value != nil && (j.Name == "" || j.Type.Kind == column.Double)
	case opVar, opNow:
		return j.Value != nil
	case opColumn:
		return j.Column != nil && j.Column.Kind <= CallColumn && j.Column.Index >= 0 && uint(j.Column.Record) < maxRecords
	case opInput:
		return j.Schema != nil && (!j.Schema.Plain() || len(j.Schema.Fields) == 1) &&
			isValidType(column.StructOf(slices.Concat(j.Schema.Key, j.Schema.Fields)...))
	case opLocal, opList:
		return true
	case opKey:
		return argCount > 1
	case opRow:
		return argCount == len(j.Type.Fields)
	case opMap:
		return argCount%2 == 0
	case opSelect, opExact, opStruct, opCast:
		return argCount == 1
	case opCall:
		return fn != nil && fn.overloads != nil && (argCount > 0 || !j.IsMethod && fn.usage != "")
	case opBind:
		return argCount == 2
	case opLoop:
		return fn != nil && fn.loop != nil && argCount > 1 && argCount <= 1+fn.loop.maxBodies && fn.loop.acceptsVariables(j.KeyVariable != "")
	}
	return false
}

func isValidType(t column.Type) bool {
	fieldCount := map[column.Kind]int{column.List: 1, column.Map: 2, column.Struct: len(t.Fields)}[t.Kind]
	return t.Kind <= column.Struct && uint(t.Scale) <= decimal.MaxDigits && len(t.Fields) == fieldCount &&
		!slices.ContainsFunc(t.Fields, func(f column.Field) bool { return !isValidType(f.Type) })
}
