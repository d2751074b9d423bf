package mysql

import (
	"database/sql"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"edk/internal/column"
	"edk/internal/text"
	"edk/source/internal/spool"
	"edk/source/internal/typeconv"
)

// kindsByTypeName has the driver's type names, without UNSIGNED. Any other type is read as text.
var kindsByTypeName = map[string]column.Kind{
	"NULL": column.Null, "TINYINT": column.Int, "SMALLINT": column.Int, "MEDIUMINT": column.Int, "INT": column.Int, "BIGINT": column.Int,
	"YEAR": column.Int, "BIT": column.Int, "FLOAT": column.Double, "DOUBLE": column.Double, "DECIMAL": column.Decimal,
	"DATE": column.Date, "DATETIME": column.Timestamp, "TIMESTAMP": column.Timestamp, "TIME": column.Duration,
	"BINARY": column.Bytes, "VARBINARY": column.Bytes, "TINYBLOB": column.Bytes, "BLOB": column.Bytes, "MEDIUMBLOB": column.Bytes,
	"LONGBLOB": column.Bytes, "GEOMETRY": column.Bytes, "VECTOR": column.Bytes,
}

// A decoder formats one column's values as text. An unsigned value that no int holds makes the field a decimal.
type decoder struct {
	column.Field

	typeName     string
	cell, buffer []byte // cell is nil for a null
}

func newDecoder(c *sql.ColumnType, query spool.Query) *decoder {
	d := &decoder{Field: column.Field{Name: c.Name()}, typeName: c.DatabaseTypeName(), buffer: []byte{}}
	kind, isKnown := kindsByTypeName[strings.TrimPrefix(d.typeName, "UNSIGNED ")]
	declared := spool.FindScalarType(query.Declared, d.Name)
	switch {
	case !isKnown, kind == column.Duration && declared.Kind == column.String:
		d.Type = column.String.Type()
	case kind == column.Int && declared.Kind == column.Bool, kind == column.Decimal && (declared.Kind == column.String || declared.Kind.Numeric()):
		d.Type = declared
	case kind == column.Decimal:
		_, scale, _ := c.DecimalSize()
		d.Type = column.DecimalOf(int(scale))
	case (d.typeName == "UNSIGNED BIGINT" || d.typeName == "BIT") && spool.FindScalarType(query.Previous, d.Name).Kind == column.Decimal:
		d.Type = column.DecimalOf(0)
	default:
		d.Type = kind.Type()
	}
	return d
}

// Scan takes the column's next value.
func (d *decoder) Scan(value any) error {
	cell := d.buffer[:0]
	switch v := value.(type) {
	case nil:
		d.cell = nil
		return nil
	case int64:
		cell = strconv.AppendInt(cell, v, 10)
	case float32:
		cell = strconv.AppendFloat(cell, float64(v), 'g', -1, 32)
	case float64:
		cell = text.AppendDouble(cell, v)
	case []byte:
		cell = d.appendBytes(cell, v)
	default:
		return fmt.Errorf("unexpected value of type %T", v)
	}
	d.cell, d.buffer = cell, cell
	return nil
}

func (d *decoder) appendBytes(cell, value []byte) []byte {
	switch d.typeName {
	case "UNSIGNED BIGINT": // the driver returns an int64 for a value that fits one
		d.Type = column.DecimalOf(0)
	case "BIT":
		var bits uint64
		for _, b := range value {
			bits = bits<<8 | uint64(b)
		}
		if bits > math.MaxInt64 && d.Type.Kind == column.Int {
			d.Type = column.DecimalOf(0)
		}
		return strconv.AppendUint(cell, bits, 10)
	case "TIME":
		if d.Type.Kind == column.Duration {
			return append(append(cell, strings.Replace(strings.Replace(string(value), ":", "h", 1), ":", "m", 1)...), 's')
		}
	case "DECIMAL":
		if d.Type.Kind == column.Int && strings.Contains(string(value), ".") {
			return append(cell, strings.TrimSuffix(strings.TrimRight(string(value), "0"), ".")...)
		}
	}
	return append(cell, value...)
}

func parseCell(into *column.Vector, cell []byte) error {
	switch kind := into.Type.Kind; {
	case kind == column.String && !utf8.Valid(cell):
		return fmt.Errorf("the text %.40q is not UTF-8; cast it to BINARY in the query", cell)
	case kind == column.String || kind == column.Bytes:
		into.AppendText(cell)
	case kind == column.Bool && (string(cell) == "0" || string(cell) == "1"):
		into.AppendBool(cell[0] == '1')
	case text.Parse(into, cell) == nil:
	case kind == column.Decimal:
		return fmt.Errorf("%w, and %s does not fit %s; declare the field as string, double or another decimal under fields", typeconv.ErrDigits, cell, into.Type)
	case kind == column.Date || kind == column.Timestamp:
		return fmt.Errorf("%s is not a valid date; replace it with null in the query", cell)
	default:
		return text.NotA(cell, into.Type)
	}
	return nil
}
