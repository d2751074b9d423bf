package postgres

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgconn"

	"edk/internal/column"
	"edk/internal/decimal"
	"edk/internal/text"
	"edk/source/internal/spool"
	"edk/source/internal/typeconv"
)

// A builtin is a type whose binary form edk reads. Any other arrives as text.
type builtin struct {
	oid, arrayOID uint32
	kind          column.Kind
	size          int // 0 if it varies
	read          func(into *column.Vector, cell []byte) error
}

const localTimestampOID = 1114

var builtins = []builtin{
	{16, 1000, column.Bool, 1, readInt},
	{21, 1005, column.Int, 2, readInt},
	{23, 1007, column.Int, 4, readInt},
	{20, 1016, column.Int, 8, readInt},
	{700, 1021, column.Double, 4, readReal},
	{701, 1022, column.Double, 8, readDouble},
	{1700, 1231, column.Decimal, 0, readNumeric},
	{25, 1009, column.String, 0, readText},
	{1042, 1014, column.String, 0, readText}, // char
	{1043, 1015, column.String, 0, readText}, // varchar
	{19, 1003, column.String, 0, readText},   // name
	{17, 1001, column.Bytes, 0, readText},
	{1082, 1182, column.Date, 4, readDate},
	{localTimestampOID, 1115, column.Timestamp, 8, readTimestamp},
	{1184, 1185, column.Timestamp, 8, readTimestamp}, // with time zone
	{1186, 1187, column.Duration, 16, readInterval},
	{2950, 2951, column.String, 16, readUUID},
}

// A decoder converts one field's cells to values.
type decoder struct {
	builtin

	name          string
	binary, array bool
	scale         int
	infersScale   bool // an unconstrained numeric, whose scale is the maximum so far
}

var errMalformed = errors.New("the server sent a malformed value")

func newDecoder(f pgconn.FieldDescription, options spool.Query) *decoder {
	d := &decoder{name: f.Name, builtin: builtin{kind: column.String, read: readText}}
	for _, b := range builtins {
		if f.DataTypeOID == b.oid || f.DataTypeOID == b.arrayOID {
			d.builtin, d.binary, d.array = b, true, f.DataTypeOID == b.arrayOID
		}
	}
	if d.oid == localTimestampOID && options.ResolveLocalTime != nil {
		d.read = func(into *column.Vector, cell []byte) error { return readLocalTimestamp(into, cell, options) }
	}
	if d.kind != column.Decimal {
		return d
	}
	switch declared := spool.FindScalarType(options.Declared, f.Name); {
	case declared.Kind == column.Double || declared.Kind == column.String:
		d.kind, d.read = declared.Kind, readNumericAsText
	case declared.Kind == column.Decimal || declared.Kind == column.Int:
		d.scale = declared.Scale
	case f.TypeModifier < 0:
		d.infersScale, d.scale = true, spool.FindScalarType(options.Previous, f.Name).Scale
	default:
		d.scale = max(int((f.TypeModifier-4)<<21>>21), 0) // eleven bits, signed
	}
	return d
}

func (d *decoder) field() column.Field {
	t := column.Type{Kind: d.kind, Scale: min(d.scale, decimal.MaxDigits)}
	if d.array {
		t = column.ListOf(t)
	}
	return column.Field{Name: d.name, Type: t}
}

// observeScale raises the scale to that of a numeric. Errors are left to append, which knows their row.
func (d *decoder) observeScale(cell []byte) {
	observe := func(numeric []byte) error {
		if len(numeric) >= 8 && binary.BigEndian.Uint16(numeric[4:]) <= signNegative {
			d.scale = max(d.scale, int(binary.BigEndian.Uint16(numeric[6:])))
		}
		return nil
	}
	if d.array {
		_ = forEachItem(cell, observe)
	} else {
		_ = observe(cell)
	}
}

func (d *decoder) append(into *column.Vector, cell []byte) error {
	if !d.array {
		return d.appendScalar(into, cell)
	}
	err := forEachItem(cell, func(item []byte) error { return d.appendScalar(into.Children[0], item) })
	into.EndNested()
	return err
}

func (d *decoder) appendScalar(into *column.Vector, cell []byte) error {
	switch {
	case cell == nil:
		into.AppendNull()
		return nil
	case d.size > 0 && len(cell) != d.size:
		return errMalformed
	default:
		return d.read(into, cell)
	}
}

// forEachItem walks an array: its dimensions, flags and item type, each dimension's bounds, and then the items.
func forEachItem(array []byte, use func(item []byte) error) error {
	if len(array) < 12 {
		return errMalformed
	}
	dimensions := int(decodeInt(array[:4]))
	if dimensions > 1 {
		return errors.New("an array has more than one dimension; select to_json of it instead")
	}
	if dimensions < 0 || len(array) < 12+8*dimensions {
		return errMalformed
	}
	for rest := array[12+8*dimensions:]; len(rest) >= 4; {
		var item []byte
		size := int(decodeInt(rest[:4]))
		if rest = rest[4:]; size > len(rest) {
			return errMalformed
		} else if size >= 0 {
			item, rest = rest[:size], rest[size:]
		}
		if err := use(item); err != nil {
			return err
		}
	}
	return nil
}

// decodeInt reads a big-endian int of 1, 2, 4 or 8 bytes.
func decodeInt(b []byte) int64 {
	switch len(b) {
	case 8:
		return int64(binary.BigEndian.Uint64(b))
	case 4:
		return int64(int32(binary.BigEndian.Uint32(b)))
	case 2:
		return int64(int16(binary.BigEndian.Uint16(b)))
	default:
		return int64(b[0])
	}
}

func readInt(into *column.Vector, cell []byte) error {
	into.AppendInt(decodeInt(cell))
	return nil
}

// readReal gives the number that PostgreSQL prints: 1.1, not 1.100000023841858.
func readReal(into *column.Vector, cell []byte) error {
	var buf [32]byte
	printed := strconv.AppendFloat(buf[:0], float64(math.Float32frombits(binary.BigEndian.Uint32(cell))), 'g', -1, 32)
	f, err := strconv.ParseFloat(string(printed), 64)
	into.AppendDouble(f)
	return err
}

func readDouble(into *column.Vector, cell []byte) error {
	into.AppendDouble(math.Float64frombits(binary.BigEndian.Uint64(cell)))
	return nil
}

func readText(into *column.Vector, cell []byte) error {
	if into.Type.Kind == column.String && !utf8.Valid(cell) {
		return fmt.Errorf("the text %.40q is not UTF-8", cell)
	}
	into.AppendText(cell)
	return nil
}

func readUUID(into *column.Vector, cell []byte) error {
	into.Bytes = typeconv.AppendUUID(into.Bytes, cell)
	into.EndText()
	return nil
}

const epochDays = 10957 // 2000-01-01, from which PostgreSQL counts, in days since 1970

func readDate(into *column.Vector, cell []byte) error {
	days := decodeInt(cell) + epochDays
	if days < text.MinDate || days > text.MaxDate {
		return fmt.Errorf("the date is infinite or %w; filter or replace it in the query", typeconv.ErrYears)
	}
	into.AppendInt(days)
	return nil
}

// decodeTimestamp returns microseconds since 1970.
func decodeTimestamp(cell []byte) (int64, error) {
	micros := decodeInt(cell)
	if micros < (text.MinDate-epochDays)*column.MicrosPerDay || micros >= (text.MaxDate+1-epochDays)*column.MicrosPerDay {
		return 0, fmt.Errorf("the timestamp is infinite or %w; filter or replace it in the query", typeconv.ErrYears)
	}
	return micros + epochDays*column.MicrosPerDay, nil
}

func readTimestamp(into *column.Vector, cell []byte) error {
	micros, err := decodeTimestamp(cell)
	into.AppendInt(micros)
	return err
}

func readLocalTimestamp(into *column.Vector, cell []byte, options spool.Query) error {
	micros, err := decodeTimestamp(cell)
	if err != nil {
		return err
	}
	micros -= text.MinTimestamp // so that division rounds down
	local := text.Moment{Days: text.MinDate + micros/column.MicrosPerDay, Nanos: micros % column.MicrosPerDay * 1000, HasClock: true}
	return options.ResolveLocalTime(into, local)
}

func readInterval(into *column.Vector, cell []byte) error {
	nanos, err := typeconv.Interval(decodeInt(cell[12:]), decodeInt(cell[8:12]), decodeInt(cell[:8]), time.Microsecond)
	into.AppendInt(nanos)
	return err
}

// The values of a numeric's sign field, other than 0.
const (
	signNegative         = 0x4000
	signNaN              = 0xC000
	signInfinity         = 0xD000
	signNegativeInfinity = 0xF000
)

func isValidNumeric(cell []byte) bool {
	return len(cell) >= 8 && len(cell) == 8+2*int(binary.BigEndian.Uint16(cell))
}

// readNumericAsText reads a numeric of any precision into a string or double vector.
func readNumericAsText(into *column.Vector, cell []byte) error {
	if !isValidNumeric(cell) {
		return errMalformed
	}
	number := formatNumeric(cell)
	if into.Type.Kind == column.String {
		into.AppendText(number)
		return nil
	}
	value, err := strconv.ParseFloat(string(number), 64)
	if err != nil {
		return fmt.Errorf("the numeric %.40s is out of the range of a double", number)
	}
	into.AppendDouble(value)
	return nil
}

// formatNumeric returns the text that PostgreSQL prints.
func formatNumeric(cell []byte) (number []byte) {
	switch binary.BigEndian.Uint16(cell[4:]) {
	case signNaN:
		return []byte("NaN")
	case signInfinity:
		return []byte("Infinity")
	case signNegativeInfinity:
		return []byte("-Infinity")
	case signNegative:
		number = append(number, '-')
	}
	digitAt := func(index int) int64 {
		if offset := 8 + 2*index; index >= 0 && offset < len(cell) {
			return decodeInt(cell[offset : offset+2])
		}
		return 0
	}
	weight, scale := int(decodeInt(cell[2:4])), int(binary.BigEndian.Uint16(cell[6:]))
	number = strconv.AppendInt(number, digitAt(min(weight, 0)), 10)
	for index := 1; index <= weight; index++ {
		number = fmt.Appendf(number, "%04d", digitAt(index))
	}
	if scale == 0 {
		return number
	}
	number = append(number, '.')
	end := len(number) + scale
	for index := weight + 1; len(number) < end; index++ {
		number = fmt.Appendf(number, "%04d", digitAt(index))
	}
	return number[:end]
}

// readNumeric reads a count of base-10000 digits, the weight of the first, a sign, a scale and the digits.
func readNumeric(into *column.Vector, cell []byte) error {
	if !isValidNumeric(cell) {
		return errMalformed
	}
	sign := binary.BigEndian.Uint16(cell[4:])
	if sign > signNegative {
		return errors.New("a decimal cannot be NaN or infinite; declare the field as double under fields")
	}
	var sum decimal.Int
	exponent := 4*int(decodeInt(cell[2:4])) + into.Type.Scale // of the next digit, in base 10
	for digits := cell[8:]; len(digits) > 0; digits, exponent = digits[2:], exponent-4 {
		digit, shift := decodeInt(digits[:2]), exponent
		for ; shift < 0 && digit%10 == 0; shift++ {
			digit /= 10
		}
		term, fits := decimal.FromInt(digit).Pad(max(shift, 0))
		if fits {
			sum, fits = sum.Add(term)
		}
		if !fits || shift < 0 {
			return fmt.Errorf("%w, and this numeric needs more as %s; declare the field as double or as another decimal under fields", typeconv.ErrDigits, into.Type)
		}
	}
	if sign == signNegative {
		sum = sum.Neg()
	}
	into.AppendDecimal(sum)
	return nil
}
