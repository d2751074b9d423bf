package mysql

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	driver "github.com/go-sql-driver/mysql"

	"edk/internal/column"
	"edk/source/internal/sqltable"
)

// textType has the one collation under which strings are equal only if they are identical.
const textType = "longtext collate utf8mb4_0900_bin"

// dialect implements sqltable.Dialect, except for Name.
type dialect struct{}

func (dialect) Traits() sqltable.Traits     { return sqltable.Traits{CommitsDDL: true} }
func (dialect) FoldName(name string) string { return strings.ToLower(name) }

func (dialect) Quote(identifier string) string {
	return "`" + strings.ReplaceAll(identifier, "`", "``") + "`"
}

// TypeName keeps nested values as text, because the JSON type rounds their numbers.
func (dialect) TypeName(t column.Type) string {
	if t.Kind == column.Decimal {
		return fmt.Sprintf("decimal(38,%d)", t.Scale)
	}
	return cmp.Or(map[column.Kind]string{
		column.Bool: "tinyint(1)", column.Int: "bigint", column.Double: "double", column.Bytes: "longblob",
		column.Date: "date", column.Timestamp: "datetime(6)", column.Duration: "time(6)",
	}[t.Kind], textType)
}

// storedKinds classifies the values of information_schema's DATA_TYPE.
var storedKinds = map[string]column.Kind{
	"tinyint": column.Int, "smallint": column.Int, "mediumint": column.Int, "int": column.Int, "bigint": column.Int, "bit": column.Bool,
	"float": column.Double, "double": column.Double, "decimal": column.Decimal,
	"char": column.String, "varchar": column.String, "enum": column.String, "json": column.String,
	"tinytext": column.String, "text": column.String, "mediumtext": column.String, "longtext": column.String,
	"binary": column.Bytes, "varbinary": column.Bytes,
	"tinyblob": column.Bytes, "blob": column.Bytes, "mediumblob": column.Bytes, "longblob": column.Bytes,
	"date": column.Date, "datetime": column.Timestamp, "timestamp": column.Timestamp, "time": column.Duration,
}

// parseModifier returns the text between the parentheses of a column's type.
func parseModifier(c sqltable.Column) string {
	start, end := strings.Index(c.Type, "("), strings.LastIndex(c.Type, ")")
	if start < 0 {
		return ""
	}
	return c.Type[start+1 : end]
}

// Fit relies on strict mode, which rejects a value that is out of range but not one that it would round.
func (dialect) Fit(c sqltable.Column, t column.Type) sqltable.Fit {
	kind := storedKinds[c.BaseType]
	_, scaleText, _ := strings.Cut(parseModifier(c), ",")
	scale, _ := strconv.Atoi(scaleText)
	switch {
	case t.Kind == column.Null, t.Kind == column.Bool && (kind == column.Int || kind == column.Bool),
		t.Kind == column.Int && (kind == column.Int || kind == column.Decimal), t.Kind == column.Date && kind == column.Timestamp:
		return sqltable.FitsAll
	case t.Kind == column.Decimal && kind == column.Decimal:
		if scale >= t.Scale {
			return sqltable.FitsAll
		}
	case kind == t.Kind, t.Kind.Nested() && kind == column.String, t.Kind.Numeric() && (kind == column.Double || kind == column.Decimal):
		return sqltable.FitsSome
	}
	return sqltable.Incompatible
}

// Cast leaves the conversion to the INSERT.
func (dialect) Cast(value string, _ sqltable.Column) string { return value }

func (d dialect) IsLossy(value string, c sqltable.Column, t column.Type) string {
	modifier := parseModifier(c)
	switch c.BaseType {
	case "char": // which drops trailing spaces
		return fmt.Sprintf("char_length(%s) > %s OR %[1]s LIKE '%% '", value, modifier)
	case "varchar":
		return fmt.Sprintf("char_length(%s) > %s", value, modifier)
	case "tinytext", "text", "mediumtext":
		return fmt.Sprintf("length(%s) >= 1 << %d", value, map[string]int{"tinytext": 8, "text": 16, "mediumtext": 24}[c.BaseType])
	case "enum":
		return fmt.Sprintf("%s NOT IN (%s)", value, modifier)
	case "binary": // which pads
		return fmt.Sprintf("length(%s) <> %s", value, modifier)
	case "datetime", "timestamp", "time":
		return fmt.Sprintf("microsecond(%s) %% pow(10, 6 - %s) <> 0", value, cmp.Or(modifier, "0"))
	case "decimal":
		return fmt.Sprintf("CAST(CAST(%s AS decimal(%s)) AS double) <> %[1]s", value, modifier)
	case "float", "double": // read back as MySQL prints it
		stored := value
		if _, scale, hasScale := strings.Cut(modifier, ","); hasScale {
			stored = fmt.Sprintf("round(%s, %s)", value, scale)
		}
		original := "decimal(65,30)"
		if t.Kind == column.Double {
			original = d.TypeName(t)
		}
		return fmt.Sprintf("CAST(CAST(CAST(%s AS %s) AS char) AS %s) <> %s", stored, c.BaseType, original, value)
	}
	return "false"
}

// KeysEqual compares under the column's collation, which can use its index, and then compares bytes,
// because most collations ignore case or trailing spaces.
func (dialect) KeysEqual(staged, stored string, c sqltable.Column, hasNulls bool) string {
	operator := " = "
	if hasNulls {
		operator = " <=> "
	}
	if storedKinds[c.BaseType] != column.String || c.Type == textType {
		return staged + operator + stored
	}
	return staged + operator + stored + " AND " + formatBytesEqual(staged, stored)
}

func formatBytesEqual(a, b string) string {
	return fmt.Sprintf("CAST(%s AS binary) <=> CAST(%s AS binary)", a, b)
}

// RowsDiffer compares values too, since the bytes of a float have only six digits.
func (dialect) RowsDiffer(staged, stored []string) string {
	conditions := make([]string, len(staged))
	for i := range staged {
		conditions[i] = staged[i] + " <=> " + stored[i] + " AND " + formatBytesEqual(staged[i], stored[i])
	}
	return "NOT (" + strings.Join(conditions, " AND ") + ")"
}

func (dialect) IsUniqueViolation(err error) bool {
	const duplicateEntry = 1062
	failure, ok := errors.AsType[*driver.MySQLError](err)
	return ok && failure.Number == duplicateEntry
}
