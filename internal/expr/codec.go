package expr

import (
	"slices"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/text/unicode/norm"

	"edk/internal/regex"

	"edk/internal/column"
	"edk/internal/decimal"
	"edk/internal/text"
)

// The Go types of the functions' parameters and results, besides int64,
// float64, bool, string and decimal.Int.
type (
	date     int64 // days since 1970
	duration int64 // nanoseconds
	instant  struct {
		micros int64
		nanos  int16
	}
	binary string
	// stringEnd is a string that a function appended to k.out.Bytes, represented by its end offset.
	stringEnd uint32
)

// finishString finishes the current row's string. bytes is k.out.Bytes with that string appended.
func (k *kernelContext) finishString(bytes []byte) stringEnd {
	k.out.Bytes = bytes
	return stringEnd(len(bytes))
}

func (k *kernelContext) writeString(s string) stringEnd {
	return k.finishString(append(k.out.Bytes, s...))
}

// bytesOf shares the bytes of s, which must not be changed.
func bytesOf(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// A codec moves values between vectors and a Go type.
type codec[T any] struct {
	param
	// load returns len(buf) rows, in buf or in place. It calls onError for each row that it cannot parse.
	load func(v *column.Vector, from int, buf []T, onError func(row int, err error)) []T
	// Results are either written in place, in what extend adds to the vector, or stored afterwards.
	extend func(out *column.Vector, n int) []T
	store  func(out *column.Vector, values []T)
	parse  func(string) (T, error) // set for a parsed string parameter, such as a time zone
}

func codecOf[T any]() codec[T] {
	var c any
	switch any(*new(T)).(type) {
	case int64:
		c = newIntCodec[int64](column.Int)
	case date:
		c = newIntCodec[date](column.Date)
	case duration:
		c = newIntCodec[duration](column.Duration)
	case float64:
		c = newInPlaceCodec(column.Double, func(v *column.Vector) *[]float64 { return &v.Doubles })
	case decimal.Int:
		c = newInPlaceCodec(column.Decimal, func(v *column.Vector) *[]decimal.Int { return &v.Decimals })
	case bool:
		c = codec[bool]{param: param{kind: column.Bool}, load: loadBools, store: storeBools}
	case instant:
		c = codec[instant]{param: param{kind: column.Timestamp}, load: loadInstants, store: storeInstants}
	case string:
		c = newTextCodec[string](column.String)
	case binary:
		c = newTextCodec[binary](column.Bytes)
	case stringEnd:
		c = codec[stringEnd]{param: param{kind: column.String}, store: storeStringEnds}
	case *zone:
		c = newParsingCodec(zoneParam.name, parseZone)
	case text.Disambiguation:
		c = newParsingCodec("ambiguous", text.ParseDisambiguation)
	case *regex.Pattern:
		c = newParsingCodec("regular expression", parsePattern)
	case calendarUnit:
		c = newParsingCodec("unit", parseCalendarUnit)
	case epochUnit:
		c = newParsingCodec("unit", parseEpochUnit)
	case norm.Form:
		c = newParsingCodec("form", parseNormalForm)
	case jsonPath:
		c = newParsingCodec("path", parseJSONPath)
	case parseLayout:
		c = newParsingCodec("format", compileParseLayout)
	case formatLayout:
		c = newParsingCodec("format", compileFormatLayout)
	}
	return c.(codec[T])
}

// getArgumentCodec returns the codec of argument i, and validates the argument if it is a constant that the codec parses.
func getArgumentCodec[T any](c *call, i int) codec[T] {
	codec := codecOf[T]()
	if s, ok := c.args[i].constantString(); ok && codec.parse != nil {
		if _, err := codec.parse(s); err != nil {
			c.report(c.args[i].offset, err)
		}
	}
	return codec
}

func newInPlaceCodec[T any](kind column.Kind, values func(*column.Vector) *[]T) codec[T] {
	return codec[T]{
		param: param{kind: kind},
		load: func(v *column.Vector, from int, buf []T, _ func(int, error)) []T {
			return (*values(v))[from : from+len(buf)]
		},
		extend: func(out *column.Vector, n int) []T { return extend(values(out), n) },
	}
}

// extend lengthens *values by n within its capacity, and returns the new elements.
func extend[T any](values *[]T, n int) []T {
	*values = (*values)[:len(*values)+n]
	return (*values)[len(*values)-n:]
}

func newIntCodec[T ~int64](kind column.Kind) codec[T] {
	return newInPlaceCodec(kind, func(v *column.Vector) *[]T { return (*[]T)(unsafe.Pointer(&v.Ints)) })
}

func loadBools(v *column.Vector, from int, buf []bool, _ func(int, error)) []bool {
	for i, b := range v.Ints[from : from+len(buf)] {
		buf[i] = b != 0
	}
	return buf
}

func storeBools(out *column.Vector, values []bool) {
	ints := extend(&out.Ints, len(values))
	for i, b := range values {
		ints[i] = toBit(b)
	}
}

func loadInstants(v *column.Vector, from int, buf []instant, _ func(int, error)) []instant {
	for i := range buf {
		buf[i] = instant{v.Ints[from+i], v.Nano(from + i)}
	}
	return buf
}

func storeInstants(out *column.Vector, values []instant) {
	for _, t := range values {
		out.AppendTime(t.micros, t.nanos)
	}
}

//go:noinline
func newTextCodec[T ~string](kind column.Kind) codec[T] {
	return codec[T]{
		param: param{kind: kind},
		load: func(v *column.Vector, from int, buf []T, _ func(int, error)) []T {
			all := T(unsafe.String(unsafe.SliceData(v.Bytes), len(v.Bytes)))
			if v.Codes != nil {
				for i, e := range v.Codes[from : from+len(buf)] {
					buf[i] = all[v.Offsets[e]:v.Offsets[e+1]]
				}
				return buf
			}
			start := v.Offsets[from]
			for i, end := range v.Offsets[from+1 : from+1+len(buf)] {
				buf[i], start = all[start:end], end
			}
			return buf
		},
		store: func(out *column.Vector, values []T) {
			bytes, ends := out.Bytes, extend(&out.Offsets, len(values))
			for i, s := range values {
				bytes = append(bytes, s...)
				ends[i] = uint32(len(bytes))
			}
			out.Bytes = bytes
			reserveText(out)
		},
	}
}

func storeStringEnds(out *column.Vector, values []stringEnd) {
	last := out.Offsets[len(out.Offsets)-1]
	ends := extend(&out.Offsets, len(values))
	for i, end := range values {
		last = max(last, uint32(end)) // a row that was skipped is empty
		ends[i] = last
	}
	reserveText(out)
}

// reserveText preallocates the rest of a string vector, extrapolating from its first block.
func reserveText(out *column.Vector) {
	if len(out.Offsets) == blockSize+1 {
		out.Bytes = slices.Grow(out.Bytes, min(len(out.Bytes)*(cap(out.Offsets)-blockSize)/blockSize*9/8, 4<<20))
	}
}

// newParsingCodec returns the codec of a string parameter that parse converts, caching the result for each distinct string.
func newParsingCodec[T any](name string, parse func(string) (T, error)) codec[T] {
	const cacheSize = 1024
	type result struct {
		value T
		err   error
	}
	var lock sync.Mutex
	var cache map[string]result
	cached := func(s string) (T, error) {
		lock.Lock()
		defer lock.Unlock()
		r, ok := cache[s]
		if !ok {
			if s = strings.Clone(s); len(cache)%cacheSize == 0 {
				cache = map[string]result{}
			}
			r.value, r.err = parse(s)
			cache[s] = r
		}
		return r.value, r.err
	}
	return codec[T]{
		param: param{kind: column.String, name: name},
		parse: cached,
		load: func(v *column.Vector, from int, buf []T, onError func(int, error)) []T {
			var last result
			for i := range buf {
				if s := v.Str(from + i); i == 0 || s != v.Str(from+i-1) {
					last.value, last.err = cached(s)
				}
				if buf[i] = last.value; last.err != nil {
					onError(from+i, last.err)
				}
			}
			return buf
		},
	}
}
