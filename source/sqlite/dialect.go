package sqlite

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	driver "modernc.org/sqlite"
	engine "modernc.org/sqlite/lib"

	"edk/internal/column"
	"edk/source/internal/sqltable"
	"edk/source/internal/typeconv"
)

// dialect implements sqltable.Dialect, except for Name.
type dialect struct{ isStrict bool }

func (dialect) Traits() sqltable.Traits { return sqltable.Traits{NeedsPrefilter: true} }

func (dialect) Quote(identifier string) string { return typeconv.Identifier(identifier) }

// FoldName lowers ASCII letters only, as SQLite does.
func (dialect) FoldName(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, name)
}

// TypeName puts TEXT in a name to stop SQLite from converting its values to rounded numbers.
func (d dialect) TypeName(t column.Type) string {
	switch {
	case d.isStrict: // which allows only the storage classes
		return cmp.Or(map[column.Kind]string{column.Null: "ANY", column.Bool: "INTEGER", column.Int: "INTEGER", column.Double: "REAL", column.Bytes: "BLOB"}[t.Kind], "TEXT")
	case t.Kind.Nested():
		return "JSON_TEXT"
	case t.Kind == column.Decimal:
		return fmt.Sprintf("DECIMAL_TEXT(38,%d)", t.Scale)
	default:
		return [...]string{
			column.Null: "", column.Bool: "BOOLEAN", column.Int: "INTEGER", column.Double: "REAL", column.String: "TEXT",
			column.Bytes: "BLOB", column.Date: "DATE", column.Timestamp: "TIMESTAMP", column.Duration: "DURATION_TEXT",
		}[t.Kind]
	}
}

// affinityOf applies the rules of https://www.sqlite.org/datatype3.html#determination_of_column_affinity to an upper-case type.
func affinityOf(declared string) string {
	for _, rule := range [][2]string{
		{"INT", "INTEGER"}, {"CHAR", "TEXT"}, {"CLOB", "TEXT"}, {"TEXT", "TEXT"}, {"BLOB", "BLOB"}, {"REAL", "REAL"}, {"FLOA", "REAL"}, {"DOUB", "REAL"},
	} {
		if strings.Contains(declared, rule[0]) {
			return rule[1]
		}
	}
	if declared == "" {
		return "BLOB"
	}
	return "NUMERIC"
}

// Fit goes by the type that a query would read the column as, and then by what its affinity converts.
func (d dialect) Fit(c sqltable.Column, t column.Type) sqltable.Fit {
	candidates := candidateTypes(c.BaseType)
	if len(candidates) > 0 {
		declared := candidates[0]
		isText := affinityOf(d.TypeName(t)) == "TEXT" || t.Kind == column.Date || t.Kind == column.Timestamp
		switch {
		case declared.Kind == column.Decimal && declared.Scale < t.Scale:
			return sqltable.Incompatible
		case declared.Kind == t.Kind, declared.Kind == column.String && isText,
			declared.Kind == column.Int && t.Kind == column.Bool, declared.Kind == column.Timestamp && t.Kind == column.Date,
			declared.Kind == column.Double && t.Kind.Numeric(), declared.Kind == column.Decimal && t.Kind == column.Int:
		default:
			return sqltable.Incompatible
		}
	}
	if c.StorageType == "BLOB" || c.StorageType == affinityOf(d.TypeName(t)) && c.StorageType != "TEXT" {
		return sqltable.FitsAll
	}
	return sqltable.FitsSome
}

// Cast leaves the conversion to the column's affinity.
func (dialect) Cast(value string, _ sqltable.Column) string { return value }

func (dialect) IsLossy(value string, c sqltable.Column, t column.Type) string {
	const realDigits = 15
	switch {
	case c.StorageType == "TEXT":
		return "false"
	case t.Kind == column.Decimal:
		return fmt.Sprintf("length(trim(replace(%s, '.', ''), '-0')) > %d", value, realDigits)
	case t.Kind == column.Int && c.StorageType == "REAL":
		return fmt.Sprintf("CAST(CAST(%s AS REAL) AS INTEGER) <> %[1]s", value)
	}
	// The first comparison applies numeric affinity, so it holds for text that the column would convert.
	return fmt.Sprintf("typeof(%s) = 'text' AND CAST(%[1]s AS NUMERIC) = %[1]s AND CAST(CAST(%[1]s AS NUMERIC) AS TEXT) <> %[1]s", value)
}

// KeysEqual has the staged column on the left, so that its binary collation applies.
func (dialect) KeysEqual(staged, stored string, _ sqltable.Column, _ bool) string {
	return staged + " IS " + stored
}

func (dialect) RowsDiffer(staged, stored []string) string {
	return "(" + strings.Join(staged, ", ") + ") IS NOT (" + strings.Join(stored, ", ") + ")"
}

func (dialect) IsUniqueViolation(err error) bool {
	failure, ok := errors.AsType[*driver.Error](err)
	return ok && (failure.Code() == engine.SQLITE_CONSTRAINT_UNIQUE || failure.Code() == engine.SQLITE_CONSTRAINT_PRIMARYKEY)
}
