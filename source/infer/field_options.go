package infer

import (
	"bytes"
	"math"
	"slices"

	"edk/internal/column"
	"edk/internal/text"
)

// A Declared is a field whose type is given.
type Declared struct {
	column.Field
	Required bool // null is rejected
	Optional bool // a write need not have the field
}

// WireKey names the field in which the rows of the wire form bring their keys.
const WireKey = "(key)"

// fieldOptions are the template's options for parsing one field.
type fieldOptions struct {
	*Options
	declared       *Declared    // nil if the type is to be inferred
	layout         *text.Layout // the date_format that applies
	isLayoutForced bool         // the layout names this field
}

// isTypeFixed reports whether cells are to be converted if they can be, and rejected if not.
func (r *fieldOptions) isTypeFixed() bool { return r.declared != nil || r.isLayoutForced }

// candidateFormats returns the formats that the options leave open.
func (r *fieldOptions) candidateFormats() valueFormat {
	open := anyFormat
	switch r.Decimal {
	case '.':
		open &^= commaFormats
	case ',':
		open &^= pointFormats
	}
	switch {
	case r.isLayoutForced:
		open &= byLayout
	case r.layout == nil:
		open &^= byLayout
	case r.layout.DayFirst():
		open &^= monthFirst
	default:
		open &^= dayFirst
	}
	if r.declared == nil {
		return open
	}
	switch kind := r.declared.Type.Kind; {
	case kind == column.Int:
		return open & (pointInt | commaInt)
	case kind.Numeric():
		return open & doubleFormats
	case kind == column.Date || kind == column.Timestamp:
		return open & timeFormats
	}
	return 0
}

// exportFormat returns the format that stream get uses, if a write may be in that as well as in the options'.
func (r *fieldOptions) exportFormat() valueFormat {
	if r.Stored == nil || r.declared == nil {
		return 0
	}
	switch kind := r.declared.Type.Kind; {
	case r.Decimal == ',' && (kind == column.Double || kind == column.Decimal):
		return plainDouble
	case r.layout != nil && (kind == column.Date || kind == column.Timestamp):
		return iso
	}
	return 0
}

// conflictsWithExport reports whether stream get could have printed a cell to which the options give another value.
func (r *fieldOptions) conflictsWithExport(s []byte, style Style) bool {
	if r.exportFormat() == plainDouble {
		_, _, grouped := r.parseNumber(commaDouble, s, style)
		return grouped && style != Value && hasSinglePoint(s)
	}
	printed, ok := text.ParseMoment(s)
	if !ok || printed.HasOffset != (r.declared.Type.Kind == column.Timestamp) {
		return false
	}
	laidOut, ok := r.parseMoment(byLayout, s, style)
	a, _, _ := printed.Resolve(r.Zone, text.Earlier)
	b, _, _ := laidOut.Resolve(r.Zone, text.Earlier)
	return ok && a != b
}

func (r *fieldOptions) isNullValue(s []byte) bool {
	return len(r.NullValues) > 0 && (slices.Contains(r.NullValues, string(s)) || slices.Contains(r.NullValues, string(trimSpace(s))))
}

// matchFormats returns which of some formats a trimmed cell is in, and whether it has a time of day.
func (r *fieldOptions) matchFormats(s []byte, style Style, among valueFormat) (fits valueFormat, clock bool) {
	if among&numberFormats != 0 && !r.isStoredAsText(style) {
		if n, ok := parseLosslessInt(s); ok {
			if fits = among & intFormats; -maxExactInt <= n && n <= maxExactInt || r.declared != nil {
				fits = among & numberFormats
			}
			among &= byLayout
		}
	}
	for ; among != 0; among &= among - 1 {
		sp, ok := among.lowest(), false
		switch {
		case sp == boolean:
			_, ok = text.ParseBool(s)
			ok = ok && !r.isStoredAsText(style)
		case sp&numberFormats != 0:
			_, _, ok = r.parseNumber(sp, s, style)
		default:
			var m text.Moment
			m, ok = r.parseMoment(sp, s, style)
			clock = clock || ok && m.HasClock
		}
		if ok {
			fits |= sp
		}
	}
	return fits, clock
}

// isStoredAsText reports whether the file itself says that a cell is no number or bool.
func (r *fieldOptions) isStoredAsText(style Style) bool {
	return (style == TextCell || style == JSONString) && r.declared == nil
}

// parseNumber reads a cell as an int or a double, whichever sp is a format of.
func (r *fieldOptions) parseNumber(sp valueFormat, s []byte, style Style) (n int64, f float64, ok bool) {
	var buf [48]byte
	if r.isStoredAsText(style) && !isNonFinite(s) {
		return 0, 0, false
	}
	if style != Value {
		if s, ok = sp.normalizeNumber(s, buf[:0]); !ok {
			return 0, 0, false
		}
	}
	switch {
	case r.declared != nil:
		f, ok = text.ParseDouble(s)
		if kind := r.declared.Type.Kind; kind == column.Int {
			ok = ok && f == math.Trunc(f) // 3.0 is an int too
		} else if kind == column.Double && math.Abs(f) >= maxExactInt {
			digits := bytes.TrimLeft(s, "+-")
			ok = ok && (countLeadingDigits(digits) < len(digits) || preservesDigits(math.Abs(f), digits))
		}
	case sp&intFormats != 0:
		n, ok = parseLosslessInt(s)
	default:
		f, ok = parseLosslessDouble(s)
	}
	return n, f, ok
}

func (r *fieldOptions) parseMoment(sp valueFormat, s []byte, style Style) (m text.Moment, ok bool) {
	switch {
	case style == Value:
		if m, ok = text.ParseMoment(s); !ok && sp == byLayout {
			m, ok = r.layout.Parse(s)
		}
	case sp == byLayout:
		m, ok = r.layout.Parse(s)
	case style != JSONString || r.declared != nil:
		m, ok = sp.parseMoment(s)
	case sp == iso:
		m, ok = text.ParseMoment(s)
	}
	if ok && m.HasClock {
		_, _, err := m.Resolve(r.Zone, text.Earlier) // an ambiguous time is still a timestamp
		ok = err == nil
	}
	return m, ok
}
