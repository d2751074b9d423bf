package expr

import (
	"bytes"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"edk/internal/column"
	"edk/internal/text"
)

// sqlFunctions returns those of DuckDB's rules that no documented function can express. They are not in the reference.
func sqlFunctions() []*function {
	define := func(name string, overloads ...overload) *function { return &function{name: name, overloads: overloads} }
	return []*function{
		define("sqlFail", newCustomOverload(unknownType, newParams(column.String), compileFailure)),
		define("sqlTry", newCustomOverload(unknownType, newParams(anyKind), compileTry)),
		define("sqlRoundEven", pure1(math.RoundToEven)),
		define("sqlRound", pure2(roundScaled)),
		define("sqlSubstring", fn3(sliceCharacters).withDefaults(ofInt(math.MaxUint32)).markInfallible()),
		define("sqlDuration", pure1(func(nanos int64) duration { return duration(nanos) })),
		define("sqlDate", fn1(func(k *kernelContext, s string) date { return date(k.parseSQLMoment(s).Days) })),
		define("sqlTimestamp", fn3(parseSQLTimestamp).withDefaults(utc())),
		define("sqlText", newCustomOverload(stringType, newParams(anyKind), compileSQLText)),
		define("sqlTimeText", fn2(formatSQLTimestamp).withDefaults(utc())),
	}
}

// compileFailure compiles a value of the null type that fails every row with a message.
func compileFailure(c *call) *node {
	failure := fn1(func(k *kernelContext, message string) bool {
		k.failf("%s", message)
		return false
	})
	return c.newTypedNull(column.Type{}, failure.build(c))
}

// compileTry compiles the argument, made null in the rows where it fails.
func compileTry(c *call) *node {
	x := c.args[0]
	return c.newNode(x.typ, x.dependencies, func(f *frame) value { return f.newChildFrame(f.n, nil).evalOrNull(x) }).markInfallible()
}

// roundScaled rounds the binary value of x, whereas round rounds x as it prints.
func roundScaled(x float64, places int64) float64 {
	factor := math.Pow10(int(min(max(places, -places), maxRoundScale)))
	if places < 0 {
		if rounded := math.Round(x/factor) * factor; isFinite(rounded) {
			return rounded
		}
		return 0
	}
	if rounded := math.Round(x*factor) / factor; isFinite(rounded) {
		return rounded
	}
	return x
}

// sliceCharacters returns length characters from start, which counts from 1, or from the end if it is negative.
// A negative length takes the characters before start.
func sliceCharacters(_ *kernelContext, s string, start, length int64) string {
	from := min(start-1, math.MaxUint32)
	if start < 0 {
		from = int64(utf8.RuneCountInString(s)) + max(start, -math.MaxUint32)
	}
	to := from + min(max(length, -math.MaxUint32), math.MaxUint32)
	from, to = max(min(from, to), 0), max(from, to)
	s = s[findCharacterOffset(s, from):]
	return s[:findCharacterOffset(s, to-from)]
}

// findCharacterOffset returns the byte offset of the character at index, or len(s).
func findCharacterOffset(s string, index int64) int {
	if index < int64(len(s)) {
		for offset := range s {
			if index--; index < 0 {
				return offset
			}
		}
	}
	return len(s)
}

var getSQLDatePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(\d{1,4})[-/ ](\d\d?)[-/ ](\d\d?)(.*)$`)
})

// parseSQLMoment also reads a date with slashes or without leading zeros.
func (k *kernelContext) parseSQLMoment(s string) text.Moment {
	m, ok := text.ParseMoment(bytesOf(s))
	if ok {
		return m
	}
	if parts := getSQLDatePattern().FindStringSubmatch(strings.TrimSpace(s)); parts != nil {
		m, ok = text.ParseMoment(fmt.Appendf(nil, "%04s-%02s-%02s%s", parts[1], parts[2], parts[3], parts[4]))
	}
	if !ok {
		k.failf("%s is not a date or timestamp such as 2021-04-05 09:30:00 (strptime reads other formats)", quote(s))
	}
	return m
}

func parseSQLTimestamp(k *kernelContext, s string, appliesOffset bool, z *zone) instant {
	m := k.parseSQLMoment(s)
	if !appliesOffset {
		m.Offset, m.HasOffset = 0, false
	}
	policy, _ := text.ParseDisambiguation("later")
	return k.resolveMoment(m, z, policy)
}

func compileSQLText(c *call) *node {
	switch kind := c.args[0].kind(); {
	case kind == column.Double:
		return fn1(formatSQLDouble).markInfallible().build(c)
	case kind == column.Duration:
		return fn1(formatSQLInterval).markInfallible().build(c)
	case kind == column.Timestamp:
		return c.compileCall("sqlTimeText", c.args[0])
	case kind == column.Bytes || kind.Nested():
		return nil
	}
	return c.compileCall("string", c.args[0])
}

func formatSQLDouble(k *kernelContext, x float64) stringEnd {
	switch size := math.Abs(x); {
	case !isFinite(x):
		return k.writeString(strings.ToLower(strings.TrimPrefix(strconv.FormatFloat(x, 'g', -1, 64), "+")))
	case size >= 1e16 || size < 1e-4 && size > 0:
		return k.finishString(strconv.AppendFloat(k.out.Bytes, x, 'e', -1, 64))
	}
	return k.finishString(text.AppendDouble(k.out.Bytes, x))
}

func formatSQLTimestamp(k *kernelContext, t instant, z *zone) stringEnd {
	return k.finishString(time.UnixMicro(z.localMicros(t)).UTC().AppendFormat(k.out.Bytes, "2006-01-02 15:04:05.999999"))
}

func formatSQLInterval(k *kernelContext, d duration) stringEnd {
	days, micros := int64(d)/1000/microsPerDay, int64(d)/1000%microsPerDay
	var out []byte
	if days == 1 || days == -1 {
		out = fmt.Appendf(out, "%d day ", days)
	} else if days != 0 {
		out = fmt.Appendf(out, "%d days ", days)
	}
	if micros < 0 {
		out = append(out, '-')
	}
	if micros != 0 || days == 0 {
		out = time.UnixMicro(max(micros, -micros)).UTC().AppendFormat(out, "15:04:05.999999")
	}
	return k.finishString(append(k.out.Bytes, bytes.TrimSpace(out)...))
}
