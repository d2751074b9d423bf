package infer

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"edk/internal/column"
	"edk/internal/text"
)

// A Builder parses cells into a vector, with a FieldParser.
type Builder struct {
	*FieldParser
	Vector   *column.Vector
	Children []*Builder // follow Type.Fields

	expectedRows int // rows
	fastKind     column.Kind
	dictionary   *dictionary // nil unless Vector is coded
}

// NewBuilder returns a builder with room for n rows.
func NewBuilder(r *FieldParser, n int) *Builder {
	b := &Builder{FieldParser: r, expectedRows: n}
	switch kind := r.Type.Kind; {
	case kind == column.String && n >= minDictionaryRows:
		b.Vector = &column.Vector{Type: r.Type, Offsets: []uint32{0}}
		b.dictionary = new(dictionary)
	case kind.Nested():
		b.Vector = column.New(column.Type{Kind: kind}, n)
		b.Vector.Type = r.Type
		for _, f := range r.Fields {
			child := NewBuilder(f, n)
			b.Children, b.Vector.Children = append(b.Children, child), append(b.Vector.Children, child.Vector)
		}
	default:
		b.Vector = column.New(r.Type, n)
	}
	// The fast parsers accept only cells that the general ones parse to the same value.
	switch kind := r.Type.Kind; {
	case kind == column.Int && r.format&numberFormats != 0,
		kind == column.Double && r.format&(plainDouble|pointDouble) != 0,
		kind == column.Date && r.format == iso,
		kind == column.Timestamp && r.format == iso && r.Zone == nil,
		kind == column.Bool && len(r.NullValues) == 0,
		kind == column.String:
		b.fastKind = kind
	}
	for _, null := range r.NullValues {
		if b.fastKind == column.String || strings.ContainsAny(null, "0123456789") {
			b.fastKind = column.Null
		}
	}
	return b
}

// AddNull adds a null.
func (b *Builder) AddNull() {
	v := b.Vector
	switch v.Type.Kind {
	case column.String:
		v.Nulls.Set(v.Len)
		b.addText(nil)
	case column.Struct:
		v.Nulls.Set(v.Len)
		for _, c := range b.Children {
			c.AddNull()
		}
		v.EndNested()
	default:
		v.AppendNull()
	}
}

// Add parses a cell that is not null in itself. An empty one is the empty string.
func (b *Builder) Add(s []byte, style Style) error {
	v := b.Vector
	if b.fastKind == column.String {
		b.addText(s)
		return nil
	}
	if cap(s) >= Padding {
		switch b.fastKind {
		case column.Int:
			if n, ok := parseIntFast(s); ok && !b.isStoredAsText(style) {
				v.AppendInt(n)
				return nil
			}
		case column.Double:
			if f, ok := parseDoubleFast(s); ok && !b.isStoredAsText(style) {
				v.AppendDouble(f)
				return nil
			}
		case column.Timestamp:
			if micros, ok := parseTimestampFast(s); ok {
				v.AppendTime(micros, 0)
				return nil
			}
		}
	}
	if b.isNullValue(s) {
		b.AddNull()
		return nil
	}
	if v.Type.Kind == column.String {
		b.addText(s)
		return nil
	}
	cell := s
	if style != JSONString {
		s = trimSpace(s)
	}
	switch {
	case v.Type.Kind == column.Null && b.declared == nil: // a null token would change the inferred type
	case v.Type.Kind == column.Bytes && (len(s) == 0 || string(s) == "NULL" || string(s) == "null" || string(s) == "None"):
		return text.Parse(v, s) // these are base64 too
	case isNullToken(s, style):
		b.AddNull()
		return nil
	case v.Type.Kind.Nested():
		parsed := column.New(v.Type, 1)
		err := text.Parse(parsed, s)
		if err != nil && b.IgnoreUnknown {
			parsed = column.New(v.Type, 1)
			err = text.Parse(parsed, dropUnknownMembers(s, v.Type))
		}
		if err != nil {
			return b.WrapError(err)
		}
		b.addFrom(parsed, 0)
		return nil
	case v.Type.Kind == column.Date || v.Type.Kind == column.Timestamp:
		return b.appendMoment(s, style)
	case b.appendParsed(s, style):
		return nil
	}
	return b.WrapError(b.describeMismatch(cell, style))
}

// addFrom adds row i of a vector of the same type.
func (b *Builder) addFrom(src *column.Vector, i int) {
	switch kind := src.Type.Kind; {
	case src.IsNull(i):
		b.AddNull()
	case kind == column.String:
		b.addText(src.Text(i))
	case kind.Nested():
		from, to := i, i+1
		if kind != column.Struct {
			from, to = src.Range(i)
		}
		for c, child := range b.Children {
			for j := from; j < to; j++ {
				child.addFrom(src.Children[c], j)
			}
		}
		b.Vector.EndNested()
	default:
		b.Vector.AppendFrom(src, i)
	}
}

// WrapError puts the field's name on the reason that a value does not fit it.
func (r *FieldParser) WrapError(reason error) error {
	return fmt.Errorf("field %q: %w", r.Name, reason)
}

func (r *FieldParser) describeMismatch(cell []byte, style Style) error {
	err, kind := text.NotA(cell, r.Type), r.Type.Kind
	_, isNumber := text.ParseDouble(trimSpace(cell))
	switch {
	case kind == column.Date && r.hasTimeOfDay(trimSpace(cell), style):
		return fmt.Errorf("%w: it has a time of day; declare the field as timestamp, and take its date in a pipeline", err)
	case kind == column.Null:
		return errors.New("it has had no values so far, and so has no type; declare one under fields")
	case r.format == byLayout:
		return fmt.Errorf("%w in the date_format %q", err, r.layout)
	case kind == column.Date || kind == column.Timestamp:
		return fmt.Errorf("%w, or has another format than the other rows; set date_format", err)
	case kind.Numeric() && r.format&commaFormats != 0:
		return fmt.Errorf("%w with a decimal comma", err)
	case kind.Numeric() && isNumber:
		return fmt.Errorf("%w: it would lose digits", err)
	}
	return fmt.Errorf("%w; correct it, list it in the source's null_values, or declare the field as string and convert it in a pipeline", err)
}

func (r *FieldParser) hasTimeOfDay(s []byte, style Style) bool {
	_, clock := r.matchFormats(s, style, r.candidateFormats()|r.exportFormat())
	return clock
}

// appendParsed adds a trimmed cell, if it fits.
func (b *Builder) appendParsed(s []byte, style Style) bool {
	v := b.Vector
	s, currency := b.stripDeclared(s, style)
	if currency != nil && string(currency) != b.currency {
		return false
	}
	switch kind := v.Type.Kind; {
	case kind == column.Bool && b.declared != nil:
		for i, name := range [...]string{"false", "true", "0", "1", "f", "t", "no", "yes", "n", "y"} {
			if bytes.EqualFold(s, []byte(name)) {
				v.AppendInt(int64(i & 1))
				return true
			}
		}
		return false
	case !kind.Numeric():
		return !b.isStoredAsText(style) && text.Parse(v, s) == nil
	case b.declared == nil && style != Value && isExponentCode(s):
		return false
	case kind == column.Double || b.declared == nil:
		n, f, ok := b.parseNumber(b.format, s, style)
		if ok && kind == column.Int {
			v.AppendInt(n)
		} else if ok {
			v.AppendDouble(f)
		}
		return ok
	}
	var buf [48]byte
	ok := true
	if style != Value {
		s, ok = b.format.normalizeNumber(s, buf[:0])
	}
	d, exact := text.ParseDecimal(s, v.Type.Scale)
	n, small := d.Int64()
	switch {
	case !ok || !exact:
		return false
	case v.Type.Kind == column.Decimal:
		v.AppendDecimal(d)
		return true
	case small:
		v.AppendInt(n)
	}
	return small
}

// appendMoment adds a trimmed cell to a date or timestamp vector.
func (b *Builder) appendMoment(s []byte, style Style) error {
	m, ok := b.parseMoment(b.format, s, style)
	if !ok && b.Stored != nil { // a write may come from stream get, whatever the source's files use
		m, ok = text.ParseMoment(s)
	}
	isDate := !m.HasClock || b.declared != nil && m.Nanos == 0 && m.Offset == 0
	switch {
	case !ok || b.Type.Kind == column.Date && !isDate:
		return b.WrapError(b.describeMismatch(s, style))
	case b.Type.Kind == column.Date:
		b.Vector.AppendInt(m.Days)
		return nil
	}
	micros, nanos, err := b.ResolveTime(m)
	if err != nil {
		return b.WrapError(err)
	}
	b.Vector.AppendTime(micros, nanos)
	return nil
}
