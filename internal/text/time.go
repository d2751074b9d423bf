package text

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"time"
)

// AppendDate prints 2021-04-05.
func AppendDate(dst []byte, days int64) []byte {
	year, month, day := Civil(days)
	if uint(year) > 9999 {
		return time.Unix(days*86400, 0).UTC().AppendFormat(dst, time.DateOnly)
	}
	w := eightDigits(uint64(year*1e4+month*100+day)) | zeros
	dst = binary.LittleEndian.AppendUint64(dst, w&0xffffffff|'-'<<32|w>>32&0xffff<<40|'-'<<56)
	return binary.LittleEndian.AppendUint16(dst, uint16(w>>48))
}

// AppendTimestamp prints RFC 3339 in UTC, with only the digits that it needs.
func AppendTimestamp(dst []byte, micros int64, nanos int16) []byte {
	days, rest := SplitDay(micros)
	s := uint64(rest) / 1e6
	w := (eightDigits(s/3600*1e4+s/60%60*100+s%60) | zeros) >> 16
	dst = append(AppendDate(dst, days), 'T')
	dst = binary.LittleEndian.AppendUint64(dst, w&0xffff|':'<<16|w>>16&0xffff<<24|':'<<40|w>>32<<48)
	return append(appendFraction(dst, uint64(rest)%1e6*1000+uint64(nanos)), 'Z')
}

// appendFraction prints a part of a second, if there is any.
func appendFraction(dst []byte, nanos uint64) []byte {
	if nanos == 0 {
		return dst
	}
	w := eightDigits(nanos % 1e8)
	return appendWord(append(dst, '.', byte('0'+nanos/1e8)), w|zeros, 8-bits.LeadingZeros64(w)>>3)
}

// AppendDuration prints seconds: 90s, 0.5s.
func AppendDuration(dst []byte, nanos int64) []byte {
	u := uint64(nanos)
	if nanos < 0 {
		dst, u = append(dst, '-'), -u
	}
	return append(appendFraction(appendUint(dst, u/1e9), u%1e9), 's')
}

// parseTwoDigits reads two digits. Anything else gives a number too large for any part of a date.
func parseTwoDigits(a, b byte) int {
	if a, b = a-'0', b-'0'; a > 9 || b > 9 {
		return 1 << 20
	}
	return int(a)*10 + int(b)
}

// ParseDate reads 2021-04-05.
func ParseDate(s []byte) (days int64, ok bool) {
	if len(s) != 10 || s[4] != '-' || s[7] != '-' {
		return 0, false
	}
	return Date(parseTwoDigits(s[0], s[1])*100+parseTwoDigits(s[2], s[3]), parseTwoDigits(s[5], s[6]), parseTwoDigits(s[8], s[9]))
}

// ParseMoment reads an ISO date and whatever ParseClock allows after it.
func ParseMoment(s []byte) (m Moment, ok bool) {
	days, ok := ParseDate(s[:min(len(s), 10)])
	if !ok {
		return m, false
	}
	return ParseClock(days, s[10:])
}

// ParseTimestamp reads what ParseMoment does. With no offset, the time is UTC.
func ParseTimestamp(s []byte) (micros int64, nanos int16, ok bool) {
	m, ok := ParseMoment(s)
	if !ok {
		return 0, 0, false
	}
	return m.UTC()
}

// ParseClock reads what follows a date: nothing, or T or a space and then a
// time such as 9:30, 09:30:15.25 or 9:30 PM, and then perhaps Z, UTC or an offset.
func ParseClock(days int64, s []byte) (m Moment, ok bool) {
	m = Moment{Days: days, HasClock: len(s) > 0}
	if len(s) < 5 || s[0] != ' ' && s[0]|0x20 != 't' {
		return m, len(s) == 0
	}
	var hour, second, nanos int
	if s[2] == ':' {
		hour, s = parseTwoDigits('0', s[1]), s[2:]
	} else {
		hour, s = parseTwoDigits(s[1], s[2]), s[3:]
	}
	if len(s) < 3 || s[0] != ':' {
		return m, false
	}
	minute := parseTwoDigits(s[1], s[2])
	if s = s[3:]; len(s) >= 3 && s[0] == ':' {
		second = parseTwoDigits(s[1], s[2])
		if s = s[3:]; len(s) > 1 && (s[0] == '.' || s[0] == ',') {
			if nanos, s, ok = cutFraction(s[1:]); !ok {
				return m, false
			}
		}
	}
	if len(s) > 0 && s[0] == ' ' && len(s) > 1 {
		s = s[1:]
	}
	if len(s) >= 2 && s[1]|0x20 == 'm' && (s[0]|0x20 == 'a' || s[0]|0x20 == 'p') && hour >= 1 && hour <= 12 {
		if hour %= 12; s[0]|0x20 == 'p' {
			hour += 12
		}
		s = bytes.TrimLeft(s[2:], " ")
	}
	if len(s) > 0 {
		if m.Offset, s, m.HasOffset = cutOffset(s); !m.HasOffset {
			return m, false
		}
	}
	m.Nanos = int64(hour*3600+minute*60+second)*1e9 + int64(nanos)
	return m, len(s) == 0 && hour < 24 && minute < 60 && second < 60
}

// cutFraction reads the digits of a part of a second. None may be lost.
func cutFraction(s []byte) (nanos int, rest []byte, ok bool) {
	n := 0
	for ; n < len(s) && s[n]-'0' <= 9; n++ {
		if n < 9 {
			nanos = nanos*10 + int(s[n]-'0')
		} else if s[n] != '0' {
			return 0, s, false
		}
	}
	return nanos * int(powers[9-min(n, 9)]), s[n:], n > 0
}

// cutOffset reads Z, UTC, GMT, +05, +0530 or +05:30.
func cutOffset(s []byte) (seconds int32, rest []byte, ok bool) {
	switch {
	case len(s) > 0 && s[0]|0x20 == 'z':
		return 0, s[1:], true
	case len(s) < 3:
		return 0, s, false
	case string(s[:3]) == "UTC" || string(s[:3]) == "GMT":
		return 0, s[3:], true
	case s[0] != '+' && s[0] != '-':
		return 0, s, false
	}
	hours, minutes, rest := parseTwoDigits(s[1], s[2]), 0, s[3:]
	if len(rest) >= 3 && rest[0] == ':' {
		minutes, rest = parseTwoDigits(rest[1], rest[2]), rest[3:]
	} else if len(rest) >= 2 && rest[0]-'0' <= 9 {
		minutes, rest = parseTwoDigits(rest[0], rest[1]), rest[2:]
	}
	if seconds = int32(hours*3600 + minutes*60); s[0] == '-' {
		seconds = -seconds
	}
	return seconds, rest, hours < 24 && minutes < 60
}

// ParseDuration reads what time.ParseDuration does, after any number of days: 1d12h.
func ParseDuration(s []byte) (nanos int64, ok bool) {
	days, rest, found := bytes.Cut(s, []byte("d"))
	if !found {
		d, err := time.ParseDuration(unsafeString(s))
		return int64(d), err == nil
	}
	if len(bytes.Trim(days, "+-.0123456789")) > 0 || bytes.ContainsAny(rest, "+-") || bytes.ContainsAny(days, "hms") {
		return 0, false
	}
	hours, err := time.ParseDuration(string(days) + "h")
	if err != nil {
		return 0, false
	}
	var more time.Duration
	if len(rest) > 0 {
		more, err = time.ParseDuration(unsafeString(rest))
	}
	if err != nil || hours.Abs() > (math.MaxInt64-more)/24 {
		return 0, false
	}
	if s[0] == '-' {
		more = -more
	}
	return int64(24*hours + more), true
}
