package text

import (
	"bytes"
	"fmt"
	"strings"
	"time"
)

// A Layout is a compiled strftime format. Names are English whatever the locale.
type Layout struct {
	format     string
	directives []directive
}

// A directive is one strftime conversion, or one literal byte if verb is 0.
type directive struct {
	verb    byte
	literal byte
	pad     byte // '-' for none, '_' for spaces, '0' for zeros; ':' in %:z
	digits  int  // of %3f
}

// expandShorthand returns the format that verb abbreviates, or "".
func expandShorthand(verb byte) string {
	switch verb {
	case 'F':
		return "%Y-%m-%d"
	case 'T', 'X':
		return "%H:%M:%S"
	case 'D', 'x':
		return "%m/%d/%y"
	case 'R':
		return "%H:%M"
	case 'r':
		return "%I:%M:%S %p"
	case 'c':
		return "%a %b %e %H:%M:%S %Y"
	case 'e':
		return "%_d"
	case 'k':
		return "%_H"
	case 'l':
		return "%_I"
	case 'h':
		return "%b"
	case 'L':
		return "%3f"
	case 'N':
		return "%9f"
	case 'n':
		return "\n"
	case 't':
		return "\t"
	}
	return ""
}

const (
	verbs           = "YymdjHIMSfpPbBaAzZsuwGVUWCq"
	clockVerbs      = "HIMSfs"
	monthVerbs      = "mbB"
	formatOnlyVerbs = "UWCq"
)

// CompileLayout compiles a strftime format such as %d/%m/%Y. It rejects a format
// with no directive, and one that confuses %m with %M or %Y with %G.
func CompileLayout(format string) (*Layout, error) {
	l := &Layout{format: format}
	if err := l.compile(format); err != nil {
		return l, err
	}
	return l, l.validate()
}

func (l *Layout) validate() error {
	switch {
	case !l.has(verbs):
		return fmt.Errorf("the format %q has no strftime directive; a format looks like %%Y-%%m-%%d %%H:%%M:%%S", l.format)
	case l.has("M") && !l.has("HI") && l.has("Yyd") && !l.has(monthVerbs+"j"):
		return fmt.Errorf("%%M in the format %q is the minute; in strftime the month is %%m", l.format)
	case l.hasMonthAfterHour():
		return fmt.Errorf("%%m after the hour in the format %q is the month; in strftime the minute is %%M", l.format)
	case l.has("V") && l.has("Yy") && !l.has("Gdj"+monthVerbs):
		return fmt.Errorf("the format %q pairs the ISO week %%V with the calendar year, which differs around 1 January; the ISO year is %%G", l.format)
	case l.has("G") && l.has("dj"+monthVerbs) && !l.has("VYy"):
		return fmt.Errorf("%%G in the format %q is the year of the ISO week, which differs around 1 January; the calendar year is %%Y", l.format)
	}
	return nil
}

// hasMonthAfterHour reports whether the layout contains %H:%m or %I:%m.
func (l *Layout) hasMonthAfterHour() bool {
	i := l.find("HI")
	return i >= 0 && i+2 < len(l.directives) && l.directives[i+1].literal == ':' && l.directives[i+2].verb == 'm'
}

func (l *Layout) compile(format string) error {
	for i := 0; i < len(format); i++ {
		if format[i] != '%' {
			l.directives = append(l.directives, directive{literal: format[i]})
			continue
		}
		from, s := i, directive{pad: '0'}
		for i++; i < len(format) && strings.IndexByte("-_:.0123456789", format[i]) >= 0; i++ {
			switch c := format[i]; {
			case c == '.':
				l.directives = append(l.directives, directive{literal: c})
			case c >= '1' && c <= '9':
				s.digits = int(c - '0')
			default:
				s.pad = c
			}
		}
		if i < len(format) {
			s.verb = format[i]
		}
		switch expansion := expandShorthand(s.verb); {
		case s.verb == '%':
			l.directives = append(l.directives, directive{literal: '%'})
		case expansion != "":
			_ = l.compile(expansion)
			if s.pad == '-' {
				l.directives[len(l.directives)-1].pad = '-'
			}
		case strings.IndexByte(verbs, s.verb) >= 0:
			l.directives = append(l.directives, s)
		default:
			return fmt.Errorf("unknown directive %q in the format %q; a format looks like %%Y-%%m-%%d %%H:%%M:%%S", format[from:min(i+1, len(format))], format)
		}
	}
	return nil
}

func (l *Layout) String() string { return l.format }

// find returns the index of the first directive with one of verbs, or -1.
func (l *Layout) find(verbs string) int {
	for i, s := range l.directives {
		if strings.IndexByte(verbs, s.verb) >= 0 {
			return i
		}
	}
	return -1
}

func (l *Layout) has(verbs string) bool { return l.find(verbs) >= 0 }

// HasClock reports whether the layout holds a time of day.
func (l *Layout) HasClock() bool { return l.has(clockVerbs) }

// DayFirst reports whether the layout has the day before the month.
func (l *Layout) DayFirst() bool { return l.find("d") < l.find(monthVerbs) }

// CanParse returns an error if text in this layout does not determine one time.
func (l *Layout) CanParse() error {
	switch i := l.find(formatOnlyVerbs); {
	case i >= 0:
		return fmt.Errorf("%%%c in the format %q can be printed but not parsed", l.directives[i].verb, l.format)
	case l.has("G") != l.has("V"):
		return fmt.Errorf("the format %q needs both %%G and %%V to parse an ISO week, as in %%G-W%%V-%%u", l.format)
	case l.has("Yy") && l.has("d") && !l.has(monthVerbs+"j"):
		return fmt.Errorf("the format %q has a year and a day but no month; in strftime the month is %%m", l.format)
	case l.has("I") && !l.has("pP"):
		return fmt.Errorf("the format %q has the 12-hour %%I but no %%p for AM or PM; the 24-hour directive is %%H", l.format)
	}
	return nil
}

// Append prints t, in its own zone.
func (l *Layout) Append(dst []byte, t time.Time) []byte {
	zone, offset := t.Zone()
	days, rest := SplitDay((t.Unix() + int64(offset)) * 1e6)
	year, month, day := Civil(days)
	second := int(rest / 1e6)
	for _, s := range l.directives {
		n, width := 0, 2
		switch s.verb {
		case 0:
			dst = append(dst, s.literal)
			continue
		case 'Y':
			n, width = year, 4
		case 'y':
			n = year % 100
		case 'C':
			n = year / 100
		case 'q':
			n, width = (month+2)/3, 1
		case 'm':
			n = month
		case 'd':
			n = day
		case 'j':
			n, width = t.YearDay(), 3
		case 'H':
			n = second / 3600
		case 'I':
			n = (second/3600+11)%12 + 1
		case 'M':
			n = second / 60 % 60
		case 'S':
			n = second % 60
		case 'f':
			if width = s.digits; width == 0 {
				width = 6
			}
			n = t.Nanosecond() / int(powers[9-width])
		case 's':
			n, width = int(t.Unix()), 1
		case 'u':
			n, width = (int(t.Weekday())+6)%7+1, 1
		case 'w':
			n, width = int(t.Weekday()), 1
		case 'U':
			n = (t.YearDay() + 6 - int(t.Weekday())) / 7
		case 'W':
			n = (t.YearDay() + 6 - (int(t.Weekday())+6)%7) / 7
		case 'G':
			n, _ = t.ISOWeek()
			width = 4
		case 'V':
			_, n = t.ISOWeek()
		case 'Z':
			dst = append(dst, zone...)
			continue
		default:
			dst = t.AppendFormat(dst, s.goLayout())
			continue
		}
		for ; width > 1 && s.pad != '-' && float64(n) < powers[width-1]; width-- {
			if s.pad == '_' {
				dst = append(dst, ' ')
			} else {
				dst = append(dst, '0')
			}
		}
		dst = AppendInt(dst, int64(n))
	}
	return dst
}

func (s directive) goLayout() string {
	if s.verb == 'z' && s.pad == ':' {
		return "-07:00"
	}
	return [...]string{"PM", "pm", "Jan", "January", "Mon", "Monday", "-0700"}[strings.IndexByte("pPbBaAz", s.verb)]
}

// Parse reads all of s. Parts that the layout lacks are those of 1970-01-01 00:00.
func (l *Layout) Parse(s []byte) (m Moment, ok bool) {
	year, month, day, yearDay := 1970, 1, 1, -1
	isoYear, isoWeek, weekday := 0, -1, 1
	var hour, minute, second, nanos, n int
	meridiem := -1 // 0 before noon, 1 after
	for _, directive := range l.directives {
		if directive.literal > ' ' {
			if len(s) == 0 || s[0] != directive.literal {
				return m, false
			}
			s = s[1:]
			continue
		}
		if directive.pad == '_' || directive.literal == ' ' {
			s = bytes.TrimLeft(s, " ")
		}
		switch ok = true; directive.verb {
		case 0:
			if directive.literal != ' ' {
				s, ok = bytes.CutPrefix(s, []byte{directive.literal})
			}
		case 'Y':
			year, s, ok = CutNumber(s, 4, 4)
		case 'y':
			n, s, ok = CutNumber(s, 2, 2)
			year = 1969 + (n+31)%100
		case 'm':
			month, s, ok = CutNumber(s, 1, 2)
		case 'd':
			day, s, ok = CutNumber(s, 1, 2)
		case 'j':
			yearDay, s, ok = CutNumber(s, 1, 3)
		case 'H':
			hour, s, ok = CutNumber(s, 1, 2)
		case 'I':
			hour, s, ok = CutNumber(s, 1, 2)
			ok, meridiem = ok && hour >= 1 && hour <= 12, max(meridiem, 0)
		case 'M':
			minute, s, ok = CutNumber(s, 1, 2)
		case 'S':
			second, s, ok = CutNumber(s, 1, 2)
		case 'f':
			nanos, s, ok = cutFraction(s)
		case 'G':
			isoYear, s, ok = CutNumber(s, 4, 4)
		case 'V':
			isoWeek, s, ok = CutNumber(s, 1, 2)
		case 'u':
			weekday, s, ok = CutNumber(s, 1, 1)
			ok = ok && weekday >= 1 && weekday <= 7
		case 'w':
			weekday, s, ok = CutNumber(s, 1, 1)
			ok = ok && weekday <= 6
		case 'p', 'P':
			meridiem, s, ok = cutName(s, 2, func(i int) string { return "AMPM"[2*i:][:2] })
		case 'b', 'B':
			month, s, ok = CutMonth(s)
		case 'a', 'A':
			weekday, s, ok = cutName(s, 7, func(i int) string { return time.Weekday(i).String() })
		case 'z', 'Z':
			m.Offset, s, ok = cutOffset(s)
			m.HasOffset = true
		case 's':
			rest, negative := cutSign(s)
			if n, s, ok = CutNumber(rest, 1, 12); negative {
				n = -n
			}
			t := time.Unix(int64(n), 0).UTC()
			year, month, day, m.HasOffset = t.Year(), int(t.Month()), t.Day(), true
			hour, minute, second = t.Clock()
		default:
			ok = false
		}
		if !ok {
			return m, false
		}
		m.HasClock = m.HasClock || directive.verb == 'H' || directive.verb == 'I' || directive.verb == 's'
	}
	if meridiem >= 0 && hour <= 12 {
		hour = hour%12 + 12*meridiem
	}
	if m.Days, ok = Date(year, month, day); yearDay >= 0 {
		m.Days = Days(year, 1, yearDay)
		ok = ok && yearDay > 0 && m.Days < Days(year+1, 1, 1)
	}
	if isoWeek >= 0 && ok {
		if !l.has("dj") {
			m.Days = isoWeekDate(isoYear, isoWeek, weekday)
		}
		actualYear, actualWeek := time.Unix(m.Days*86400, 0).UTC().ISOWeek()
		ok = actualYear == isoYear && actualWeek == isoWeek && MinDate <= m.Days && m.Days <= MaxDate
	}
	m.Nanos = int64(hour*3600+minute*60+second)*1e9 + int64(nanos)
	return m, ok && len(s) == 0 && hour < 24 && minute < 60 && second < 60
}

// isoWeekDate returns the days since 1970 of a weekday in an ISO week. Sunday is 0 or 7.
func isoWeekDate(year, week, weekday int) int64 {
	january4 := Days(year, 1, 4) // always in week 1
	firstMonday := january4 - ((january4+3)%7+7)%7
	return firstMonday + int64(7*(week-1)+(weekday+6)%7)
}

// CutNumber parses a prefix of minDigits to maxDigits digits.
func CutNumber(s []byte, minDigits, maxDigits int) (n int, rest []byte, ok bool) {
	i := 0
	for ; i < maxDigits && i < len(s) && s[i]-'0' <= 9; i++ {
		n = n*10 + int(s[i]-'0')
	}
	return n, s[i:], i >= minDigits
}

// CutMonth reads a month's English name, or its first three letters, in any case.
func CutMonth(s []byte) (month int, rest []byte, ok bool) {
	if len(s) >= 4 && strings.EqualFold(unsafeString(s[:4]), "Sept") && (len(s) == 4 || s[4]|0x20 != 'e') {
		return 9, s[4:], true
	}
	month, rest, ok = cutName(s, 12, func(i int) string { return time.Month(i + 1).String() })
	return month + 1, rest, ok
}

func cutName(s []byte, count int, nameOf func(int) string) (i int, rest []byte, ok bool) {
	for i := range count {
		name := nameOf(i)
		for _, n := range [...]int{len(name), min(len(name), 3)} {
			if len(s) >= n && s[0]|0x20 == name[0]|0x20 && strings.EqualFold(unsafeString(s[:n]), name[:n]) {
				return i, s[n:], true
			}
		}
	}
	return 0, s, false
}
