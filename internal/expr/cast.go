package expr

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"edk/internal/column"
	"edk/internal/decimal"
	"edk/internal/text"
)

func conversionFunctions() []*function {
	return []*function{
		defineFunction("int(x)", "An int from text or a number, dropping any fraction; seconds since 1970 from a timestamp; nanoseconds from a duration; 1 or 0 from a bool.",
			`int(-2.9)`, `-2`, intOverloads((*kernelContext).fail)...),
		defineFunction("tryInt(x)", "As `int`, but null where that would fail.", `tryInt("n/a")`, `null`, intOverloads(nil)...),
		defineFunction("uint(x)", "As `int`, but fails below zero. The result is an int.", `uint("7")`, `7`,
			newCustomOverload(intType, newParams(anyKind), func(c *call) *node {
				return fn1(checkUnsigned).buildOn(c.compiler, 0, c.convert(c.compileCall("int", c.args[0]), intType))
			})),
		defineFunction("double(x)", "A double from text or a number.", `double("1e3")`, `1000.0`, doubleOverloads((*kernelContext).fail)...),
		defineFunction("tryDouble(x)", "As `double`, but null where that would fail.", `tryDouble("1,5")`, `null`, doubleOverloads(nil)...),
		defineFunction("decimal(x, places)", "A decimal from text or a number, rounded as by `round`. `places` is a constant.", `decimal(2.675, 2)`, `2.68`,
			newCustomOverload(unknownType, newParams(anyKind, column.Int), compileToDecimal).markAcceptsNull()),
		defineFunction("string(x)", "The value as text. A double is formatted as in CEL (`6`, `1e+06`), bytes are read as UTF-8, and anything else is as in a CSV cell.",
			`string(date(2021, 4, 5))`, `"2021-04-05"`,
			newIdentityOverload(column.String), fn1(decodeUTF8), newCustomOverload(stringType, newParams(anyKind), compileToString)),
		defineFunction("bool(x)", "A bool from `true`, `false`, `t`, `f`, `1` or `0`.", `bool("TRUE")`, `true`, newIdentityOverload(column.Bool), fn1(parseBool)),
		defineFunction("bytes(s)", "The UTF-8 of a string.", `size(bytes("é"))`, `2`, newIdentityOverload(column.Bytes), pure1(func(s string) binary { return binary(s) })),
		defineFunction("timestamp(x[, zone[, ambiguous]])", "A timestamp from ISO text, the start of a date, or seconds since 1970. The zone is for a date, and for text with no offset.", `timestamp("2021-04-05T09:30:00+02:00")`, `"2021-04-05T07:30:00Z"`,
			fn2(startOfDay).withDefaults(utc()), newIdentityOverload(column.Timestamp),
			validateConstant(fn3(parseTimestamp)).withDefaults(utc(), rejectAmbiguous()),
			fn1(func(k *kernelContext, n int64) instant { return fromEpoch(k, n, 1e9) })),
		defineFunction("duration(s)", "A duration from text with the units `d` (24 hours), `h`, `m`, `s`, `ms`, `us` and `ns`.", `duration("1d30m")`, `"88200s"`,
			newIdentityOverload(column.Duration), validateConstant(fn1(parseDuration))),
		defineFunction("type(x)", "The name of the value's type. It can be compared with a bare one: `type(x) == int`.", `type(1.5)`, `"double"`,
			newCustomOverload(stringType, newParams(anyKind), compileTypeName).markAcceptsNull()),
		defineFunction("dyn(x)", "`x` itself: every type is known before anything runs.", `dyn(1) + 1`, `2`,
			newCustomOverload(unknownType, newParams(anyKind), func(c *call) *node { return c.args[0] })),
	}
}

// validateConstant reports an unparsable string constant at compile time, even in a branch that no row takes.
func validateConstant(f overload) overload {
	return f.withWrapper(func(c *call, build func(*call) *node) *node {
		n := build(c)
		if _, ok := c.args[0].constantString(); ok && n.dependencies == 0 && n.constant == nil {
			isolated := &frame{evaluation: c.folding, n: 1}
			if isolated.eval(n); len(isolated.rowErrors) > 0 {
				c.report(c.args[0].offset, isolated.rowErrors[0].err)
			}
		}
		return n
	})
}

// An errorHandler fails a row whose value cannot be converted. A nil errorHandler makes the row null.
type errorHandler func(*kernelContext, error)

func (r errorHandler) handleRow(k *kernelContext, why func() error) {
	if r == nil {
		k.setNull()
	} else {
		r(k, why())
	}
}

func intOverloads(onError errorHandler) []overload {
	fromDecimal := func(c *call) *node {
		return fn1(func(k *kernelContext, d decimal.Int) int64 {
			n, ok := d.Drop(c.args[0].typ.Scale, decimal.TowardZero).Int64()
			if !ok {
				onError.handleRow(k, func() error { return errOverflow })
			}
			return n
		}).build(c)
	}
	return []overload{
		newIdentityOverload(column.Int),
		newCustomOverload(intType, newParams(column.Decimal), fromDecimal),
		fn1(func(k *kernelContext, x float64) int64 {
			if !(math.Abs(x) < 1<<63) {
				onError.handleRow(k, func() error { return fmt.Errorf("int overflow: %s does not fit an int", text.AppendDouble(nil, x)) })
				return 0
			}
			return int64(x)
		}),
		fn1(func(k *kernelContext, s string) int64 {
			n, ok := text.ParseInt(bytesOf(s))
			if !ok {
				onError.handleRow(k, func() error { return fmt.Errorf("%s is not an int (tryInt gives null instead)", quote(s)) })
			}
			return n
		}),
		pure1(func(t instant) int64 { return floorDiv(t.micros, 1e6) }),
		pure1(func(d duration) int64 { return int64(d) }),
		pure1(toBit),
	}
}

func checkUnsigned(k *kernelContext, n int64) int64 {
	if n < 0 {
		k.failf("uint overflow: %d is negative", n)
	}
	return n
}

func doubleOverloads(onError errorHandler) []overload {
	// The result is a new node so that double(0.1) is no longer a number literal.
	return []overload{pure1(func(x float64) float64 { return x }), fn1(func(k *kernelContext, s string) float64 {
		x, ok := text.ParseDouble(bytesOf(s))
		if !ok {
			onError.handleRow(k, func() error { return fmt.Errorf("%s is not a double (tryDouble gives null instead)", quote(s)) })
		}
		return x
	})}
}

func compileToDecimal(c *call) *node {
	scale, ok := c.getScaleArgument(0)
	if !ok {
		return c.newInvalidNode()
	}
	x, t := c.args[0], column.DecimalOf(scale)
	switch {
	case x.kind() == column.Null:
		return c.convert(x, t)
	case x.kind() == column.Int, x.kind() == column.Decimal, x.exact != nil:
		return c.rescale(c.coerceArgument(x, column.Decimal), scale)
	case x.kind() == column.Double:
		return fn1(func(k *kernelContext, f float64) decimal.Int {
			d, ok := decimal.FromFloat(f, scale)
			if !ok {
				k.failf("%s does not fit %s", text.AppendDouble(nil, f), t)
			}
			return d
		}).buildOn(c.compiler, scale, x)
	case x.kind() == column.String:
		return fn1(func(k *kernelContext, s string) decimal.Int {
			d, ok := text.ParseDecimal(bytesOf(s), scale)
			if !ok {
				if d, ok = decimal.ScanRounded(s, scale); !ok && k.needsError() {
					k.failf("%s is not a number that fits %s", quote(s), t)
				}
			}
			return d
		}).buildOn(c.compiler, scale, x)
	}
	return nil
}

func compileToString(c *call) *node {
	return c.applyKernel(stringType, func(k *kernelContext, args []*column.Vector) {
		v := args[0]
		fillBlocks(k, codecOf[stringEnd](), func(out []stringEnd) {
			for i, from := 0, k.row; i < len(out); i++ {
				switch {
				case !k.seekRow(from + i):
				case v.Type.Kind == column.Double:
					out[i] = k.finishString(strconv.AppendFloat(k.out.Bytes, v.Doubles[k.row], 'g', -1, 64))
				default:
					out[i] = k.finishString(text.Append(k.out.Bytes, v, k.row))
				}
			}
		})
	}, c.args[0])
}

func decodeUTF8(k *kernelContext, b binary) string {
	if !utf8.ValidString(string(b)) {
		k.failf("the bytes are not UTF-8")
		return ""
	}
	return string(b)
}

func parseBool(k *kernelContext, s string) bool {
	b, err := strconv.ParseBool(s)
	if err != nil {
		k.failf("%s is not a bool", quote(s))
	}
	return b
}

func parseTimestamp(k *kernelContext, s string, z *zone, policy text.Disambiguation) instant {
	m, ok := text.ParseMoment(bytesOf(s))
	if !ok && k.needsError() {
		k.failf("%s is not a timestamp such as 2021-04-05T09:30:00Z (parseTime reads other formats)", quote(s))
	}
	return k.resolveMoment(m, z, policy)
}

func startOfDay(k *kernelContext, day date, z *zone) instant {
	return k.newInstant(z.firstInstant(int64(day)*microsPerDay), 0)
}

func parseDuration(k *kernelContext, s string) duration {
	nanos, ok := text.ParseDuration(bytesOf(s))
	if !ok {
		k.failf("%s is not a duration such as 90s, 1h30m or 7d (the units are d, h, m, s, ms, us and ns)", quote(s))
	}
	return duration(nanos)
}

// typeNames are the bare names that type(x) can be compared with.
var typeNames = strings.Fields("null_type bool int double decimal string bytes date timestamp duration list map struct")

func compileTypeName(c *call) *node {
	name := func(s string) *node { return c.newConstantNode(column.OfStrings(s)) }
	return c.compileChoice(c.compileIsNull(c.args[0]), name(typeNames[column.Null]), name(typeNames[c.args[0].kind()]))
}
