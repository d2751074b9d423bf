package infer

import (
	"bytes"
	"net/netip"

	"edk/internal/text"
)

// A Style is how a cell was stored, which limits what it may be inferred to be.
type Style uint8

// The styles.
const (
	Cell          Style = iota // of a file with tabs or pipes
	CommaCell                  // where a decimal comma is unlikely
	SemicolonCell              // where a decimal comma is as likely as a point
	TextCell                   // stored as text in a spreadsheet
	JSONString                 // as TextCell, but NA and its like are only text
	Value                      // stored as a number, bool or time, and formatted by the package text
)

// A valueFormat is one way to write values, or a set of ways. A column takes the
// lowest that all its cells fit. The numbers are stored with each version.
type valueFormat uint32

const (
	byLayout valueFormat = 1 << iota // date_format
	boolean
	plainInt
	pointInt // 1,234
	plainDouble
	pointDouble // 1,234.5
	commaInt    // 1.234
	commaDouble // 1.234,5
	iso
	ymdSlash
	ymdDot
	dmySlash
	mdySlash
	dmyDot
	mdyDot
	dmyDash
	mdyDash
	dayMonth // 5 Apr 2021
	monthDay // Apr 5 2021

	anyFormat     = monthDay<<1 - 1
	intFormats    = plainInt | pointInt | commaInt
	doubleFormats = plainDouble | pointDouble | commaDouble
	numberFormats = intFormats | doubleFormats
	pointFormats  = pointInt | plainDouble | pointDouble
	commaFormats  = commaInt | commaDouble
	dayFirst      = dmySlash | dmyDot | dmyDash
	monthFirst    = mdySlash | mdyDot | mdyDash
	timeFormats   = anyFormat &^ (boolean | numberFormats)
)

func (sp valueFormat) lowest() valueFormat { return sp & -sp }

// trimSpace drops the spaces around a cell.
func trimSpace(s []byte) []byte {
	if len(s) > 0 && s[0]-'!' <= '~'-'!' && s[len(s)-1]-'!' <= '~'-'!' {
		return s
	}
	return bytes.TrimSpace(s)
}

// isNullToken reports whether a trimmed cell is null in a column that is not text.
func isNullToken(s []byte, style Style) bool {
	switch string(s) {
	case "", "NA", "N/A", "NULL", "null", "None", `\N`, "#N/A":
		return style != JSONString
	}
	return false
}

// isNonFinite reports whether s is how programs print NaN or an infinity.
func isNonFinite(s []byte) bool {
	switch string(s) {
	case "NaN", "nan", "Infinity", "-Infinity", "inf", "-inf", "Inf", "-Inf":
		return true
	}
	return false
}

// normalizeNumber rewrites a number without group marks and with a decimal point, into buf if need be.
func (sp valueFormat) normalizeNumber(s, buf []byte) (_ []byte, ok bool) {
	if len(s) > 3 && string(s[:3]) == "−" && sp&(plainInt|plainDouble) == 0 { // a typeset minus
		buf, s = append(buf, '-'), s[3:]
		if countLeadingDigits(s) == 0 {
			return nil, false
		}
	}
	if sp&(plainInt|plainDouble) != 0 || isNonFinite(s) {
		return s, true
	}
	point, group := byte('.'), byte(',')
	if sp&commaFormats != 0 {
		point, group = group, point
	}
	if len(s) > 0 && (s[0] == '-' || s[0] == '+') {
		buf, s = append(buf, s[0]), s[1:]
	}
	var mark []byte
	for {
		n := countLeadingDigits(s)
		next := findGroupSeparator(s[n:], group)
		if mark != nil && (n != 3 || next != nil && !bytes.Equal(next, mark)) || mark == nil && next != nil && (n == 0 || n > 3 || s[0] == '0') {
			return nil, false
		}
		if buf, s = append(buf, s[:n]...), s[n+len(next):]; next == nil {
			break
		}
		mark = next
	}
	if len(s) > 0 && s[0] == point {
		return append(append(buf, '.'), s[1:]...), true
	}
	// Digits in groups with spaces and no fraction may be a telephone number.
	return append(buf, s...), (len(s) == 0 || s[0]|0x20 == 'e') && string(mark) != " "
}

// hasSinglePoint reports whether a number's only mark is one point.
func hasSinglePoint(s []byte) bool {
	return bytes.Count(s, []byte(".")) == 1 && bytes.IndexByte(s, ',') < 0
}

// isIPAddress reports whether s is like 192.168.100.200, and so does not imply points as thousands separators.
func isIPAddress(s []byte) bool {
	_, err := netip.ParseAddr(string(s))
	return err == nil
}

func countLeadingDigits(s []byte) (n int) {
	for n < len(s) && s[n]-'0' <= 9 {
		n++
	}
	return n
}

// findGroupSeparator returns the mark between thousands that s starts with, if any.
func findGroupSeparator(s []byte, usual byte) []byte {
	if len(s) < 4 {
		return nil
	}
	if s[0] == usual {
		return s[:1]
	}
	for _, mark := range [...]string{" ", "'", "\u00a0", "\u202f", "’"} {
		if string(s[:len(mark)]) == mark {
			return s[:len(mark)]
		}
	}
	return nil
}

// parseMoment reads a date in one format, and the time that may follow it.
func (sp valueFormat) parseMoment(s []byte) (m text.Moment, ok bool) {
	var order, marks string
	switch sp {
	case iso:
		if m, ok = text.ParseMoment(s); ok {
			return m, true
		}
		order, marks = "ymd", "-"
	case ymdSlash:
		order, marks = "ymd", "/"
	case ymdDot:
		order, marks = "ymd", "."
	case dmySlash:
		order, marks = "dmy", "/"
	case mdySlash:
		order, marks = "mdy", "/"
	case dmyDot:
		order, marks = "dmy", "."
	case mdyDot:
		order, marks = "mdy", "."
	case dmyDash:
		order, marks = "dmy", "-"
	case mdyDash:
		order, marks = "mdy", "-"
	case dayMonth:
		order, marks = "dby", " -/.,"
	default:
		order, marks = "bdy", " -/.,"
	}
	var year, month, day int
	for i := range 3 {
		if rest := bytes.TrimLeft(s, marks); i > 0 {
			if n := len(s) - len(rest); n == 0 || n > min(len(marks), 2) {
				return m, false
			}
			s = rest
		}
		switch order[i] {
		case 'y':
			year, s, ok = text.CutNumber(s, 4, 4)
		case 'm':
			month, s, ok = text.CutNumber(s, 1, 2)
		case 'd':
			day, s, ok = text.CutNumber(s, 1, 2)
		default:
			month, s, ok = text.CutMonth(s)
		}
		if !ok {
			return m, false
		}
	}
	if bytes.HasPrefix(s, []byte(", ")) {
		s = s[1:]
	}
	days, exists := text.Date(year, month, day)
	m, ok = text.ParseClock(days, s)
	return m, ok && exists
}

// isExponentCode reports whether s is like 12E3 or 32E0134. Programs do not print doubles so, but codes look so.
func isExponentCode(s []byte) bool {
	n := countLeadingDigits(s)
	return n >= 2 && n+1 < len(s) && s[n] == 'E' && countLeadingDigits(s[n+1:]) == len(s)-n-1
}
