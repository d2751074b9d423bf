package sqlite

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"edk/internal/column"
	"edk/internal/decimal"
	"edk/internal/text"
)

// The storage classes that a column has contained.
const (
	classInt      = 1 << iota
	classLargeInt // which a double would round
	classReal
	classText
	classBlob
)

// A decoder formats one column's values as text and infers their type. SQLite
// lets any column hold anything, so a declared type counts only while every value fits it.
type decoder struct {
	name     string
	declared []column.Type // the candidates left, best first
	seen     int

	cell, buffer []byte // cell is nil for a null
	scratch      column.Vector
}

func newDecoder(name, declared string) *decoder {
	return &decoder{name: name, declared: candidateTypes(strings.ToUpper(declared)), buffer: []byte{}}
}

func candidateTypes(declared string) []column.Type {
	containsAny := func(words ...string) bool {
		return slices.ContainsFunc(words, func(w string) bool { return strings.Contains(declared, w) })
	}
	_, scaleText, _ := strings.Cut(strings.TrimSuffix(declared, ")"), ",")
	scale, err := strconv.Atoi(strings.TrimSpace(scaleText))
	switch {
	case containsAny("DECIMAL", "NUMERIC") && err == nil && 0 <= scale && scale <= decimal.MaxDigits:
		return []column.Type{column.DecimalOf(scale)}
	case containsAny("BOOL"):
		return []column.Type{column.Bool.Type()}
	case containsAny("DATETIME", "TIMESTAMP"):
		return []column.Type{column.Timestamp.Type()}
	case containsAny("DATE"):
		return []column.Type{column.Date.Type(), column.Timestamp.Type()}
	case containsAny("DURATION"):
		return []column.Type{column.Duration.Type()}
	case containsAny("INT"):
		return []column.Type{column.Int.Type()}
	case containsAny("CHAR", "CLOB", "TEXT"):
		return []column.Type{column.String.Type()}
	case containsAny("BLOB"):
		return []column.Type{column.Bytes.Type()}
	case containsAny("REAL", "FLOA", "DOUB"):
		return []column.Type{column.Double.Type()}
	default:
		return nil
	}
}

func (d *decoder) isParsedByDriver() bool {
	return slices.ContainsFunc(d.declared, func(t column.Type) bool { return t.Kind == column.Timestamp })
}

// Scan takes the column's next value.
func (d *decoder) Scan(value any) error {
	cell, class := d.buffer[:0], classText
	switch v := value.(type) {
	case nil:
		d.cell = nil
		return nil
	case int64:
		if cell, class = strconv.AppendInt(cell, v, 10), classInt; v > 1<<53 || v < -1<<53 {
			class = classLargeInt
		}
	case float64:
		cell, class = text.AppendDouble(cell, v), classReal
	case string:
		cell = append(cell, v...)
	case []byte:
		cell, class = append(cell, v...), classBlob
	case time.Time: // the driver parses the text of DATE, DATETIME and TIMESTAMP columns
		layout := time.RFC3339Nano
		if len(d.declared) > 0 && d.declared[0].Kind == column.Date && v.Truncate(24*time.Hour).Equal(v) {
			layout = time.DateOnly
		}
		cell = v.UTC().AppendFormat(cell, layout)
	default:
		return fmt.Errorf("unexpected value of type %T", v)
	}
	d.cell, d.buffer, d.seen = cell, cell, d.seen|class
	d.declared = slices.DeleteFunc(d.declared, func(t column.Type) bool { return !d.fits(t, class) })
	return nil
}

func (d *decoder) fits(t column.Type, class int) bool {
	switch t.Kind {
	case column.Int:
		return class == classInt || class == classLargeInt
	case column.Double: // SQLite has no NaN, so a sink writes it as text
		return class == classReal || class == classInt || string(d.cell) == "NaN"
	case column.String:
		return class != classBlob
	case column.Bytes:
		return class == classBlob
	default:
		d.scratch = column.Vector{Type: t, Ints: d.scratch.Ints[:0], Decimals: d.scratch.Decimals[:0]}
		return class != classBlob && parseCell(&d.scratch, d.cell) == nil
	}
}

// inferType returns the type that holds every value seen.
func (d *decoder) inferType() column.Type {
	switch {
	case len(d.declared) > 0:
		return d.declared[0]
	case d.seen == 0:
		return column.Null.Type()
	case d.seen&classBlob != 0:
		return column.Bytes.Type()
	case d.seen&^(classInt|classLargeInt) == 0:
		return column.Int.Type()
	case d.seen&^(classInt|classReal) == 0:
		return column.Double.Type()
	default:
		return column.String.Type()
	}
}

func parseCell(into *column.Vector, cell []byte) error {
	switch kind := into.Type.Kind; {
	case kind == column.String && !utf8.Valid(cell):
		return fmt.Errorf("the text %.40q is not UTF-8; cast it to a blob in the query", cell)
	case kind == column.String || kind == column.Bytes:
		into.AppendText(cell)
	case kind == column.Bool && (string(cell) == "0" || string(cell) == "1"):
		into.AppendBool(cell[0] == '1')
	default:
		return text.Parse(into, cell)
	}
	return nil
}
