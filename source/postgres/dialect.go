package postgres

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"edk/internal/column"
	"edk/source/internal/sqltable"
	"edk/source/internal/typeconv"
)

// dialect implements sqltable.Dialect, except for Name.
type dialect struct{}

func (dialect) Traits() sqltable.Traits        { return sqltable.Traits{} }
func (dialect) Quote(identifier string) string { return typeconv.Identifier(identifier) }
func (dialect) FoldName(name string) string    { return name }
func (dialect) TypeName(t column.Type) string  { return typeName(t) }

// columnKinds classifies the built-in types, without their modifiers. Others, such as uuid and enums, are written from strings.
var columnKinds = map[string]column.Kind{
	"boolean": column.Bool, "smallint": column.Int, "integer": column.Int, "bigint": column.Int,
	"real": column.Double, "double precision": column.Double, "numeric": column.Decimal,
	"text": column.String, "character varying": column.String, "character": column.String, "name": column.String,
	"bytea": column.Bytes, "date": column.Date, "interval": column.Duration,
	"timestamp with time zone": column.Timestamp, "timestamp without time zone": column.Timestamp,
	"json": column.Struct, "jsonb": column.Struct,
}

// splitModifier separates a type such as "timestamp(3) with time zone" into its name and its modifier.
func splitModifier(columnType string) (name, modifier string) {
	before, rest, _ := strings.Cut(columnType, "(")
	modifier, after, _ := strings.Cut(rest, ")")
	return before + after, modifier
}

func (dialect) Fit(c sqltable.Column, t column.Type) sqltable.Fit {
	itemType, isArrayColumn := strings.CutSuffix(c.BaseType, "[]")
	name, modifier := splitModifier(itemType)
	if isArrayColumn {
		if !isArray(t) {
			return sqltable.Incompatible
		}
		t = t.Item()
	}
	kind, isBuiltin := columnKinds[name]
	_, scaleText, _ := strings.Cut(modifier, ",")
	scale, _ := strconv.Atoi(scaleText)
	switch {
	case t.Kind == column.Null, t.Kind.Nested() && kind == column.Struct:
		return sqltable.FitsAll
	case t.Kind == column.String && (!isBuiltin || kind == column.Struct):
		return sqltable.FitsAll
	case kind == column.Decimal && (t.Kind == column.Int || t.Kind == column.Decimal):
		if modifier == "" || scale >= t.Scale {
			return sqltable.FitsAll
		}
		return sqltable.Incompatible
	case kind == t.Kind, t.Kind.Numeric() && (kind == column.Double || kind == column.Decimal), t.Kind == column.Date && kind == column.Timestamp:
		return sqltable.FitsSome
	}
	return sqltable.Incompatible
}

// Cast goes through text from a number, since a direct cast from a double keeps 15 digits.
func (dialect) Cast(value string, c sqltable.Column) string {
	if name, _ := splitModifier(strings.TrimSuffix(c.BaseType, "[]")); name == "numeric" {
		value += "::text"
	} else if columnKinds[c.BaseType] == column.Struct {
		value = fmt.Sprintf("CASE WHEN pg_typeof(%s) = 'text'::regtype THEN %[1]s::text ELSE to_jsonb(%[1]s)::text END", value)
	}
	return fmt.Sprintf("CAST(%s AS %s)", value, c.Type)
}

// IsLossy reads the value back as a query would: a real as the number that PostgreSQL prints.
func (d dialect) IsLossy(value string, c sqltable.Column, t column.Type) string {
	stored, original := d.Cast(value, c), typeName(t)
	if name, _ := splitModifier(strings.TrimSuffix(c.BaseType, "[]")); slices.Contains([]string{"real", "double precision"}, name) {
		stored += "::text::numeric"
		if isArray(t) {
			stored += "[]"
		}
	}
	return fmt.Sprintf("CAST(%s AS %s) <> %s", stored, original, value)
}

// KeysEqual compares arrays because IS NOT DISTINCT FROM cannot use a hash join.
func (dialect) KeysEqual(staged, stored string, _ sqltable.Column, hasNulls bool) string {
	if hasNulls {
		return fmt.Sprintf("ARRAY[%s] = ARRAY[%s]", staged, stored)
	}
	return staged + " = " + stored
}

// RowsDiffer compares bytes, which needs no equality operator and ignores collations.
func (dialect) RowsDiffer(staged, stored []string) string {
	return fmt.Sprintf("record_image_ne(ROW(%s), ROW(%s))", strings.Join(staged, ", "), strings.Join(stored, ", "))
}

func (dialect) IsUniqueViolation(err error) bool {
	failure, _ := errors.AsType[serverError](err)
	return failure.code == uniqueViolation || failure.code == exclusionViolation
}
