package infer

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"edk/internal/column"
	"edk/internal/text"
)

// Padding is how many bytes past its end a split's text may be read, so that
// parsers can take a word at a time.
const Padding = 64

// A Span is a cell's position in a split's text. An empty one is null, unless a
// quote follows it.
type Span struct{ From, To uint32 }

// IsNull reports whether the cell was left empty.
func (c Span) IsNull(data []byte) bool { return c.From == c.To && data[c.To] != '"' }

// AddCells is Add, or AddNull, for each cell of padded text. It returns how many it added.
func (b *Builder) AddCells(data []byte, cells []Span, style Style) (int, error) {
	before := b.Vector.Len
	n, err := b.addCells(data, cells, style)
	if row, nullErr := b.FindRejectedNull(b.Vector); nullErr != nil {
		return row - before, nullErr
	}
	return n, err
}

func (b *Builder) addCells(data []byte, cells []Span, style Style) (int, error) {
	for done := 0; ; done++ {
		if done += b.addCellsFast(data, cells[done:]); done == len(cells) {
			return done, nil
		}
		if c := cells[done]; c.IsNull(data) {
			b.AddNull()
		} else if err := b.Add(data[c.From:c.To], style); err != nil {
			return done, err
		}
	}
}

// addCellsFast adds cells for as long as they are formatted in the usual way.
func (b *Builder) addCellsFast(data []byte, cells []Span) (n int) {
	switch v := b.Vector; b.fastKind {
	case column.Int:
		if n = appendShortInts(v, data, cells); n < len(cells) {
			n += parseRun(v, &v.Ints, data, cells[n:], parseIntFast)
		}
	case column.Double:
		n = parseRun(v, &v.Doubles, data, cells, parsePlainDouble)
	case column.Bool:
		n = parseRun(v, &v.Ints, data, cells, parseBoolFast)
	case column.Date:
		n = parseRun(v, &v.Ints, data, cells, text.ParseDate)
	case column.Timestamp:
		if n = parseRun(v, &v.Ints, data, cells, parseTimestampFast); v.Nanos != nil {
			v.Nanos = append(v.Nanos, make([]int16, n)...)
		}
	case column.String:
		n = b.addTexts(data, cells)
	}
	return n
}

func parseRun[T int64 | float64](v *column.Vector, into *[]T, data []byte, cells []Span, parse func([]byte) (T, bool)) (n int) {
	values := *into
	for ; n < len(cells); n++ {
		c := cells[n]
		value, ok := parse(data[c.From:c.To])
		if !ok {
			if c.From != c.To {
				break
			}
			v.Nulls.Set(len(values))
		}
		values = append(values, value)
	}
	*into, v.Len = values, len(values)
	return n
}

// appendShortInts adds cells for as long as they are up to eight digits, with no call for each.
func appendShortInts(v *column.Vector, data []byte, cells []Span) (n int) {
	v.Ints = slices.Grow(v.Ints, len(cells))
	out := v.Ints[v.Len:][:len(cells)]
	for ; n < len(cells); n++ {
		size, w := uint(cells[n].To-cells[n].From), loadWord(data, int(cells[n].From))^zeros
		digits := w << ((64 - 8*size) & 63)
		if size-1 >= 8 || text.NotDigits(digits) != 0 || byte(w) == 0 && size > 1 {
			break
		}
		out[n] = int64(text.JoinDigits(digits))
	}
	v.Len += n
	v.Ints = v.Ints[:v.Len]
	return n
}

const (
	ones  = 0x0101010101010101
	zeros = '0' * ones
)

// loadWord reads eight bytes, which may run past the end of s into its padding.
func loadWord(s []byte, at int) uint64 { return binary.LittleEndian.Uint64(s[at : at+8]) }

// parseIntFast reads up to 16 digits, perhaps after a minus, with no leading zero.
func parseIntFast(s []byte) (int64, bool) {
	if len(s) == 0 {
		return 0, false
	}
	var minus uint8
	if s[0] == '-' {
		minus = 1
	}
	at, n := int(minus), len(s)-int(minus)
	w := loadWord(s, at) ^ zeros
	if byte(w) == 0 && len(s) > 1 || uint(n-1) >= 16 {
		return 0, false
	}
	sign := -int64(minus)
	if n <= 8 {
		w <<= uint(64-8*n) & 63
		return int64(text.JoinDigits(w)) ^ sign - sign, text.NotDigits(w) == 0
	}
	w <<= uint(128-8*n) & 63
	low := loadWord(s, len(s)-8) ^ zeros
	return int64(text.JoinDigits(w)*1e8+text.JoinDigits(low)) ^ sign - sign, text.NotDigits(w)|text.NotDigits(low) == 0
}

func parseBoolFast(s []byte) (int64, bool) {
	value, ok := text.ParseBool(s)
	if value {
		return 1, ok
	}
	return 0, ok
}

var powers = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8}

// parseDoubleFast reads up to 7 digits with no leading zero, perhaps after a minus,
// and perhaps a point and up to 8 more. Those are exact as doubles, so one
// division rounds them correctly.
func parseDoubleFast(s []byte) (float64, bool) {
	if len(s) == 0 {
		return 0, false
	}
	var minus uint8
	if s[0] == '-' {
		minus = 1
	}
	at := int(minus)
	w := loadWord(s, at) ^ zeros
	whole := min(bits.TrailingZeros64(text.NotDigits(w))>>3, len(s)-at)
	if uint(whole-1) >= 7 || byte(w) == 0 && whole > 1 {
		return 0, false
	}
	if n := len(s) - at; n <= 8 && n > whole+1 && s[at+whole] == '.' { // one word holds it all
		w = (w&lowBytes[whole] | w>>8&^lowBytes[whole]) << (uint(72-8*n) & 63)
		return float64(int64(text.JoinDigits(w))) / powers[n-whole-1] * float64(1-2*int(minus)), text.NotDigits(w) == 0
	}
	f := float64(int64(text.JoinDigits(w << (uint(64-8*whole) & 63))))
	if at += whole; at < len(s) {
		scale := len(s) - at - 1
		if s[at] != '.' || uint(scale-1) >= 8 {
			return 0, false
		}
		w = (loadWord(s, at+1) ^ zeros) << (uint(64-8*scale) & 63)
		if text.NotDigits(w) != 0 {
			return 0, false
		}
		f = (f*powers[scale] + float64(int64(text.JoinDigits(w)))) / powers[scale]
	}
	return f * float64(1-2*int(minus)), true
}

// parsePlainDouble is parseDoubleFast, and also accepts the 17 digits that programs print.
func parsePlainDouble(s []byte) (float64, bool) {
	if len(s) <= 16 {
		if f, ok := parseDoubleFast(s); ok || len(s) < 8 {
			return f, ok
		}
	}
	f, ok := parseLosslessDouble(s)
	return f, ok && !isExponentCode(s)
}

// parseTimestampFast reads 2021-04-05T09:30:00, with T or a space, up to six
// fractional digits, and Z or no offset.
func parseTimestampFast(s []byte) (int64, bool) {
	if len(s) < 19 {
		return 0, false
	}
	// With the marks turned to zeros, each pair of digits is summed in place.
	date := loadWord(s, 0) ^ 0x2d30302d30303030   // 2021-04-
	clock := loadWord(s, 11) ^ 0x30303a30303a3030 // 09:30:00
	d1, d2 := s[8]-'0', s[9]-'0'
	if text.NotDigits(date)|text.NotDigits(clock)|date&0xff0000ff00000000|clock&0x0000ff0000ff0000 != 0 || d1 > 9 || d2 > 9 || s[10] != 'T' && s[10] != ' ' {
		return 0, false
	}
	date, clock = date*10+date>>8, clock*10+clock>>8
	hour, minute, second := clock&0xff, clock>>24&0xff, clock>>48&0xff
	days, ok := text.Date(int(date&0xff*100+date>>16&0xff), int(date>>40&0xff), int(d1*10+d2))
	micros := (days*86400 + int64(hour*3600+minute*60+second)) * 1e6
	end := len(s)
	if s[end-1] == 'Z' {
		end--
	}
	if end > 19 {
		scale := end - 20
		if s[19] != '.' || uint(scale-1) >= 6 {
			return 0, false
		}
		w := (loadWord(s, 20) ^ zeros) & lowBytes[scale] << 16
		micros, ok = micros+int64(text.JoinDigits(w)), ok && text.NotDigits(w) == 0
	}
	return micros, ok && hour < 24 && minute < 60 && second < 60
}

// lowBytes[n] keeps the first n bytes of a word.
var lowBytes = [...]uint64{0, 1<<8 - 1, 1<<16 - 1, 1<<24 - 1, 1<<32 - 1, 1<<40 - 1, 1<<48 - 1, 1<<56 - 1, 1<<64 - 1}
